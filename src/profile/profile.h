/* An input summed up: one entry for each distinct stack of each thread. All views start here. */
#pragma once

#include "input/input.h"

struct profile_key {
    uint32_t event;
    string_id comm;
    int32_t pid, tid;
    int32_t cpu; /* NO_CPU unless `keep_cpu` */
    frame_id leaf;
    stack_id stack;  /* with every frame: see frame_view.h */
    string_id trace; /* with `time_quantum`, the start of its stretch of time in seconds */
};

struct profile_entry {
    struct profile_key key;
    uint64_t period, samples, inherited;
    uint64_t waited; /* in the wall-clock view, the part of the period that was off the CPU */
};

struct timeline_point {
    uint64_t time, period;
    uint32_t entry;
    uint32_t samples : 30;
    bool holds_gil : 1;
    bool is_wait : 1; /* it lasted for `period`, and ended at `time` */
};

struct event_totals {
    uint64_t period, samples;
};

/* A sample of a thread that held the GIL. */
struct gil_hold {
    uint64_t time, period;
    int32_t pid;
    frame_id leaf;
    stack_id stack;
    bool is_wait;
};

/* What making the wall-clock view has found. */
struct wall_findings {
    uint64_t idle_period, idle_threads; /* that were set aside */
    VEC(struct gil_hold) gil_holds;
};

/* Zero it, set the first members as needed, and load. */
struct profile {
    unsigned wants; /* enum wants */
    bool keep_cpu;
    uint64_t time_quantum;  /* keeps stretches of so many ns apart; 0 for none */
    bool keep_timeline;     /* makes memory grow with the number of samples */
    bool keep_hybrid_parts; /* apart, and do not sum them: see hybrid.h */
    /* What lies outside the window counts nowhere, not even in the totals. May be NULL. */
    const struct window *window;
    /* Sees each sample within the window; repeats without branches may come summed. May be NULL. */
    void (*watch)(void *context, const struct sample *sample);
    void *watch_context;

    struct catalog catalog;
    VEC(struct profile_entry) entries;
    VEC(struct event_totals) totals; /* by event, once loaded */
    VEC(struct timeline_point) timeline;
    uint64_t first_time, last_time;
    uint64_t start_time;     /* is before the first sample if a wait began earlier */
    const char *time_slices; /* the window's times as the user gave them, or NULL */
    bool had_window;         /* it was loaded through one, or focused */
    const char *focus;       /* the function of --focus, or NULL */
    VEC(struct event_totals) unfocused_totals; /* by event, if there is a focus */
    struct wall_findings wall;
    struct hash_index index;
    u32_vec last_entry_of_stack;
};

void profile_deinit(struct profile *profile);
struct error *profile_load_source(struct profile *profile, struct source *source,
                                  const struct input_options *options) MUST_CHECK;

/* For a caller with a sink of its own: add each sample, then finish. */
void profile_add(struct profile *profile, const struct sample *sample);
/* Returns the index of the entry that it was added to. */
uint32_t profile_add_entry(struct profile *profile, const struct profile_entry *entry);
/* `keeps` may change an entry's key. Equal ones are joined, and the timeline follows. Then finish.
 */
void profile_rewrite(struct profile *profile,
                     bool (*keeps)(void *context, struct profile_entry *entry), void *context);
void profile_finish(struct profile *profile);

static inline bool event_was_sampled(const struct profile *profile, uint32_t event)
{
    return profile->totals.items[event].samples || profile->totals.items[event].period;
}

/* Fails, with a remedy, if the input lacks what `view`, such as "--sort cpu", needs. */
struct error *need_content(const struct catalog *catalog, enum content content, const char *view)
    MUST_CHECK;
