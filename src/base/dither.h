/*
 * A timer with a fixed period can fall in step with a loop, and then meets it at the same few
 * points for ever. So its period is changed every so often. Samples still weigh whole multiples of
 * the usual period, which is how a reader of folded stacks can count them: a tick that does not
 * complete a period is dropped, and one that completes two stands for both.
 */
#pragma once

#include <stdint.h>

#define GOLDEN_FRACTION 0x9e3779b9U /* of 2^32; its multiples are evenly spread */

struct dither {
    uint64_t usual, period;
    uint64_t owed;  /* the time that no sample stands for yet, plus half the usual period */
    uint32_t phase; /* where `period` lies in its range, in parts of 2^32 */
    uint32_t ticks; /* since the period was last drawn */
};

static inline struct dither dither_start(uint64_t usual, uint32_t phase)
{
    return (struct dither){.usual = usual, .period = usual, .owed = usual / 2, .phase = phase};
}

/*
 * From 80% to 115% of the usual period. In a narrower range the timer would too often be nearly in
 * step, and a longer period costs samples. The caller sets `period` once its timer has it.
 */
static inline uint64_t dither_draw(struct dither *dither)
{
    dither->ticks = 0;
    dither->phase += GOLDEN_FRACTION;
    uint64_t twentieth = dither->usual / 20;
    return 16 * twentieth + (uint64_t)((unsigned __int128)twentieth * 7 * dither->phase >> 32);
}

/* The weight of a tick that came so long after the one before. With 0, it is no sample. */
static inline uint64_t dither_weigh(struct dither *dither, uint64_t elapsed)
{
    dither->ticks++;
    dither->owed += elapsed;
    uint64_t weight = dither->owed - dither->owed % dither->usual;
    dither->owed -= weight;
    return weight;
}
