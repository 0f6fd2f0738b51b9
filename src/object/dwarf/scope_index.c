#include "object/dwarf/scope_index.h"

#include <dwarf.h>

enum { DEPTH_LIMIT = 512 };

/* DW_AT_GNU_discriminator, which older versions of dwarf.h lack. */
enum { CALL_DISCRIMINATOR = 0x2136 };

const char *die_text(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

uint32_t attribute_number(Dwarf_Attribute *attribute)
{
    Dwarf_Word value;
    return attribute && dwarf_formudata(attribute, &value) == 0 ? value : 0;
}

void scope_index_deinit(struct scope_index *index)
{
    vec_for_each (calls, &index->calls)
        vec_deinit(calls);
    vec_deinit(&index->calls);
    vec_deinit(&index->hits);
    vec_deinit(&index->scopes);
    vec_deinit(&index->functions);
}

static bool is_inside_function(int tag)
{
    return tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
           tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static bool may_have_members(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type;
}

static void add_functions(struct scope_index *index, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;
    if (depth > DEPTH_LIMIT || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        bool is_function = tag == DW_TAG_subprogram && !dwarf_hasattr(&die, DW_AT_declaration);
        if (is_function && code_ranges_add(&index->functions, &die, index->scopes.count))
            vec_push(&index->scopes, (struct scope){.entry = die.addr, .caller = NO_ID});
        if (may_have_members(tag) ||
            (index->listed == LISTED_NESTED && (is_function || is_inside_function(tag))))
            add_functions(index, &die, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

/* Lambdas and nested functions may lie inside other functions, which are searched after a miss. */
static uint32_t find_function(struct scope_index *index, uint64_t address)
{
    uint32_t found;
    while ((found = code_ranges_find(&index->functions, address)) == NO_ID &&
           index->listed != LISTED_NESTED) {
        scope_index_deinit(index);
        index->listed++;
        add_functions(index, &index->unit, 0);
        code_ranges_finish(&index->functions);
    }
    return found;
}

static void add_calls(struct scope_index *index, code_range_vec *calls, Dwarf_Die *parent,
                      uint32_t caller, unsigned depth)
{
    Dwarf_Die die;
    if (depth > DEPTH_LIMIT || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        uint32_t inner = caller;
        if (tag == DW_TAG_inlined_subroutine) {
            inner = index->scopes.count;
            code_ranges_add(calls, &die, inner);
            vec_push(&index->scopes, (struct scope){.entry = die.addr, .caller = caller});
        }
        if (is_inside_function(tag))
            add_calls(index, calls, &die, inner, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static void describe(struct scope_index *index, uint32_t scope)
{
    Dwarf_Die die = scope_index_die(index, scope);
    Dwarf_Attribute attribute;
    struct hit_scope hit = {.name = die_text(&die, DW_AT_name) ?: ""};
    hit.linkage_name =
        die_text(&die, DW_AT_linkage_name) ?: die_text(&die, DW_AT_MIPS_linkage_name) ?: hit.name;
    hit.declaration_line =
        attribute_number(dwarf_attr_integrate(&die, DW_AT_decl_line, &attribute));
    hit.call_line = attribute_number(dwarf_attr(&die, DW_AT_call_line, &attribute));
    hit.call_discriminator = attribute_number(dwarf_attr(&die, CALL_DISCRIMINATOR, &attribute));
    vec_push(&index->hits, hit);
    index->scopes.items[scope].hit_plus_one = index->hits.count;
}

static void open_function(struct scope_index *index, uint32_t function)
{
    code_range_vec calls = {0};
    Dwarf_Die die = scope_index_die(index, function);
    add_calls(index, &calls, &die, function, 0);
    code_ranges_finish(&calls);
    vec_push(&index->calls, calls);
    describe(index, function);
    scope_index_hit(index, function)->calls_plus_one = index->calls.count;
}

uint32_t scope_index_find(struct scope_index *index, uint64_t address)
{
    uint32_t function = find_function(index, address);
    if (function == NO_ID)
        return NO_ID;
    if (!index->scopes.items[function].hit_plus_one)
        open_function(index, function);
    const struct scope *scopes = index->scopes.items;
    uint32_t call = code_ranges_find(
        &index->calls.items[scope_index_hit(index, function)->calls_plus_one - 1], address);
    for (uint32_t at = call; at != NO_ID && !scopes[at].hit_plus_one; at = scopes[at].caller)
        describe(index, at);
    return call == NO_ID ? function : call;
}
