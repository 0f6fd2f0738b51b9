/* Lists an input's records as perf script does, each as it is read. */
#pragma once

#include "base/fs/output_file.h"
#include "model/policies.h"
#include "output/script/script_code.h"
#include "output/script/script_frames.h"
#include "profile/filter.h"
#include "profile/window.h"

struct script_options {
    struct field_choice fields;
    bool header, mappings, tasks, switches, losses;
    bool hide_stacks, nanoseconds, since_first, since_last, full_paths;
    uint64_t max_stack; /* 0 for no limit */
};

struct script_layout {
    bool is_known;
    unsigned fields;
    struct frame_texts *texts;
    struct buffer event_label;
};

/* The text of a line up to the decimal point of its time, and all that the text depends on. */
struct line_start {
    struct occasion occasion;
    uint64_t seconds;
    bool heads_stack;
    struct buffer text;
};

/* A stack, and where its text lies among all that was written. */
struct listed_stack {
    const struct frame_texts *texts;
    struct stack stack;
    uint64_t end, size;
};

/* Set the first members and zero the rest. */
struct script {
    struct output_file *file;
    const struct script_options *options;
    const struct filter *filter;
    const struct window *window;
    struct frame_view view; /* with the catalog that the reader fills */
    struct policies policies;
    bool short_names, inlines;
    struct code_reader code;

    VEC(struct script_layout) layouts;     /* by event */
    VEC(struct frame_texts *) frame_texts; /* one for each set of fields in use */
    size_t measured_events, event_width;
    uint64_t reference_time; /* for since_first and since_last; 0 until a line has a time */
    bool has_begun, is_filtered;
    struct line_start starts[64]; /* of recent threads */
    uint64_t last_period;
    struct listed_stack last_stack;
    struct buffer period_text;
    uint32_t last_high_half; /* of a sampled address */
    char high_digits[8];
    struct buffer data_source;
    size_t data_source_width;
};

void script_deinit(struct script *script);
struct sample_sink script_sink(struct script *script);
/* The first line calls it, so call it after the reading for an input with none. It writes once. */
void script_write_header(struct script *script);

/* For script_records.c. */
struct error *script_begin_line(struct script *script, const struct occasion *occasion) MUST_CHECK;
struct error *script_take_mapping(void *context, const struct mapping_record *mapping);
struct error *script_take_task(void *context, const struct task_record *task);
struct error *script_take_notice(void *context, const struct notice *notice);
