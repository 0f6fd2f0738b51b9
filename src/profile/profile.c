#include "profile/profile.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/containers/map.h"
#include "base/text.h"
#include "model/hybrid.h"
#include "profile/window.h"

/* A damaged period must not make entries without end. */
#define LONGEST_SHARED_WAIT_NS (60 * NS_PER_SECOND)

void profile_deinit(struct profile *profile)
{
    catalog_deinit(&profile->catalog);
    vec_deinit(&profile->entries);
    vec_deinit(&profile->totals);
    vec_deinit(&profile->unfocused_totals);
    vec_deinit(&profile->timeline);
    vec_deinit(&profile->wall.gil_holds);
    hash_index_deinit(&profile->index);
    vec_deinit(&profile->last_entry_of_stack);
}

/* Field by field: memcmp's wide loads would stall on the narrow stores that just made the key. */
static inline bool has_key(const struct profile *profile, uint32_t entry,
                           const struct profile_key *key)
{
    const struct profile_key *own = &profile->entries.items[entry].key;
    return own->stack == key->stack && own->tid == key->tid && own->event == key->event &&
           own->leaf == key->leaf && own->comm == key->comm && own->cpu == key->cpu &&
           own->pid == key->pid && own->trace == key->trace;
}

static uint32_t intern_entry(struct profile *profile, const struct profile_key *key)
{
    uint64_t hash = hash_bytes(key, sizeof *key);
    uint32_t at = hash_index_find(&profile->index, hash, id, has_key(profile, id, key));
    if (at == NO_ID) {
        at = profile->entries.count;
        hash_index_add(&profile->index, hash, at);
        vec_push(&profile->entries, (struct profile_entry){.key = *key});
    }
    vec_extend_to(&profile->last_entry_of_stack, (size_t)key->stack + 1);
    return profile->last_entry_of_stack.items[key->stack] = at;
}

/* A stack mostly comes from the thread that it came from last, which saves the hashing. */
static inline uint32_t add_entry(struct profile *profile, const struct profile_entry *added)
{
    const struct profile_key *key = &added->key;
    const u32_vec *guesses = &profile->last_entry_of_stack;
    uint32_t at = key->stack < guesses->count ? guesses->items[key->stack] : NO_ID;
    if (at >= profile->entries.count || !has_key(profile, at, key))
        at = intern_entry(profile, key);
    struct profile_entry *entry = &profile->entries.items[at];
    entry->period += added->period;
    entry->samples += added->samples;
    entry->inherited += added->inherited;
    entry->waited += added->waited;
    return at;
}

uint32_t profile_add_entry(struct profile *profile, const struct profile_entry *entry)
{
    return add_entry(profile, entry);
}

static void add_whole_sample(struct profile *profile, const struct sample *sample)
{
    if (profile->watch)
        profile->watch(profile->watch_context, sample);
    if (!profile->entries.count || sample->time < profile->first_time)
        profile->first_time = sample->time;
    bool is_wait = sample_is_wait(&profile->catalog, sample);
    uint64_t start = sample->time - (is_wait ? MIN(sample->period, sample->time) : 0);
    if (!profile->entries.count || start < profile->start_time)
        profile->start_time = start;
    profile->last_time = MAX(profile->last_time, sample->time);
    struct profile_key key = {.event = sample->event,
                              .comm = sample->comm,
                              .pid = sample->pid,
                              .tid = sample->tid,
                              .cpu = profile->keep_cpu ? sample->cpu : NO_CPU,
                              .leaf = sample->leaf,
                              .stack = sample->stack,
                              .trace = sample->trace};
    uint32_t at = add_entry(profile, &(struct profile_entry){.key = key,
                                                             .period = sample->period,
                                                             .samples = sample->count,
                                                             .inherited = sample->inherited});
    if (profile->keep_timeline)
        vec_push(&profile->timeline, (struct timeline_point){.time = sample->time,
                                                             .period = sample->period,
                                                             .entry = at,
                                                             .samples = sample->count,
                                                             .holds_gil = sample->holds_gil,
                                                             .is_wait = is_wait});
}

