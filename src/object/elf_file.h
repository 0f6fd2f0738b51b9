/*
 * An ELF file of any class and byte order. It is mapped and holds no descriptor, and only its
 * headers are read at first. An "address" here is the file's own virtual address.
 */
#pragma once

#include "base/alloc.h"
#include "base/codec/cursor.h"
#include "base/containers/vec.h"
#include "base/error.h"
#include "object/build_id.h"

struct elf_segment {
    uint32_t type, flags; /* PT_*, PF_* */
    uint64_t address, offset, file_size, memory_size;
};

struct elf_section {
    const char *name;
    uint32_t type, link; /* SHT_* */
    uint64_t flags, address, offset, size, entry_size, alignment;
};

/* Read the members; change none. */
struct elf_file {
    char *name; /* for messages: the path where there is one */
    const uint8_t *image;
    size_t size;
    uint16_t type, machine; /* ET_*, EM_* */
    bool is_64_bit, swap;
    uint64_t entry;
    struct build_id build_id;
    VEC(struct elf_segment) segments;
    VEC(struct elf_section) sections; /* by section index */
    uint64_t inode, modified_ns;      /* 0 for an image from memory */
    struct Elf *elf;                  /* for libelf and libdw */
    bool is_mapped;
};

/* Opens only regular files. */
struct error *elf_file_open(const char *path, struct elf_file **file) MUST_CHECK;
/* The caller keeps `fd`, and may close it at once. */
struct error *elf_file_open_fd(int fd, const char *name, struct elf_file **file) MUST_CHECK;
/* Copies the image. */
struct error *elf_file_open_memory(const void *image, size_t size, const char *name,
                                   struct elf_file **file) MUST_CHECK;
/* Takes over an image from malloc, also if it fails. */
struct error *elf_file_adopt_memory(void *image, size_t size, const char *name,
                                    struct elf_file **file) MUST_CHECK;
/*
 * For an object in memory that a JIT compiler has loaded: replaces a section's content with the
 * relocated `bytes`, and makes it a segment at its address.
 */
void elf_file_load_section(struct elf_file *file, const struct elf_section *section,
                           const void *bytes);
/* For a file that is past the limit on unpacking. It carries EFBIG. */
struct error *elf_error_too_large(const char *name) MAKES_ERROR;
/* The running kernel's vDSO, or NULL. */
struct elf_file *elf_file_open_vdso(void);
/* NULL if `path` is no ELF file or, where `wanted` is known, another build. */
struct elf_file *elf_file_open_matching(const char *path, const struct build_id *wanted);
/* Accepts NULL. */
void elf_file_destroy(struct elf_file *file);
/* For `SCOPED(elf_file_scoped) struct elf_file *file = NULL;`. */
DEFINE_SCOPED(elf_file)
/* True once the mapping shows another file, as it does after cp. A rename or unlink is harmless. */
bool elf_file_was_overwritten(const struct elf_file *file);
/* Gives back the memory of the pages read so far. They come back when they are next needed. */
void elf_file_release_pages(const struct elf_file *file);

/* NULL or false outside every loaded segment. An offset prefers an executable one. */
const struct elf_segment *elf_file_segment_at_offset(const struct elf_file *file, uint64_t offset);
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);
/* How far above its own addresses the file lies, if its code is mapped from `offset` at `start`. */
bool elf_file_code_bias(const struct elf_file *file, uint64_t start, uint64_t end, uint64_t offset,
                        uint64_t *bias);
/* The bytes from `address` to the end of its segment; empty if the file does not hold them. */
struct cursor elf_file_bytes_at(const struct elf_file *file, uint64_t address);

/* NULL if there is no such section with content. */
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);
/* Decompressed if need be; empty for NULL or a damaged section. */
struct cursor elf_file_section_bytes(const struct elf_file *file,
                                     const struct elf_section *section);

/* packed_elf.c: ELF files packed with xz or zstd: MiniDebugInfo, and the kernel modules of most
 * distributions. */

struct error *packed_elf_open(const char *path, struct elf_file **file) MUST_CHECK;
struct error *packed_elf_open_memory(struct cursor packed, const char *name, struct elf_file **file)
    MUST_CHECK;
