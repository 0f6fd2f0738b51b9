/* What the kernel lets this process do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct privileges {
    /* Effective capabilities that count outside a user namespace. CAP_SYS_ADMIN gives these. */
    bool perfmon, bpf;
    bool ptrace, syslog;
    bool perf_call_is_blocked; /* by seccomp, whatever the capabilities */
};

struct privileges privileges_of_this_process(void);

/* The capabilities with which this thread passes over the modes of files, as a mask. */
uint32_t file_overrides_held(void);
/* Keeps only these in effect. The others stay permitted, so they can be set again. */
void file_overrides_set(uint32_t overrides);
/* The end of a line that tells what root would add: how to become it, or "" for root itself. */
const char *way_to_root(void);
