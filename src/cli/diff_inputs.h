/* Gathers the runs that diff compares: from files, or by recording two commands. */
#pragma once

#include "cli/reading.h"
#include "profile/diff/matching.h"

struct diff_inputs {
    struct reading_settings reading;
    const char *event;
    enum grouping_kind by;
    uint64_t repeat;
    const char *frequency;
};

struct error *diff_read(struct run_set *set, struct diff_inputs *inputs, enum side side,
                        const char *path, const char *name) MUST_CHECK;
/* Reads an old and a new input at a time, each on a thread of its own. */
struct error *diff_read_sides(struct run_set *set, struct diff_inputs *inputs,
                              const string_vec paths[SIDE_COUNT]) MUST_CHECK;
/* One file that holds both sides: two reports, or folded stacks with two weights. */
struct error *diff_read_pair(struct run_set *set, struct diff_inputs *inputs, const char *path)
    MUST_CHECK;
/* `sides` holds a shell command for each side. */
struct error *diff_record(struct run_set *set, struct diff_inputs *inputs, const char *const *sides)
    MUST_CHECK;
