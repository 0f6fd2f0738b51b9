/* The insides of binaries and their store, for this folder alone. */
#pragma once

#include "base/containers/intern.h"
#include "symbols/binary_store.h"
#include "symbols/function_list.h"
#include "symbols/jit/jit_sources.h"
#include "symbols/kallsyms.h"
#include "sys/users.h"

#define KERNEL_NAME "[kernel.kallsyms]"

struct binary_content {
    struct binary_store *store;
    /* As it was last mapped. For a file, the largest executable mapping. */
    uint64_t start, size, file_offset;
    uint64_t inode;
    int32_t pid;
    struct user user; /* whose rights files are opened with */

    bool sought_file, sought_debug_file, sought_debug_info[DEBUG_EXTENT_COUNT], has_read_symbols,
        has_changed;
    bool is_overwritten;
    struct elf_file *file, *debug_file, *mini_debug_file;
    struct debug_info *debug_info[DEBUG_EXTENT_COUNT];
    struct frame_table *frame_table;
    struct symbol_table symbols;
    /* In the kernel: a recorded address less that in `symbols`, and less that in `file`. */
    uint64_t symbols_shift, file_shift;
    struct function_list embedded;
    struct jit_sources *jit; /* of JIT memory; made on first use */
    bool sought_jit_descriptor;
    uint64_t jit_descriptor; /* in a file: its own address of GDB_JIT_DESCRIPTOR, or 0 */
};

/* What the mappings of one binary have in common. It has no padding. */
struct binary_key {
    uint64_t device, inode;
    string_id path;
    uint8_t build_id[BUILD_ID_MAX];
};

struct keyed_binary {
    struct binary_key key;
    struct binary *binary;
};

struct expected_build {
    struct build_id id;
    bool is_ambiguous; /* the path stood for several builds */
};

struct binary_store {
    struct binary_store_options options;
    struct debug_search search;
    struct string_table strings;
    struct string_table names; /* of the binaries and their keys */
    VEC(struct binary *) binaries;
    VEC(struct keyed_binary) keys;
    struct hash_index key_index;
    VEC(struct expected_build) expected; /* by the path's string id */
    struct user stand_in;                /* for a live process that can no longer tell its user */
    const struct embedded_file *agent;   /* or NULL */
    size_t openings;                     /* of live files and JIT memory, since the last sweep */
    bool leads;                          /* see binary_store_share_dwarf */

    struct binary *kernel;
    const char *kernel_reference; /* the symbol whose address the kernel's mapping gives */
    const char *vmlinux;          /* where the recording says that its kernel's image was */
    struct kallsyms given_kallsyms, running_kallsyms, cached_kallsyms;
};

/* binary_store.c */
struct expected_build binary_store_expected(const struct binary_store *store, const char *path);
/* Frees the others, and renumbers these. `is_kept` is by index. */
void binary_store_keep_only(struct binary_store *store, const bool *is_kept);

/* binary.c */
/* In a live store: the open file is no longer what was mapped. */
bool binary_is_overwritten(struct binary *binary);
/* Frees all that was read. A live store opens the file again when it is next mapped. */
void binary_close(struct binary *binary);

/* binary_search.c: each returns NULL rather than a file that may be another build. */
struct elf_file *search_recorded_file(struct binary *binary);
/* Sets the binary's file, and its debug file if only the process can reach that. */
void search_live_file(struct binary *binary, const struct mapping_description *mapping);
/* A mapping's path below `root`, which may be empty, without the kernel's " (deleted)". */
char *path_under(const char *root, const char *path);

/* kernel.c */
bool is_running_kernel(const struct binary_store *store);
struct elf_file *kernel_search_image(struct binary *kernel);
void kernel_read_symbols(struct binary *kernel);
void kernel_read_module_symbols(struct binary *module);
