/* The walker's dealings with other objects than code: their kinds, and names in dicts. */
#pragma once

#include "python/walker/walker_code.h"

#define PYTHON_MOST_BASES 8
#define PYTHON_MOST_ATTRIBUTES 256
#define PYTHON_HAS_INLINE_VALUES (1U << 2) /* these two are bits of tp_flags */
#define PYTHON_HAS_MANAGED_DICT (1U << 4)

enum python_kind {
    PYTHON_OTHER,
    PYTHON_STR,
    PYTHON_TASK_OBJECT,
    PYTHON_FUTURE,
    PYTHON_COROUTINE, /* or an async generator */
    PYTHON_GENERATOR,
    PYTHON_WRAPPER, /* what is awaited in place of one of those */
    PYTHON_WAKEUP,  /* any built-in method may be the one by which a task waits */
    PYTHON_FUNCTION,
    PYTHON_METHOD,
    PYTHON_PARTIAL,
};

/* The aligned word that holds `from`, or 0. Reads are the cost, so one brings in a line. */
PYTHON_APART uint64_t python_peek(struct python_walker *walker, uint64_t from)
{
    if (!walker || from < LEAST_PAGE_SIZE)
        return 0;
    uint64_t start = from & -PYTHON_LINE_SIZE;
    struct python_line *line =
        &walker->lookup.lines[python_opaque(python_mix(0, start) >> 40) % PYTHON_LINES];
    if (line->address != start || line->walk != walker->walk) {
        line->address = 0;
        if (!python_host_read(walker, line->bytes, PYTHON_LINE_SIZE, start))
            return 0;
        line->address = start;
        line->walk = walker->walk;
    }
    return PYTHON_MEMBER(python_word, line->bytes, PYTHON_LINE_SIZE, from);
}

/* Constants, since BPF has no strings. Only a name's first 16 bytes count, with its NUL. */
PYTHON_INLINE uint64_t python_letters(const char *padded)
{
    uint64_t word;
    __builtin_memcpy(&word, padded, sizeof word);
    return word;
}
#define PYTHON_PADDED(text) (text "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0")
#define PYTHON_NAME(text)                                                                          \
    ((struct python_name){python_letters(PYTHON_PADDED(text)),                                     \
                          python_letters(&PYTHON_PADDED(text)[8])})
#define PYTHON_IS_NAMED(walker, text) python_is_named(walker, PYTHON_NAME(text))

PYTHON_INLINE bool python_is_named(const struct python_walker *walker, struct python_name name)
{
    return !((walker->lookup.name.start ^ name.start) | (walker->lookup.name.rest ^ name.rest));
}

/* All ones up to the word's first zero byte. */
PYTHON_INLINE uint64_t python_text_mask(uint64_t word)
{
    uint64_t zeroes = (word - 0x0101010101010101U) & ~word & 0x8080808080808080U;
    return zeroes ^ (zeroes - 1);
}

PYTHON_INLINE void python_end_name(struct python_name *name)
{
    name->start &= python_text_mask(name->start);
    name->rest &= name->start >> 56 ? python_text_mask(name->rest) : 0;
}

/* These two read a name for PYTHON_IS_NAMED: a C string, and a str. */
PYTHON_INLINE void python_read_name(struct python_walker *walker, uint64_t from)
{
    if (!python_host_read(walker, &walker->lookup.name, sizeof walker->lookup.name, from))
        walker->lookup.name.start = 0;
    python_end_name(&walker->lookup.name);
}

PYTHON_INLINE void python_read_str(struct python_walker *walker, uint64_t str)
{
    uint64_t text = str + walker->target.layout.text_ascii_data;
    walker->lookup.name.start = python_peek(walker, text);
    walker->lookup.name.rest = python_peek(walker, text + 8);
    python_end_name(&walker->lookup.name);
}

PYTHON_INLINE uint32_t python_kind_by_name(const struct python_walker *walker)
{
    if (PYTHON_IS_NAMED(walker, "str"))
        return PYTHON_STR;
    if (PYTHON_IS_NAMED(walker, "_asyncio.Task"))
        return PYTHON_TASK_OBJECT;
    if (PYTHON_IS_NAMED(walker, "_asyncio.Future"))
        return PYTHON_FUTURE;
    if (PYTHON_IS_NAMED(walker, "coroutine") || PYTHON_IS_NAMED(walker, "async_generator"))
        return PYTHON_COROUTINE;
    if (PYTHON_IS_NAMED(walker, "generator"))
        return PYTHON_GENERATOR;
    if (PYTHON_IS_NAMED(walker, "coroutine_wrapper") ||
        PYTHON_IS_NAMED(walker, "anext_awaitable") ||
        PYTHON_IS_NAMED(walker, "async_generator_asend")) /* and _athrow */
        return PYTHON_WRAPPER;
    if (PYTHON_IS_NAMED(walker, "builtin_function_or_method") ||
        PYTHON_IS_NAMED(walker, "TaskWakeupMethWrapper"))
        return PYTHON_WAKEUP;
    if (PYTHON_IS_NAMED(walker, "function"))
        return PYTHON_FUNCTION;
    if (PYTHON_IS_NAMED(walker, "method"))
        return PYTHON_METHOD;
    return PYTHON_IS_NAMED(walker, "functools.partial") ? PYTHON_PARTIAL : PYTHON_OTHER;
}

