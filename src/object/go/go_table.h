/*
 * The table in which a Go program, also a stripped one, describes its own functions: .gopclntab,
 * from Go 1.18. Nothing is copied, and damage loses only the answers that rest on it.
 */
#pragma once

#include "object/dwarf/debug_info.h"
#include "object/symbol_table.h"

/* A zeroed table has no functions. It points into its file. */
struct go_table {
    struct cursor names, units, files, values, functions;
    struct cursor function_data; /* holds the trees of inlined calls */
    uint64_t text;               /* the address from which functions are counted */
    uint32_t count;
    uint8_t instruction_unit;
    bool has_start_lines; /* from Go 1.20 */
};

enum { GO_TOP_FRAME = 1 << 0, GO_WRITES_SP = 1 << 1 };

struct go_function {
    uint64_t start, end;
    const char *name;
    uint8_t flags;
    uint32_t start_line, first_file;
    uint32_t frame_sizes, files, lines, inlined_calls; /* offsets into `values`; 0 for none */
    uint32_t inline_tree;                              /* an offset into `function_data` */
};

/* Zeroed for any other file. */
struct go_table go_table_find(const struct elf_file *file);

/* Each is false if there is no such function, or its entry is damaged. */
bool go_function_number(const struct go_table *table, uint32_t index, struct go_function *function);
bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *function);
/* How far the function has lowered SP at `address`; negative if that is not known. */
int32_t go_frame_size(const struct go_table *table, const struct go_function *function,
                      uint64_t address);
/* As debug_info_frames_at. */
void go_frames_at(const struct go_table *table, uint64_t address, source_frame_vec *frames);
void go_add_symbols(const struct go_table *table, struct symbol_table *symbols);
