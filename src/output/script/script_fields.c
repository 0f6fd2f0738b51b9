#include "output/script/script_fields.h"

#include "base/alloc.h"
#include "base/text.h"

#define START_FIELDS (FIELD_COMM | FIELD_TID | FIELD_CPU | FIELD_TIME | FIELD_EVENT)
#define PLACE_FIELDS (FIELD_IP | FIELD_SYM | FIELD_SYMOFF | FIELD_DSO)
#define MEMORY_FIELDS (FIELD_ADDR | FIELD_DATA_SRC | FIELD_WEIGHT | FIELD_INS_LAT)
#define ANY_WEIGHT (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)

#define NEEDS(sample_type_, content_, remedy_)                                                     \
    .sample_type = sample_type_, .content = content_, .remedy = remedy_
#define NO_TEXT UINT32_MAX

/* In the order of enum script_field. */
static const struct {
    const char *name;
    uint64_t sample_type; /* what a perf.data must have, if anything */
    unsigned content;     /* the same for other inputs; NO_TEXT if none has it */
    const char *remedy;
} fields[] = {
    {.name = "comm", .content = HAS_COMM},
    {.name = "pid", .sample_type = PERF_SAMPLE_TID, .content = HAS_THREADS},
    {.name = "tid", .sample_type = PERF_SAMPLE_TID, .content = HAS_THREADS},
    {.name = "cpu", NEEDS(PERF_SAMPLE_CPU, HAS_CPU, "-a, -C or perf's --sample-cpu")},
    {.name = "time", NEEDS(PERF_SAMPLE_TIME, HAS_TIME, "perf's -T")},
    {.name = "period"},
    {.name = "event"},
    {.name = "trace"},
    {.name = "addr", NEEDS(PERF_SAMPLE_ADDR, NO_TEXT, "perf's -d")},
    {.name = "data_src", NEEDS(PERF_SAMPLE_DATA_SRC, NO_TEXT, "perf's -d")},
    {.name = "weight", NEEDS(ANY_WEIGHT, NO_TEXT, "perf's -W")},
    {.name = "ins_lat", NEEDS(PERF_SAMPLE_WEIGHT_STRUCT, NO_TEXT, "perf's -W")},
    {.name = "ip", .sample_type = PERF_SAMPLE_IP},
    {.name = "sym"},
    {.name = "symoff"},
    {.name = "dso"},
    {.name = "srcline"},
    {.name = "brstack", NEEDS(PERF_SAMPLE_BRANCH_STACK, HAS_BRANCHES, "-b")},
    {.name = "brstacksym", NEEDS(PERF_SAMPLE_BRANCH_STACK, HAS_BRANCHES, "-b")},
    {.name = "dsoff", .content = NO_TEXT},
    {.name = "insn", .content = NO_TEXT},
    {.name = "insnlen", .content = NO_TEXT},
    {.name = "srccode"},
};

static const char *const kind_prefixes[KIND_COUNT] = {
    "hw:", "sw:", "trace:", NULL, "raw:", "break:"};

static struct error *find_field(const char *name, unsigned *field)
{
    SCOPED(buffer_deinit) struct buffer known = {0};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        *field = 1U << i;
        if (text_equals(name, fields[i].name))
            return NULL;
        buffer_printf(&known, "%s%s", i ? "," : "", fields[i].name);
    }
    return error_usage("the field '%s' is not supported; choose from %s", name,
                       buffer_string(&known));
}

