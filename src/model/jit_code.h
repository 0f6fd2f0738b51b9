/* A function that a JIT compiler made, as its sources, the recorder and the readers pass it on. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Holds from its offset in the function up to that of the next. Line 0 is unknown. */
struct jit_line {
    uint32_t offset, line;
    const char *file;
};

/* It lasts until other code overlaps it. */
struct jit_code {
    uint64_t start, size;
    uint64_t since;               /* on the samples' clock */
    const char *name;             /* empty to say that what is there is unknown */
    const struct jit_line *lines; /* by offset */
    size_t line_count;
    uint64_t moved_from; /* if set, the name and lines are those of the code that started there */
};

/* What it is handed lasts only for the call. */
typedef void jit_code_sink(void *context, const struct jit_code *code);