/* Leaves lookup.type at the class whose name told its kind. */
static long python_base_step(uint64_t turn __attribute__((unused)), void *context)
{
    struct python_walker *walker = *(struct python_walker **)context;
    const struct python_layout *layout = &walker->target.layout;
    struct python_lookup_state *lookup = &walker->lookup;
    python_read_name(walker, python_read_word(walker, lookup->type + layout->type_name));
    lookup->kind = python_kind_by_name(walker);
    if (lookup->kind)
        return PYTHON_STOP;
    lookup->type = python_read_word(walker, lookup->type + layout->type_base);
    return lookup->type ? PYTHON_GO_ON : PYTHON_STOP;
}

/* Also sets lookup.type. Types go by their names, so no symbol is needed. */
PYTHON_APART uint32_t python_kind_of_type(struct python_walker *walker, uint64_t type)
{
    if (!walker)
        return PYTHON_OTHER;
    struct python_lookup_state *lookup = &walker->lookup;
    lookup->type = type;
    uint64_t key = python_mix(walker->salt, lookup->type);
    struct python_known_type *known = &lookup->types[python_opaque(key >> 40) % PYTHON_KNOWN_TYPES];
    if (known->key != key) {
        PYTHON_REPEAT(PYTHON_MOST_BASES, python_base_step, walker);
        /* A page that BPF cannot read now may be there the next time. */
        known->key = lookup->name.start ? key : 0;
        known->kind = lookup->kind;
        known->base = lookup->type;
    }
    lookup->type = known->base;
    return known->kind;
}

PYTHON_INLINE uint32_t python_kind_of(struct python_walker *walker, uint64_t object)
{
    uint64_t type = python_peek(walker, object + walker->target.layout.object_type);
    return python_kind_of_type(walker, type);
}

/* Points `lookup` at the first entry of a dict's keys. `values` is 0 where they lie beside those.
 */
static __attribute__((noinline)) void python_open_keys(struct python_walker *walker, uint64_t keys,
                                                       uint64_t values)
{
    const struct python_layout *layout = &walker->target.layout;
    struct python_lookup_state *lookup = &walker->lookup;
    uint64_t size = python_peek(walker, keys + layout->keys_size);
    uint64_t hash_size = 8;
    if (layout->minor >= 11) {
        size = 1UL << (size >> layout->keys_size % 8 * 8 & 31);
        uint64_t kind = python_peek(walker, keys + layout->keys_kind) >> layout->keys_kind % 8 * 8;
        hash_size = (uint8_t)kind ? 0 : 8;
    } else {
        size *= size > UINT16_MAX ? 4 : size > UINT8_MAX ? 2 : 1;
    }
    lookup->left = python_peek(walker, keys + layout->keys_count);
    lookup->key_at = keys + layout->keys_indices + size + hash_size;
    lookup->key_step = 16 + hash_size;
    lookup->value_at = values ? values + layout->values_items : lookup->key_at + 8;
    lookup->value_step = values ? 8 : lookup->key_step;
}

PYTHON_INLINE void python_open_dict(struct python_walker *walker, uint64_t dict)
{
    const struct python_layout *layout = &walker->target.layout;
    python_open_keys(walker, python_peek(walker, dict + layout->dict_keys),
                     python_peek(walker, dict + layout->dict_values));
}

PYTHON_INLINE void python_skip_entries(struct python_lookup_state *lookup, uint64_t count)
{
    lookup->left -= count;
    lookup->key_at += count * lookup->key_step;
    lookup->value_at += count * lookup->value_step;
}

static long python_entry_step(uint64_t turn __attribute__((unused)), void *context)
{
    struct python_walker *walker = *(struct python_walker **)context;
    struct python_lookup_state *lookup = &walker->lookup;
    if (!lookup->left)
        return PYTHON_STOP;
    python_read_str(walker, python_peek(walker, lookup->key_at));
    if (python_is_named(walker, lookup->wanted)) {
        lookup->found = python_peek(walker, lookup->value_at);
        return PYTHON_STOP;
    }
    python_skip_entries(lookup, 1);
    return PYTHON_GO_ON;
}

/* The value for lookup.wanted among the next `most` of the open entries, or 0. */
PYTHON_INLINE uint64_t python_search_entries(struct python_walker *walker, uint32_t most)
{
    walker->lookup.found = 0;
    PYTHON_REPEAT(most, python_entry_step, walker);
    return walker->lookup.found;
}

/* Until it is asked for a dict, an instance has only values, and its class has the keys. */
PYTHON_INLINE void python_open_attributes(struct python_walker *walker, uint64_t object)
{
    const struct python_layout *layout = &walker->target.layout;
    uint64_t type = python_peek(walker, object + layout->object_type);
    uint64_t flags = python_peek(walker, type + layout->type_flags);
    bool is_managed = layout->minor >= 11 && flags & PYTHON_HAS_MANAGED_DICT;
    uint64_t place = is_managed ? object - layout->dict_before_object
                                : object + python_peek(walker, type + layout->type_dict_offset);
    uint64_t dict = python_peek(walker, place);
    if (!is_managed || (dict && dict % 2 == 0)) {
        python_open_dict(walker, dict);
        return;
    }
    uint64_t values = dict + 1; /* 3.12 marks them by an odd address */
    if (layout->minor == 11)
        values = python_peek(walker, place - 8);
    else if (layout->minor >= 13 && flags & PYTHON_HAS_INLINE_VALUES)
        values = object + python_peek(walker, type + layout->type_instance_size);
    python_open_keys(walker, python_peek(walker, type + layout->type_shared_keys), values);
}

/* The attribute that lookup.wanted names, or 0. */
PYTHON_APART uint64_t python_find_attribute(struct python_walker *walker, uint64_t object)
{
    if (!walker)
        return 0;
    python_open_attributes(walker, object);
    return python_search_entries(walker, PYTHON_MOST_ATTRIBUTES);
}
