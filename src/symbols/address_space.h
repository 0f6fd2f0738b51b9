/* What each process has mapped where, as mappings, forks and execs change it. */
#pragma once

#include "symbols/binary_store.h"

struct mapping {
    uint64_t start, end, file_offset;
    struct binary *binary;
    bool executable;
};

struct address_space {
    VEC(struct mapping) mappings; /* by address, without overlap */
    /* New after every change, and never 0. Spaces with equal versions have equal mappings. */
    uint64_t version;
};

/* Zero it and set `store`. A space stays in place until it is removed. */
struct process_table {
    struct binary_store *store;
    struct address_space kernel;
    struct map spaces; /* by pid */
    uint64_t last_version;
};

void process_table_deinit(struct process_table *table);
/* Made empty if the pid is new. */
struct address_space *process_table_space(struct process_table *table, int32_t pid);
/* Adds to the process or the kernel, replacing what it overlaps. Returns what was mapped. */
struct binary *process_table_map(struct process_table *table,
                                 const struct mapping_description *mapping);
/* The child starts with the parent's mappings. Does nothing for a new thread: equal pids. */
void process_table_fork(struct process_table *table, int32_t parent, int32_t child);
void process_table_exec(struct process_table *table, int32_t pid);
/* Gives the space a new version, when its addresses have got other names. */
void process_table_touch(struct process_table *table, int32_t pid);
/* Frees the space, once the last thread has gone. */
void process_table_remove(struct process_table *table, int32_t pid);
/*
 * For a recorder that runs for days: once many files are open, closes those that nothing maps.
 * True if it did, which voids what an unwinder has cached. Cheap to call often.
 */
bool process_table_close_unmapped(struct process_table *table);
/*
 * Also for a recorder: frees the binaries that are neither mapped nor open. The others keep their
 * order. Appends the new index of each, or NO_ID.
 */
void process_table_compact(struct process_table *table, u32_vec *new_indexes);

/* NULL if nothing is mapped there. Valid until the space changes. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);
/* A code_finder for the unwinder, whose context is a struct address_space. */
bool address_space_find_code(void *space, uint64_t address, struct loaded_code *code);

/* The offset that the functions of binary.h take. */
static inline uint64_t mapping_offset(const struct mapping *mapping, uint64_t address)
{
    enum binary_kind kind = mapping->binary->kind;
    bool has_file = kind == BINARY_FILE || kind == BINARY_VDSO;
    return has_file ? address - mapping->start + mapping->file_offset : address;
}
