/*
 * Writes the names of the JIT code that a segment's samples were in. A runtime may tell a name long
 * after the code has run, even at its exit, so the sampled addresses are kept until the end.
 */
#pragma once

#include "perfdata/names.h"
#include "symbols/jit/jit.h"

/* How the samples of whole segments fared, for each runtime. */
struct jit_totals {
    uint64_t unnamed[JIT_RUNTIME_COUNT], truncated[JIT_RUNTIME_COUNT];
};

/* One process's part of a segment. It must not move. */
struct jit_names {
    struct binary *binary;
    uint32_t number; /* the binary's, in the file */
    struct names_encoder *out;
    uint64_t segment;
    bool has_runtime_mapping;
    uint64_t latest, truncated;   /* the time of the latest sample, and how many were cut short */
    VEC(struct jit_place) places; /* by address */
};

struct jit_names *jit_names_create(struct binary *binary, uint32_t number,
                                   struct names_encoder *out, uint64_t segment);
/* Adds its samples to `totals`. */
void jit_names_destroy(struct jit_names *names, struct jit_totals *totals);
void jit_names_add(struct jit_names *names, uint64_t address, uint64_t time);
/* Counts a sample towards the totals, by its innermost JIT frame, which has been added. */
void jit_names_count(struct jit_names *names, uint64_t address, bool is_truncated);