/* A wait is shared among the stretches that it lasted for, and counts as a sample in its last. */
static void add_by_time(struct profile *profile, const struct sample *sample)
{
    uint64_t quantum = profile->time_quantum;
    struct sample part = *sample;
    bool is_shared = sample_is_wait(&profile->catalog, sample) && quantum >= NS_PER_MS &&
                     sample->period <= MIN(sample->time, LONGEST_SHARED_WAIT_NS);
    uint64_t left = sample->period;
    do {
        uint64_t start = (part.time - is_shared) / quantum * quantum;
        char text[32];
        snprintf(text, sizeof text, "%" PRIu64 ".%09" PRIu64, (uint64_t)(start / NS_PER_SECOND),
                 (uint64_t)(start % NS_PER_SECOND));
        part.trace = string_intern(&profile->catalog.strings, text);
        part.period = is_shared ? MIN(left, part.time - start) : left;
        add_whole_sample(profile, &part);
        left -= part.period;
        part.time = start;
        part.count = 0;
    } while (left);
}

static inline void add_sample(struct profile *profile, const struct sample *sample)
{
    if (UNLIKELY(profile->time_quantum))
        add_by_time(profile, sample);
    else
        add_whole_sample(profile, sample);
}

/* The wait counts as one sample, however many of the window's spans it reaches into. */
static void add_wait_in_window(struct profile *profile, const struct sample *wait)
{
    uint64_t count = wait->count;
    vec_for_each (span, &profile->window->times) {
        struct sample part = *wait;
        if (!window_cut_wait(profile->window, span, &part))
            continue;
        part.count = count;
        count = 0;
        add_sample(profile, &part);
    }
}

void profile_add(struct profile *profile, const struct sample *sample)
{
    const struct window *window = profile->window;
    if (window && window_cuts(window, &profile->catalog, sample))
        add_wait_in_window(profile, sample);
    else if (!window || window_admits(window, sample))
        add_sample(profile, sample);
}

void profile_rewrite(struct profile *profile,
                     bool (*keeps)(void *context, struct profile_entry *entry), void *context)
{
    SCOPED(vec_deinit) __typeof__(profile->entries) old = profile->entries;
    SCOPED(vec_deinit) u32_vec new_ids = {0};
    profile->entries = (__typeof__(profile->entries)){0};
    hash_index_deinit(&profile->index);
    vec_for_each (entry, &old) {
        bool is_kept = keeps(context, entry);
        vec_push(&new_ids, is_kept ? profile_add_entry(profile, entry) : NO_ID);
    }
    size_t kept = 0;
    vec_for_each (point, &profile->timeline) {
        point->entry = new_ids.items[point->entry];
        if (point->entry != NO_ID)
            profile->timeline.items[kept++] = *point;
    }
    profile->timeline.count = kept;
}

static bool is_placeholder(const struct catalog *catalog, const struct profile_key *key)
{
    const char *comm = catalog_text(catalog, key->comm);
    uint64_t tid;
    return comm[0] == ':' && text_to_u64(comm + 1, &tid) && tid == (uint64_t)key->tid;
}

/* A thread that is sampled before its name is known goes by ":TID" until then. */
static void name_threads_backwards(struct profile *profile)
{
    SCOPED(map_deinit) struct map names = {0};
    vec_for_each (entry, &profile->entries) {
        struct map_entry *name;
        if (is_placeholder(&profile->catalog, &entry->key))
            map_insert(&names, entry->key.tid);
        else if ((name = map_find(&names, entry->key.tid)) && !name->value)
            name->value = entry->key.comm;
    }
    for (size_t i = 0; names.count && i < profile->entries.count; i++) {
        struct profile_key *key = &profile->entries.items[i].key;
        const struct map_entry *name = map_find(&names, key->tid);
        if (name && name->value && is_placeholder(&profile->catalog, key))
            key->comm = name->value;
    }
}

void profile_finish(struct profile *profile)
{
    name_threads_backwards(profile);
    profile->totals.count = 0;
    vec_extend_to(&profile->totals, profile->catalog.events.count);
    vec_for_each (entry, &profile->entries) {
        profile->totals.items[entry->key.event].period += entry->period;
        profile->totals.items[entry->key.event].samples += entry->samples;
    }
    for (size_t i = 0; i < profile->totals.count; i++) {
        const struct event *event = &profile->catalog.events.items[i];
        if (event->stated_period)
            profile->totals.items[i].period = event->stated_period;
        if (event->stated_samples)
            profile->totals.items[i].samples = event->stated_samples;
    }
}

