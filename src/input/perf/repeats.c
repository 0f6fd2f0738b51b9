#include "input/perf/repeats.h"

#include "base/alloc.h"
#include "base/huge_pages.h"

enum { FEWEST_SLOTS = 1 << 10, MOST_SLOTS = 1 << 20, CACHE_LINE = 64 };

/* Look-ups land anywhere in the table, so on small pages most of them would miss the TLB. */
static void allocate(struct repeats *repeats, size_t count)
{
    size_t size = count * sizeof *repeats->slots;
    size_t alignment = size < HUGE_PAGE_SIZE ? CACHE_LINE : HUGE_PAGE_SIZE;
    char *memory = repeats->memory = xmalloc(size + alignment);
    repeats->slots = (struct repeat_slot *)(memory + -(uintptr_t)memory % alignment);
    prefer_huge_pages(repeats->slots, size);
    memset(repeats->slots, 0, size);
    repeats->mask = count - 1;
}

void repeats_init(struct repeats *repeats)
{
    allocate(repeats, FEWEST_SLOTS);
}

void repeats_deinit(struct repeats *repeats)
{
    free(repeats->memory);
    vec_deinit(&repeats->all);
    vec_deinit(&repeats->last_plus_one);
}

static struct repeat_slot *free_slot(const struct repeats *repeats, uint64_t at)
{
    while (repeats->slots[at & repeats->mask].repeat_plus_one)
        at++;
    return &repeats->slots[at & repeats->mask];
}

static void grow(struct repeats *repeats)
{
    struct repeats old = *repeats;
    allocate(repeats, 2 * (old.mask + 1));
    for (const struct repeat_slot *from = old.slots; from <= old.slots + old.mask; from++)
        if (from->repeat_plus_one)
            *free_slot(repeats, from->first) = *from;
    free(old.memory);
}

struct error *repeats_clear(struct repeats *repeats)
{
    TRY(repeats_flush(repeats));
    memset(repeats->slots, 0, (repeats->mask + 1) * sizeof *repeats->slots);
    repeats->used = repeats->all.count = repeats->last_plus_one.count = 0;
    return NULL;
}

static struct error *make_room(struct repeats *repeats)
{
    if (repeats->mask + 1 >= MOST_SLOTS)
        return repeats_clear(repeats);
    grow(repeats);
    return NULL;
}

static bool can_take(const struct repeat *repeat, const struct sample *sample)
{
    return repeat->tid == sample->tid && repeat->cpu == sample->cpu &&
           repeat->event == sample->event && repeat->leaf == sample->leaf &&
           repeat->pid == sample->pid && repeat->comm == sample->comm;
}

struct error *repeats_add(struct repeats *repeats, struct fingerprint print,
                          const struct sample *sample, bool is_from_chain, bool may_share)
{
    if (repeats->used > repeats->mask / 2)
        TRY(make_room(repeats));
    uint32_t own = 0;
    uint32_t *number = &own;
    if (may_share) {
        vec_extend_to(&repeats->last_plus_one, (size_t)sample->stack + 1);
        number = &repeats->last_plus_one.items[sample->stack];
    }
    if (!*number || !can_take(&repeats->all.items[*number - 1], sample)) {
        vec_push(&repeats->all, (struct repeat){.is_from_chain = is_from_chain,
                                                .leaf = sample->leaf,
                                                .stack = sample->stack,
                                                .event = sample->event,
                                                .pid = sample->pid,
                                                .tid = sample->tid,
                                                .cpu = sample->cpu,
                                                .comm = sample->comm});
        *number = repeats->all.count;
    }
    *free_slot(repeats, print.first) = (struct repeat_slot){
        .first = print.first, .second = print.second >> 32, .repeat_plus_one = *number};
    repeats->used++;
    return NULL;
}

struct error *repeats_flush(struct repeats *repeats)
{
    vec_for_each (repeat, &repeats->all) {
        if (!repeat->count)
            continue;
        struct sample sum = {.event = repeat->event,
                             .pid = repeat->pid,
                             .tid = repeat->tid,
                             .cpu = repeat->cpu,
                             .comm = repeat->comm,
                             .leaf = repeat->leaf,
                             .stack = repeat->stack,
                             .time = repeat->time,
                             .period = repeat->period,
                             .count = repeat->count};
        repeat->period = repeat->count = 0;
        TRY(repeats->sink->sample(repeats->sink->context, &sum));
    }
    return NULL;
}
