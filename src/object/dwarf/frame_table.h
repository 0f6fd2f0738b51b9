/* Finds a function's call frame information in .eh_frame and .debug_frame. */
#pragma once

#include "object/elf_file.h"

struct frame_table;
struct go_table;

/* A frame description entry, with what it takes from its common information entry. */
struct frame_entry {
    uint64_t start, end;
    struct cursor initial_instructions, instructions;
    uint64_t code_alignment, return_column;
    int64_t data_alignment;
    bool is_signal_frame;
};

/* Asked at most once, for a .debug_frame, when the file's own tables miss. May return NULL. */
typedef const struct elf_file *debug_file_getter(void *context);

/* Reads nothing yet. `file` must outlive the table; `get_debug_file` may be NULL. */
struct frame_table *frame_table_create(const struct elf_file *file,
                                       debug_file_getter *get_debug_file, void *context);
/* Accepts NULL. */
void frame_table_destroy(struct frame_table *table);
bool frame_table_find(struct frame_table *table, uint64_t address, struct frame_entry *entry);
/* The file's table of Go functions, which takes the place of such entries. Not NULL. */
const struct go_table *frame_table_go(struct frame_table *table);
/* After a miss: the stretch around `address`, within its section, that no entry covers. */
void frame_table_find_gap(const struct frame_table *table, uint64_t address, uint64_t *start,
                          uint64_t *end);

/* Code as a process has it mapped. This is all that the unwinder knows about a process. */
struct loaded_code {
    uint64_t start, end; /* in the process */
    uint64_t bias;       /* an address in the process less the file's own */
    const struct elf_file *file;
    struct frame_table *frames;
};

/* False if no code is mapped at `address`. `file` is NULL for JIT code and for missing files. */
typedef bool code_finder(void *context, uint64_t address, struct loaded_code *code);