struct error *field_choice_parse(struct field_choice *choice, const char *text)
{
    size_t first = 0;
    size_t end = KIND_COUNT;
    for (size_t kind = 0; kind < COUNT_OF(kind_prefixes) && end == KIND_COUNT; kind++)
        if (kind != KIND_OTHER && text_starts_with(text, kind_prefixes[kind])) {
            first = kind;
            end = kind + 1;
            text += strlen(kind_prefixes[kind]);
        }
    if (!*text && end == KIND_COUNT)
        return error_usage("name at least one field, as in -F comm,ip,sym");
    bool is_change = *text == '+' || *text == '-';
    unsigned added = 0;
    unsigned removed = 0;
    SCOPED_FREE char *list = xstrdup(text);
    for (char *rest = list, *name; (name = strsep(&rest, ","));) {
        unsigned field;
        if (!*name)
            continue;
        if (is_change != (*name == '+' || *name == '-'))
            return error_usage("either list the fields, or give each one a + or a -");
        TRY(find_field(name + is_change, &field));
        *(*name == '-' ? &removed : &added) |= field;
    }
    for (size_t kind = first; kind < end; kind++) {
        __typeof__(choice->kinds[0]) *chosen = &choice->kinds[kind];
        chosen->replaces_defaults |= !is_change;
        chosen->added = (is_change ? chosen->added & ~removed : 0) | added;
        chosen->removed = (chosen->removed & ~added) | removed;
    }
    return NULL;
}

unsigned field_choice_all(const struct field_choice *choice)
{
    unsigned all = 0;
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        all |= choice->kinds[kind].added;
        if (!choice->kinds[kind].replaces_defaults)
            all |= PLACE_FIELDS & ~choice->kinds[kind].removed;
    }
    return all;
}

static uint32_t kind_of(const struct event *event)
{
    if (!event->perf_sample_type)
        return event->unit == UNIT_NS ? PERF_TYPE_SOFTWARE : PERF_TYPE_HARDWARE;
    return event->perf_type < KIND_COUNT ? event->perf_type : KIND_OTHER;
}

static unsigned default_fields(const struct event *event)
{
    uint32_t kind = kind_of(event);
    if (kind == PERF_TYPE_TRACEPOINT)
        return START_FIELDS | FIELD_TRACE |
               (event->perf_sample_type & PERF_SAMPLE_CALLCHAIN ? PLACE_FIELDS : 0);
    return START_FIELDS | FIELD_PERIOD | PLACE_FIELDS | (kind == PERF_TYPE_RAW ? MEMORY_FIELDS : 0);
}

static unsigned available_fields(const struct catalog *catalog, const struct event *event)
{
    unsigned available = 0;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (event->perf_sample_type
                ? !fields[i].sample_type || event->perf_sample_type & fields[i].sample_type
                : !(fields[i].content & ~catalog->content))
            available |= 1U << i;
    return available;
}

static struct error *refuse_field(const struct catalog *catalog, const struct event *event,
                                  size_t index)
{
    struct error *error =
        error_new("-F %s needs what this input (%s) lacks", fields[index].name, catalog->format);
    if (!event->perf_sample_type)
        return error_remedy(error, "use the recording itself");
    return fields[index].remedy ? error_remedy(error, "record with %s", fields[index].remedy)
                                : error_remedy(error, "leave the field out");
}

struct error *field_choice_resolve(const struct field_choice *choice, const struct catalog *catalog,
                                   uint32_t event, bool bare_text, unsigned *result)
{
    const struct event *subject = &catalog->events.items[event];
    const __typeof__(choice->kinds[0]) *chosen = &choice->kinds[kind_of(subject)];
    unsigned available = available_fields(catalog, subject);
    unsigned missing = chosen->added & ~available;
    for (size_t other = 0; missing && other < catalog->events.count; other++)
        missing &= ~available_fields(catalog, &catalog->events.items[other]);
    if (missing)
        return refuse_field(catalog, subject, __builtin_ctz(missing));
    unsigned wanted = chosen->added | (chosen->replaces_defaults ? 0 : default_fields(subject));
    /* perf checks only the first event of each kind, and a dummy not at all. */
    const struct event *first = catalog->events.items;
    while (bare_text && kind_of(first) != kind_of(subject))
        first++;
    *result =
        wanted & ~chosen->removed & (available | (bare_text && first->is_hidden ? FIELD_CPU : 0));
    if (*result & FIELD_DSOFF)
        *result |= FIELD_DSO;
    /* Text keeps no offsets. */
    if (!subject->perf_sample_type)
        *result &= ~FIELD_SYMOFF;
    return NULL;
}
