#include "record/write/jit_names.h"

#include "base/alloc.h"

enum { MOST_PLACES = 1 << 18 };

struct jit_place {
    uint64_t address;
    uint64_t time;            /* of its latest sample */
    uint64_t unnamed_samples; /* of which it was the innermost JIT frame */
};

static void write_function(struct jit_names *names, struct jit_function *function)
{
    if (function->mark != names->segment)
        names_add_jit_code(names->out, names->number, &function->code);
    function->mark = names->segment;
}

static void take_added(void *context, struct jit_function *function)
{
    struct jit_names *names = context;
    const struct jit_code *code = &function->code;
    size_t at = code->start ? vec_index_after(&names->places, address, code->start - 1) : 0;
    for (; at < names->places.count && names->places.items[at].address - code->start < code->size;
         at++) {
        struct jit_place *place = &names->places.items[at];
        if (place->time < code->since)
            continue;
        place->unnamed_samples = 0;
        write_function(names, function);
    }
}

/* What replaces it may never be written, and its name must not outlast it. */
static void take_removed(void *context, const struct jit_function *function, uint64_t time)
{
    struct jit_names *names = context;
    struct jit_code gone = {
        .start = function->code.start, .size = function->code.size, .since = time, .name = ""};
    if (function->mark == names->segment)
        names_add_jit_code(names->out, names->number, &gone);
}

struct jit_names *jit_names_create(struct binary *binary, uint32_t number,
                                   struct names_encoder *out, uint64_t segment)
{
    struct jit_names *names = xmalloc(sizeof *names);
    *names = (struct jit_names){.binary = binary, .number = number, .out = out, .segment = segment};
    return names;
}

void jit_names_destroy(struct jit_names *names, struct jit_totals *totals)
{
    enum jit_runtime runtime = jit_runtime_of(names->binary);
    vec_for_each (place, &names->places)
        totals->unnamed[runtime] += place->unnamed_samples;
    totals->truncated[runtime] += names->truncated;
    jit_table_of(names->binary)->listener = (struct jit_listener){0};
    vec_deinit(&names->places);
    free(names);
}

static struct jit_place *place_at(struct jit_names *names, uint64_t address)
{
    if (names->places.count == MOST_PLACES)
        names->places.count = 0;
    size_t after = vec_index_after(&names->places, address, address);
    if (!after || names->places.items[after - 1].address != address)
        *vec_splice(&names->places, after++, 0, 1) = (struct jit_place){.address = address};
    return &names->places.items[after - 1];
}

void jit_names_add(struct jit_names *names, uint64_t address, uint64_t time)
{
    jit_table_of(names->binary)->listener =
        (struct jit_listener){.removed = take_removed, .added = take_added, .context = names};
    struct jit_function *function = jit_function_at(names->binary, address);
    if (function)
        write_function(names, function);
    names->latest = MAX(names->latest, time);
    struct jit_place *place = place_at(names, address);
    place->time = MAX(place->time, time);
}

void jit_names_count(struct jit_names *names, uint64_t address, bool is_truncated)
{
    names->truncated += is_truncated;
    if (!jit_function_at(names->binary, address))
        place_at(names, address)->unnamed_samples++;
}
