/*
 * The functions and inlined calls of one DWARF unit, by address. Samples hit few of a unit's
 * functions, so each is looked into only when it is hit.
 */
#pragma once

#include "object/dwarf/code_ranges.h"

/* Most scopes are never hit, so they are kept small. */
struct scope {
    void *entry;     /* in the unit's DWARF */
    uint32_t caller; /* the scope that this one is inlined into; NO_ID for a real function */
    uint32_t hit_plus_one;
};

struct hit_scope {
    const char *name, *linkage_name;
    uint32_t declaration_line, call_line, call_discriminator;
    uint32_t calls_plus_one; /* of a real function */
};

/* Set the unit and zero the rest. */
struct scope_index {
    Dwarf_Die unit;
    enum { LISTED_NONE, LISTED_OUTER, LISTED_NESTED } listed;
    VEC(struct scope) scopes;
    VEC(struct hit_scope) hits;
    code_range_vec functions;  /* owned by scopes */
    VEC(code_range_vec) calls; /* likewise */
};

void scope_index_deinit(struct scope_index *index);
/* The innermost scope that holds `address`, or NO_ID. It lasts until the next call. */
uint32_t scope_index_find(struct scope_index *index, uint64_t address);

/* For a scope that was found, or one that it is inlined into. */
static inline struct hit_scope *scope_index_hit(const struct scope_index *index, uint32_t scope)
{
    return &index->hits.items[index->scopes.items[scope].hit_plus_one - 1];
}

static inline Dwarf_Die scope_index_die(const struct scope_index *index, uint32_t scope)
{
    return (Dwarf_Die){.addr = index->scopes.items[scope].entry, .cu = index->unit.cu};
}

/* NULL, and 0, if the attribute is missing. */
const char *die_text(Dwarf_Die *die, unsigned name);
uint32_t attribute_number(Dwarf_Attribute *attribute);
