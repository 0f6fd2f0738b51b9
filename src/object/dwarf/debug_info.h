/* Source lines and inlined calls, from DWARF 2 to 5. Each unit is read on first use. */
#pragma once

#include "object/debug_file.h"

struct debug_info;

/* One function's part in an address. Strings last as long as the debug_info and are never NULL. */
struct source_frame {
    const char *name;         /* as in the source; "" where only a line table covers the address */
    const char *linkage_name; /* mangled; equal to `name` where there is none */
    const char *file;         /* with its folder; "" if unknown */
    /* Of the address in the innermost frame, and of the inlined call in the others. */
    uint32_t line, discriminator;
    uint32_t declaration_line;
};

typedef VEC(struct source_frame) source_frame_vec;

enum debug_extent {
    DEBUG_CALLS, /* no files and no innermost line, which spares the line tables */
    DEBUG_LINES,
    DEBUG_EXTENT_COUNT
};

/* NULL if `file` has no DWARF. It must outlive the result. */
struct debug_info *debug_info_create(const struct elf_file *file, const struct debug_search *search,
                                     enum debug_extent extent);
/* The same from Go's own table, which stripping leaves. NULL if `file` has none. */
struct debug_info *debug_info_create_for_go(const struct elf_file *file);
/* Accepts NULL. */
void debug_info_destroy(struct debug_info *info);

/*
 * Replaces `frames` with those at `address`: the innermost inlined function first, and the real
 * function last. Leaves none if nothing is known.
 */
void debug_info_frames_at(struct debug_info *info, uint64_t address, source_frame_vec *frames);
/* The compiler of the code at `address`, as it names itself, or "". */
const char *debug_info_producer_at(struct debug_info *info, uint64_t address);
/* Undoes gcc's splitting a function and inlining the one part into the other. */
void source_frames_join_parts(source_frame_vec *frames);
