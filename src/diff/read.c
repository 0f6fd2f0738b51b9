/* Reads the inputs of diff, and picks one event from each. */
#include "base/alloc.h"
#include "base/background.h"
#include "base/held_notes.h"
#include "diff/inputs.h"
#include "input/call_times/call_times.h"

/* The first event from `start` on that agrees with `name`; one with samples is preferred. */
static uint32_t find_like(const struct profile *profile, const char *name, uint32_t start)
{
    uint32_t found = NO_ID;
    for (uint32_t event = start; event < profile->totals.count; event++) {
        if (!events_agree(catalog_event_name(&profile->catalog, event), name))
            continue;
        if (event_was_sampled(profile, event))
            return event;
        found = MIN(found, event);
    }
    return found;
}

static struct error *choose_event(const struct run_set *set, const struct profile *profile,
                                  const struct diff_inputs *inputs, uint32_t *event)
{
    const char *wanted = inputs->event;
    if (!wanted && set->runs.count) {
        *event = find_like(profile, catalog_text(&set->code, set->runs.items[0].event), 0);
        if (*event != NO_ID)
            return NULL;
    }
    TRY(profile_find_event(profile, wanted, event));
    for (uint32_t other = 0; !wanted && !set->runs.count && other < profile->totals.count;
         other++) {
        const char *chosen = catalog_event_name(&profile->catalog, *event);
        const char *name = catalog_event_name(&profile->catalog, other);
        bool is_compared = inputs->awaits && other == catalog_await_event(&profile->catalog);
        if (event_was_sampled(profile, other) && !events_agree(name, chosen) && !is_compared) {
            observer_note(inputs->reading.input.observer,
                          "comparing the event %s; choose another, such as %s, with -e", chosen,
                          name);
            break;
        }
    }
    return NULL;
}

static struct error *load(struct profile *profile, struct diff_inputs *inputs,
                          struct source *source)
{
    profile->wants =
        WANT_STACKS | WANT_NO_ADDRESSES | (inputs->by == BY_FILE ? WANT_SOURCE_LINES : 0);
    if (inputs->by == BY_PACKAGE)
        profile->wants |= WANT_OWN_SOURCES;
    profile->keep_hybrid_parts = names_hybrid_part(inputs->event);
    TRY(reading_load_source(&inputs->reading, source, profile));
    if (inputs->by == BY_CALLER)
        return error_context(need_content(&profile->catalog, HAS_STACKS, "--by caller"), "%s",
                             source->name);
    return NULL;
}

static void add_event(struct run_set *set, struct diff_inputs *inputs, enum side side,
                      const char *name, struct profile *profile, uint32_t event)
{
    SCOPED(selection_deinit)
    struct selection selection =
        selection_of(profile, &inputs->reading.filter, inputs->reading.frames);
    if (inputs->by == BY_PACKAGE)
        selection_charge_packages(&selection);
    if (event != NO_ID &&
        profile->catalog.lost_samples > profile->totals.items[event].samples / 1000)
        observer_note(
            inputs->reading.input.observer,
            "%s lost %llu samples, so its costs are too low; record it again with a larger -m",
            name, (unsigned long long)profile->catalog.lost_samples);
    run_set_add(set, side, name, &selection, event);
}

/* One input on its way to being a run. Loading it touches nothing that another one does. */
struct loading {
    struct diff_inputs inputs;
    enum side side;
    const char *name;
    const struct buffer *content; /* NULL for a file */
    struct source source;
    struct profile profile;
    bool is_cpudist;
    struct error *error;
};

static void loading_deinit(struct loading *loading)
{
    source_deinit(&loading->source);
    profile_deinit(&loading->profile);
    error_destroy(loading->error);
}

static void *load_input(void *context)
{
    struct loading *loading = context;
    const struct buffer *content = loading->content;
    loading->error =
        content ? source_over(&loading->source, loading->name, content->data, content->size)
                : source_open(&loading->source, loading->name);
    if (!loading->error)
        loading->error = call_times_detect(&loading->source, &loading->is_cpudist);
    if (!loading->error && !loading->is_cpudist)
        loading->error = load(&loading->profile, &loading->inputs, &loading->source);
    return NULL;
}

static struct error *add_cpudist(struct run_set *set, struct loading *loading)
{
    const struct reading_settings *reading = &loading->inputs.reading;
    if (loading->inputs.event || filter_has_lists(&reading->filter) || reading->times ||
        reading->cpus || reading->focus)
        return error_usage("%s is a cpudist result, which is compared whole; leave out -e and the "
                           "filters",
                           loading->source.name);
    return run_set_add_cpudist(set, loading->side, &loading->source);
}

