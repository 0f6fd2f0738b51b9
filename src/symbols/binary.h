/*
 * Something that is mapped: a file, the vDSO, the kernel, a kernel module or JIT memory. Its file,
 * symbols and DWARF are each found and read on first use, and once.
 *
 * An "offset" is what mapping_offset gives: the file offset in a file or the vDSO, and the
 * recorded address in the other kinds.
 */
#pragma once

#include "base/containers/map.h"
#include "object/dwarf/debug_info.h"
#include "object/dwarf/frame_table.h"
#include "object/symbol_table.h"
#include "sys/users.h"

enum binary_kind {
    BINARY_FILE,
    BINARY_VDSO,
    BINARY_KERNEL,
    BINARY_KERNEL_MODULE,
    BINARY_JIT,   /* executable memory without a file; a perf map file may name it */
    BINARY_OTHER, /* [stack], [vvar], [vsyscall]... */
};

/* Read the members; change none. It lives as long as its store, or see process_table_compact. */
struct binary {
    uint32_t index; /* counts from 0 in its store: a key for the caller's own tables */
    enum binary_kind kind;
    const char *path;         /* perf's long name */
    const char *name;         /* perf's short name: libc.so.6, [ext4], [JIT] tid 7 */
    struct build_id build_id; /* as recorded; in a live store, as found */
    /* In a live store: how often the same inode held another file before. */
    uint32_t generation;
    struct binary_content *content;
};

/* A function, or a range that an unwind table says is one. */
struct binary_function {
    uint64_t offset, size;
    uint64_t address;     /* of its start, in the file's own addresses; else equal to `offset` */
    const char *name;     /* mangled, with any clone suffix; "" in stripped code */
    bool size_is_assumed; /* it runs up to the next symbol */
    const char *unit;     /* as symbol_source_unit gives it; may be NULL */
};

/* With whose rights its files are opened. A zeroed user stands for this process's own. */
const struct user *binary_user(const struct binary *binary);
/* Hands back, copying it, the user that a recorder embedded. See `uses_recorded_rights`. */
void binary_set_recorded_user(struct binary *binary, const struct user *user);

/* Each is NULL if it cannot be found, or if what is found is another build. */
const struct elf_file *binary_file(struct binary *binary);
const struct elf_file *binary_debug_file(struct binary *binary);
struct debug_info *binary_debug_info(struct binary *binary, enum debug_extent extent);
struct frame_table *binary_frame_table(struct binary *binary);
/* From the file, its debug file, MiniDebugInfo and the PLT, in the file's addresses. Not NULL. */
const struct symbol_table *binary_symbols(struct binary *binary);
/* True if binary_file found a file at the path, but of another build. */
bool binary_has_changed(struct binary *binary);
/* The file's own address for an offset. False if neither the file nor an embedded name tells. */
bool binary_address_of(struct binary *binary, uint64_t offset, uint64_t *address);

/* What a recorder embeds for an offset that it sees. A live JIT name lasts until the next call. */
bool binary_function_at(struct binary *binary, uint64_t offset, struct binary_function *function);
/* The same for one of the file's own addresses. */
bool binary_function_around(struct binary *binary, uint64_t address,
                            struct binary_function *function);
/* Finds an offset's symbol as perf does: no debug info, and perf's reach for one without a size. */
bool binary_symbol_at(struct binary *binary, uint64_t offset, struct binary_function *function);
/* Hands back, copying it, what a recorder embedded. Both lookups then answer without the file. */
void binary_add_embedded(struct binary *binary, const struct binary_function *function);
