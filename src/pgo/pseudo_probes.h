/*
 * The marks that clang -fpseudo-probe-for-profiling leaves in a binary. Each stands for a basic
 * block or a call of the unoptimized code, and follows it through every optimization.
 */
#pragma once

#include "base/codec/cursor.h"
#include "base/containers/intern.h"
#include "base/containers/map.h"
#include "base/containers/vec.h"

enum { ENTRY_PROBE = 1 };

/* A function, or one place where it is inlined. */
struct probed_function {
    uint32_t caller;     /* an earlier one, or NO_ID at the top */
    uint32_t call_probe; /* the index of the caller's probe for this call; 0 at the top, or if it is
                            lost */
    const char *name;    /* not terminated */
    size_t name_length;
    uint64_t checksum; /* of its control flow, by which clang notices changed code */
};

struct pseudo_probe {
    uint64_t address;
    uint32_t function, index, discriminator;
    bool is_call;
};

/* A zeroed one is empty. */
struct pseudo_probes {
    struct map starts; /* of functions, by the hash of a name */
    VEC(struct probed_function) functions;
    VEC(struct pseudo_probe) probes; /* by address */
};

void pseudo_probes_deinit(struct pseudo_probes *probes);
/* Probes are placed from the starts of functions. A name that has two starts gets no probes. */
void pseudo_probes_add_start(struct pseudo_probes *probes, const char *name, uint64_t address);
/* False if the sections are damaged. */
bool pseudo_probes_read(struct pseudo_probes *probes, struct cursor descriptions,
                        struct cursor trees);
