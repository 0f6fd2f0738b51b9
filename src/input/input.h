/* Reads a profile in any supported format, which its content tells. */
#pragma once

#include "base/observer.h"
#include "input/source.h"
#include "model/policies.h"
#include "model/sample.h"

struct input_options {
    struct policies policies;
    const char *symfs, *kallsyms, *vmlinux;
    const struct observer *observer;
    bool keeps_mangling;
    /*
     * Opens no binary of user code. The recorder read those with each target's rights, which may be
     * fewer than ours.
     */
    bool only_embedded_names;
    bool asks_no_servers; /* for missing files, even if DEBUGINFOD_URLS is set */
    /* For output that others will see: opens each binary with the rights that the recorder had. */
    bool uses_recorded_rights;
    /* With `raw_stacks`: a chain that is too long loses its leaf end, not its root. */
    bool keeps_roots;
    uint64_t max_stack;    /* with `raw_stacks`: when a chain is too long; 0 for perf's default */
    const char *peak_pids; /* the list of processes whose memory makes the peak; NULL for all */
    uint32_t owner;        /* the source's, for views that open the files that it names */
};

/* One pass over one input. */
struct reading {
    struct source *source;
    const struct input_options *options;
    struct catalog *catalog;
    const struct sample_sink *sink;
};

/* The catalog should be empty. */
struct error *input_read(const struct reading *reading) MUST_CHECK;
/* When the input was last written, if files that changed after that are to be passed over; or 0. */
uint64_t input_recording_date(const struct source *source, const struct input_options *options);
