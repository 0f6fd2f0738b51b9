/* One process's JIT code at one moment, and the code that is known to come later. */
#pragma once

#include "base/containers/vec.h"
#include "model/jit_code.h"

#define NEVER UINT64_MAX

struct jit_function {
    struct jit_code code;
    uint64_t serial; /* differs among all that a table has held; never 0 */
    uint64_t mark;   /* for the listener; it starts as 0 */
};

struct jit_listener {
    void (*removed)(void *context, const struct jit_function *function, uint64_t time);
    void (*added)(void *context, struct jit_function *function);
    void *context;
};

struct jit_slot {
    uint64_t start, end;
    struct jit_function *function;
};

/* A zeroed one is empty. Each function that adds to it copies what it is given. */
struct jit_table {
    VEC(struct jit_slot) slots;        /* by address, without overlap */
    VEC(struct jit_function *) queued; /* the latest first, unless `needs_sorting` */
    bool needs_sorting;
    uint64_t last_serial;
    uint64_t last_removal;        /* its time */
    struct jit_listener listener; /* may be zeroed */
};

void jit_table_deinit(struct jit_table *table);
/* Adds it now, and removes all that it overlaps. */
void jit_table_put(struct jit_table *table, const struct jit_code *code);
/*
 * For code that appeared between two moments, such as a line of a perf map. If it replaces other
 * code it is dated `latest`, and otherwise as early as can be.
 */
void jit_table_put_between(struct jit_table *table, const struct jit_code *code, uint64_t earliest,
                           uint64_t latest);
/* For code of unknown time: memory that held two functions gets neither's name. False if so. */
bool jit_table_put_undated(struct jit_table *table, const struct jit_code *code);
/* Keeps it for jit_table_advance. */
void jit_table_queue(struct jit_table *table, const struct jit_code *code);
/* Puts what is due by `time`. Returns when the next is due, or NEVER. */
uint64_t jit_table_advance(struct jit_table *table, uint64_t time);
/* NULL where there is no named code. Valid until the table changes. */
struct jit_function *jit_table_find(const struct jit_table *table, uint64_t address);
/* NULL if the line is unknown. */
const struct jit_line *jit_code_line_at(const struct jit_code *code, uint64_t address);