/* All chains end in the same few functions of asyncio's, so each is cut at its last own one. */
static void add_awaits(struct loading *loading)
{
    struct profile *profile = &loading->profile;
    uint32_t event = catalog_await_event(&profile->catalog);
    SCOPED(selection_deinit)
    struct selection own = selection_of(profile, &loading->inputs.reading.filter, FRAMES_OWN);
    struct packages *packages = frame_view_packages(&own.view);
    vec_for_each (entry, &profile->entries) {
        struct stack stack = stack_at(&profile->catalog.stacks, entry->key.stack);
        for (size_t at = 0; entry->key.event == event && at < stack.depth; at++) {
            if (package_of_frame(packages, stack.frames[at]).kind != CODE_OWN)
                continue;
            SCOPED(vec_deinit) u32_vec kept = {0};
            vec_append(&kept, stack.frames + at, stack.depth - at);
            entry->key.leaf = *kept.items;
            entry->key.stack = stack_intern(&profile->catalog.stacks, kept.items, kept.count);
            break;
        }
    }
    run_set_add(loading->inputs.awaits, loading->side, loading->source.name, &own, event);
}

static struct error *add_loaded(struct run_set *set, struct loading *loading)
{
    const char *name = loading->source.name;
    struct error *failure = loading->error;
    loading->error = NULL;
    TRY(failure);
    if (loading->is_cpudist)
        return add_cpudist(set, loading);
    uint32_t event;
    TRY(error_context(choose_event(set, &loading->profile, &loading->inputs, &event), "%s", name));
    add_event(set, &loading->inputs, loading->side, name, &loading->profile, event);
    if (loading->inputs.awaits && catalog_await_event(&loading->profile.catalog) != NO_ID)
        add_awaits(loading);
    return NULL;
}

struct error *diff_read(struct run_set *set, struct diff_inputs *inputs, enum side side,
                        const char *name, const struct buffer *content)
{
    SCOPED(loading_deinit)
    struct loading loading = {.inputs = *inputs, .side = side, .name = name, .content = content};
    load_input(&loading);
    return add_loaded(set, &loading);
}

static struct error *read_both(struct run_set *set, struct diff_inputs *inputs,
                               const char *old_path, const char *new_path)
{
    SCOPED(loading_deinit)
    struct loading old = {.inputs = *inputs, .side = SIDE_OLD, .name = old_path};
    SCOPED(loading_deinit)
    struct loading new = {.inputs = *inputs, .side = SIDE_NEW, .name = new_path};
    SCOPED(held_notes_deinit) struct held_notes notes = {0};
    struct observer later = held_notes_observer(&notes);
    struct background background = {0};
    new.inputs.reading.input.observer = &later;
    if (!background_start(&background, load_input, &new))
        load_input(&new);
    load_input(&old);
    struct error *error = add_loaded(set, &old);
    background_wait(&background);
    TRY(error);
    new.inputs.reading.input.observer = inputs->reading.input.observer;
    held_notes_release(&notes, inputs->reading.input.observer);
    return add_loaded(set, &new);
}

struct error *diff_read_sides(struct run_set *set, struct diff_inputs *inputs,
                              const string_vec paths[SIDE_COUNT])
{
    size_t pairs = MIN(paths[SIDE_OLD].count, paths[SIDE_NEW].count);
    for (size_t at = 0; at < pairs; at++)
        TRY(read_both(set, inputs, paths[SIDE_OLD].items[at], paths[SIDE_NEW].items[at]));
    for (enum side side = 0; side < SIDE_COUNT; side++)
        for (size_t at = pairs; at < paths[side].count; at++)
            TRY(diff_read(set, inputs, side, paths[side].items[at], NULL));
    return NULL;
}

struct error *diff_read_pair(struct run_set *set, struct diff_inputs *inputs, const char *path)
{
    SCOPED(source_deinit) struct source source = {0};
    SCOPED(profile_deinit) struct profile profile = {0};
    TRY(source_open(&source, path));
    uint32_t old = NO_ID;
    bool is_call_times;
    TRY(call_times_detect(&source, &is_call_times));
    if (!is_call_times) {
        TRY(load(&profile, inputs, &source));
        TRY(choose_event(set, &profile, inputs, &old));
    }
    const struct event *events = profile.catalog.events.items;
    uint32_t new = old == NO_ID
                       ? NO_ID
                       : find_like(&profile, catalog_event_name(&profile.catalog, old), old + 1);
    if (new == NO_ID || events[new].report == events[old].report)
        return error_usage("%s holds only one profile of its event; give OLD and NEW", source.name);
    add_event(set, inputs, SIDE_OLD, source.name, &profile, old);
    add_event(set, inputs, SIDE_NEW, source.name, &profile, new);
    return NULL;
}