struct loading {
    struct profile *profile;
    struct hybrid_sums hybrid;
};

static struct error *take_sample(void *context, const struct sample *sample)
{
    struct loading *loading = context;
    struct profile *profile = loading->profile;
    uint32_t event = hybrid_sum_of(&loading->hybrid, &profile->catalog, sample->event);
    if (LIKELY(event == sample->event) || profile->keep_hybrid_parts) {
        profile_add(profile, sample);
        return NULL;
    }
    struct sample part = *sample;
    part.event = event;
    profile_add(profile, &part);
    return NULL;
}

/* A stall counts whole if its middle is in the window. */
static void keep_stalls_in_window(struct profile *profile)
{
    size_t kept = 0;
    vec_for_each (stall, &profile->catalog.stalls) {
        struct sample middle = {.time = stall->times.start + stall->times.duration / 2,
                                .cpu = NO_CPU};
        if (!profile->window || window_admits(profile->window, &middle))
            profile->catalog.stalls.items[kept++] = *stall;
    }
    profile->catalog.stalls.count = kept;
}

static void mark_blocks_outside_window(struct profile *profile)
{
    struct heap *heap = &profile->catalog.heap;
    vec_for_each (block, &heap->blocks) {
        struct sample allocation = {.time = heap_block_time(heap, block), .cpu = NO_CPU};
        block->is_outside_window = profile->window && !window_admits(profile->window, &allocation);
    }
}

struct error *profile_load_source(struct profile *profile, struct source *source,
                                  const struct input_options *options)
{
    struct loading loading = {.profile = profile};
    struct sample_sink sink = {.wants = profile->wants, .sample = take_sample, .context = &loading};
    profile->had_window = profile->window;
    if (!profile->window && !profile->keep_timeline && !profile->time_quantum)
        sink.wants |= WANT_SUMS;
    struct error *error = input_read(&(struct reading){
        .source = source, .options = options, .catalog = &profile->catalog, .sink = &sink});
    if (!error && !profile->keep_hybrid_parts)
        hybrid_sums_finish(&loading.hybrid, &profile->catalog);
    hybrid_sums_deinit(&loading.hybrid);
    TRY(error);
    keep_stalls_in_window(profile);
    mark_blocks_outside_window(profile);
    profile_finish(profile);
    return NULL;
}

struct error *need_content(const struct catalog *catalog, enum content content, const char *view)
{
    static const struct {
        enum content content;
        const char *what, *remedy;
    } lacks[] = {
        {.content = HAS_TIME,
         .what = "the time of each sample",
         .remedy = "use a recording that has it"},
        {.content = HAS_THREADS,
         .what = "process and thread ids",
         .remedy = "use the recording itself"},
        {.content = HAS_CPU,
         .what = "the CPU of each sample",
         .remedy = "record with -a, -C or perf's --sample-cpu"},
        {.content = HAS_STACKS,
         .what = "call stacks",
         .remedy = "use a recording made by corecut, or by perf with -g"},
        {.content = HAS_ADDRESSES, .what = "addresses", .remedy = "use the recording itself"},
        {.content = HAS_BRANCHES, .what = "branch stacks", .remedy = "record with -b"},
        {.content = HAS_SAMPLE_COUNTS,
         .what = "sample counts",
         .remedy = "use the recording itself"},
        {.content = HAS_COMM, .what = "thread names", .remedy = "use the recording itself"},
        {.content = HAS_MODULES, .what = "library names", .remedy = "use the recording itself"},
    };
    /* An input without samples lacks nothing: every view of it is empty. */
    for (size_t i = 0; catalog->frames.count && i < COUNT_OF(lacks); i++)
        if (lacks[i].content & content & ~catalog->content)
            return error_new("%s needs %s, which this input (%s) lacks; %s", view, lacks[i].what,
                             catalog->format, lacks[i].remedy);
    return NULL;
}
