/* Frames, merged as far as one table allows: those of one place share a row and a node of a graph.
 */
#pragma once

#include "base/containers/map.h"
#include "profile/filter.h"
#include "profile/table/sort_order.h"

/* What tells the nodes of a call graph apart. */
enum node_key { NODE_FUNCTION, NODE_SOURCE_LINE, NODE_ADDRESS };

typedef uint32_t place_id;

struct place {
    frame_id frame; /* the first that was seen */
    uint32_t row_part, node;
    string_id source_line, source_file, package; /* only where a key needs them */
    char level;                                  /* the x of [x]; 0 for an address in no mapping */
    bool passes_filter;
};

/* Set the first members and zero the rest. */
struct places {
    struct catalog *catalog; /* gains the texts of source lines */
    const struct filter *filter;
    struct sort_order order;
    enum node_key node_key;
    bool raw_rows, full_paths;
    bool merges_inlined; /* a function shares its row with its inlined copies */

    struct packages *packages; /* for the key `package` */

    VEC(struct place) all;
    struct stack_table row_parts, nodes, keys;
    u32_vec by_frame, by_function; /* ids plus one */
    struct map inlined_names;      /* of the first `functions_seen` */
    size_t functions_seen;
};

void places_deinit(struct places *places);
place_id places_add(struct places *places, frame_id frame);
/* Where Self time goes: the function of `leaf`, at the line of the innermost inlined frame. */
place_id places_of_leaf(struct places *places, frame_id leaf, frame_id innermost);

static inline place_id places_of(struct places *places, frame_id frame)
{
    if (LIKELY(frame < places->by_frame.count && places->by_frame.items[frame]))
        return places->by_frame.items[frame] - 1;
    return places_add(places, frame);
}

static inline const struct function *place_function(const struct places *places, place_id place)
{
    return catalog_function_of(places->catalog, places->all.items[place].frame);
}

/* True for an address that lies in no mapping. */
bool function_is_unmapped(const struct catalog *catalog, const struct function *function);
/* The address of a function whose name is only that, as with --perf-compat. */
bool function_bare_address(const struct catalog *catalog, const struct function *function,
                           uint64_t *address);
