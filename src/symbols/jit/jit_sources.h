/* What a binary knows of its JIT compiler, for the folder above alone. */
#pragma once

#include "symbols/jit/gdb_jit.h"
#include "symbols/jit/jit.h"
#include "symbols/jit/jitdump.h"
#include "symbols/jit/perf_map.h"

struct jit_sources {
    struct jit_table table;
    struct jit_table from_map; /* a reader's last resort: the perf map as it is today */
    enum jit_runtime runtime;

    /* The rest is of a running process. Descriptors are -1 while they are not open. */
    int32_t inner_pid; /* 0 until it is met, and after its end */
    uint64_t surveyed; /* the version of its address space */
    uint64_t updated_at, objects_updated_at;
    uint64_t earliest, latest; /* when the code that is being read can have appeared */
    int tmp_fd;                /* its own /tmp, which this keeps within reach after its end */
    struct perf_map map;
    uint64_t map_state; /* a hash of its size and its time */
    int dump_fd;
    struct jitdump dump;
    uint64_t dump_inode, dump_stream;
    struct gdb_jit objects;
};

/* Accepts NULL. */
void jit_sources_destroy(struct jit_sources *jit);
/* Notes who runs a JIT compiler, and as which pid, while that can still be seen. */
void jit_meet_process(struct binary *binary);
/* For a live store: gives `code` the unwind table of the code at `address`, if it has one. */
void jit_find_code(struct binary *binary, const struct address_space *space, uint64_t address,
                   struct loaded_code *code);
