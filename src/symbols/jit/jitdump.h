/* The file jit-PID.dump, in which a JIT compiler logs its code with times and source lines. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "model/jit_code.h"

/* Set the first two members and zero the rest. */
struct jitdump {
    jit_code_sink *sink;
    void *context;

    uint64_t bytes_read;
    bool is_damaged;    /* nothing more will be read */
    bool is_cut;        /* so far, it ends within a record */
    bool counts_cycles; /* its times are not those of CLOCK_MONOTONIC */
    bool swap, is_from_v8;
    struct buffer rest; /* what follows `bytes_read`, if the file ended within a record */
};

/* A process announces its jitdump by mapping it. */
bool names_jitdump(const char *path);
void jitdump_deinit(struct jitdump *dump);
/* Passes on the code that is new since the last call, and stops at any that came after `until`. */
void jitdump_read(struct jitdump *dump, int fd, uint64_t until);
/* After that, goes on in `size` bytes that are yet to be written at `offset` in the file. */
void jitdump_read_unwritten(struct jitdump *dump, uint64_t offset, const char *bytes, size_t size,
                            uint64_t until);
