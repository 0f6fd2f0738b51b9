/* Turns addresses into the frames of a catalog. Each distinct place is resolved once. */
#pragma once

#include "model/catalog.h"
#include "symbols/address_space.h"

/* Set the first members and zero the rest. */
struct symbolizer {
    struct catalog *catalog;
    bool raw_names; /* see struct policies */
    bool inlines, source_lines, keeps_mangling;
    bool own_source_lines, only_own_inlines; /* own binaries are those that are not installed */
    bool drops_addresses;                    /* frames then have none, and locations no offset */

    VEC(struct symbolized_binary) binaries; /* by binary index */
    struct map unmapped[2];                 /* locations by address: user, kernel */
    struct arena locations;
    VEC(struct location *) whole_functions; /* with `drops_addresses`, by function */
    source_frame_vec source_frames;
    struct buffer text, bare_name;
};

/* Stays in place for the symbolizer's life. */
struct location {
    uint64_t symbol_offset; /* from the start of the symbol or clone that holds the address */
    /* The last frame, except that perf shows a function as inlined if DWARF names it otherwise. */
    frame_id real;
    uint32_t count;    /* at least 1 */
    frame_id frames[]; /* inlined ones first, innermost first; the real one last */
};

void symbolizer_deinit(struct symbolizer *symbolizer);
/*
 * `mapping` is NULL where nothing is mapped, and only then does `in_kernel` matter. For a return
 * address pass one less, so that the call is named and not what follows it.
 */
const struct location *symbolize(struct symbolizer *symbolizer, const struct mapping *mapping,
                                 uint64_t address, bool in_kernel);
/* The way back, for a view that needs a user-mode module's file. */
struct binary *binary_of_module(struct binary_store *store, const struct catalog *catalog,
                                module_id id);
