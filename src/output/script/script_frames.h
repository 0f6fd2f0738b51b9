/* The text of a frame in `script`: its address, symbol, library and source line. */
#pragma once

#include "model/detail.h"
#include "model/sample.h"
#include "output/script/script_fields.h"

enum { FRAME_ADDRESS_WIDTH = 16 };

/* "\tADDRESS symbol+0xOFFSET (library)\n", as far as the fields go. */
struct frame_text {
    const char *text; /* fit for frame_text_put; NULL until the frame is first seen */
    size_t size;
};

/* One step copies most lines, which spares a branch that cannot be predicted. */
enum { FRAME_COPY_STEP = 128 };

/* May write a step's worth of bytes after the text. */
static inline void frame_text_put(char *place, struct frame_text line)
{
    for (size_t done = 0; done < line.size; done += FRAME_COPY_STEP)
        memcpy(place + done, line.text + done, FRAME_COPY_STEP);
}

/* Set the first members and zero the rest. It formats each frame once, and copies it after that. */
struct frame_texts {
    const struct catalog *catalog;
    unsigned fields;
    bool raw_names, short_names, full_paths;

    VEC(struct frame_text) by_frame;
    struct arena arena;
    char *room;
    size_t room_size;
    struct buffer text, name;
};

void frame_texts_deinit(struct frame_texts *texts);
const struct frame_text *frame_texts_make(struct frame_texts *texts, frame_id frame,
                                          struct frame_position position);

static inline const struct frame_text *frame_texts_find(const struct frame_texts *texts,
                                                        frame_id frame)
{
    return frame < texts->by_frame.count && texts->by_frame.items[frame].text
               ? &texts->by_frame.items[frame]
               : NULL;
}

/* Copies the texts of the frames from `first` on. Returns where it stopped: at one without a text.
 */
size_t frame_texts_copy(const struct frame_texts *texts, struct buffer *out, struct stack stack,
                        size_t first);
void frame_texts_prefetch_leaves(const struct frame_texts *texts, const frame_id *leaves,
                                 size_t count);
void frame_texts_prefetch_stacks(const struct frame_texts *texts, const struct stack *stacks,
                                 const stack_id *ids, size_t count);

/* The parts alone. */
void frame_texts_add_symbol(struct frame_texts *texts, struct buffer *out, frame_id frame,
                            const uint64_t *offset_or_null);
void frame_texts_add_library(const struct frame_texts *texts, struct buffer *out, frame_id frame);

/* script_hardware.c: the fields of `script` that only a CPU's own sampling gives: branches and
 * memory accesses. */

/* In the form that the first of the branch fields in `texts` asks for. */
void script_add_branches(struct frame_texts *texts, struct buffer *out,
                         const struct sample *sample);
/* The number, then in words: "|OP LOAD|LVL L1 or L1 hit|SNP None|...". */
void script_add_data_source(struct buffer *out, uint64_t value);
