#include "record/stalls/stall_watch.h"

#include "base/clock.h"
#include "base/containers/hash.h"

enum { MOST_KEPT = 128 };
#define SHORTEST_STALL_NS (SHORTEST_STALL_MS * (NS_PER_SECOND / 1000))

void stall_watch_deinit(struct stall_watch *watch)
{
    vec_for_each (stack, &watch->kept)
        vec_deinit(&stack->frames);
    vec_deinit(&watch->kept);
}

void stall_watch_begin(struct stall_watch *watch, uint64_t step)
{
    *watch = (struct stall_watch){.step = step, .kept = watch->kept};
}

static void swap(struct kept_stack *left, struct kept_stack *right)
{
    struct kept_stack held = *left;
    *left = *right;
    *right = held;
}

/* Leaves one of the two in `into` with the weight of both, by a chance that follows its own. */
static void join(struct kept_stack *into, struct kept_stack *other, uint64_t seed)
{
    uint64_t weight = into->weight + other->weight;
    if (hash_pair(seed, weight) % weight >= into->weight)
        swap(into, other);
    into->weight = weight;
}

static void keep(struct stall_watch *watch, const struct stall_sample *sample)
{
    vec_extend_to(&watch->kept, watch->kept_count + 1);
    struct kept_stack *kept = watch->kept.items;
    struct kept_stack *added = &kept[watch->kept_count];
    added->weight = sample->period;
    added->frames.count = 0;
    vec_append(&added->frames, sample->frames->items, sample->frames->count);
    if (watch->kept_count && added[-1].weight < watch->least_weight)
        join(added - 1, added, sample->time);
    else
        watch->kept_count++;
    if (watch->kept_count < MOST_KEPT)
        return;
    watch->kept_count /= 2;
    watch->least_weight = (watch->computed + watch->blocked) / watch->kept_count;
    for (size_t at = 0; at < watch->kept_count; at++) {
        join(&kept[2 * at], &kept[2 * at + 1], sample->time + at);
        swap(&kept[at], &kept[2 * at]);
    }
}

/* A tick stands for half a period on either side. The first proves nothing: any callback may get
 * it. */
void stall_watch_add(struct stall_watch *watch, const struct stall_sample *sample)
{
    bool is_tick = sample->state == STALL_COMPUTES;
    uint64_t edge = is_tick ? MIN(sample->period, SHORTEST_STALL_NS) / 2 : 0;
    uint64_t start = sample->time - MIN(sample->time, is_tick ? edge : sample->period);
    watch->first_seen = watch->end ? MIN(watch->first_seen, start + edge) : start + edge;
    watch->last_seen = MAX(watch->last_seen, sample->time);
    watch->start = watch->end ? MIN(watch->start, start) : start;
    watch->end = MAX(watch->end, sample->time + edge);
    if (sample->state == STALL_HAS_NO_CPU) {
        watch->without_cpu += sample->period;
        return;
    }
    if (!is_tick)
        watch->doubt += MIN(sample->slack, sample->period);
    else if (!watch->computed)
        watch->doubt += sample->period;
    *(is_tick ? &watch->computed : &watch->blocked) += sample->period;
    watch->for_gil += sample->state == STALL_WAITS_FOR_GIL ? sample->period : 0;
    if (sample->period)
        keep(watch, sample);
}

/* A kept stack, whose frames below `left` have yet to be compared. */
struct follower {
    const struct kept_stack *stack;
    size_t left;
    size_t next;  /* the frame that is compared now, */
    uint64_t key; /* and its function, or 0 at the end */
};

static uint64_t function_at(const struct address_space *space, const struct mixed_frame *frame)
{
    uint64_t place = frame->pc - frame->is_return_address;
    const struct mapping *mapping = address_space_find(space, place);
    struct binary_function function;
    if (mapping && binary_function_at(mapping->binary, mapping_offset(mapping, place), &function))
        return hash_pair(mapping->binary->index, function.offset);
    return place;
}

/* Between Python frames the interpreter's own differ from one opcode to the next, so they are
 * skipped. */
static void look_ahead(struct follower *follower, const struct address_space *space)
{
    const struct mixed_frame *frames = follower->stack->frames.items;
    size_t python = follower->left;
    while (python && frames[python - 1].kind != MIXED_PYTHON)
        python--;
    follower->next = (python ?: follower->left) - 1;
    if (python)
        follower->key = hash_pair(UINT64_MAX, frames[follower->next].place.function);
    else if (follower->left && frames[follower->next].kind == MIXED_NATIVE)
        follower->key = function_at(space, &frames[follower->next]);
    else
        follower->key = 0;
}

/* The only key that can have more than half of the weight, by Boyer and Moore's vote. */
static uint64_t leading_key(const struct follower *followers, size_t count)
{
    uint64_t key = 0, lead = 0;
    for (size_t at = 0; at < count; at++) {
        uint64_t weight = followers[at].stack->weight;
        if (followers[at].key == key) {
            lead += weight;
        } else if (weight <= lead) {
            lead -= weight;
        } else {
            key = followers[at].key;
            lead = weight - lead;
        }
    }
    return key;
}

/* Goes down from the root for as long as one call has most of the time. */
static mixed_frame_vec main_path(const struct stall_watch *watch, const struct address_space *space)
{
    struct follower followers[MOST_KEPT];
    size_t count = watch->kept_count;
    for (size_t at = 0; at < count; at++)
        followers[at] = (struct follower){.stack = &watch->kept.items[at],
                                          .left = watch->kept.items[at].frames.count};
    for (mixed_frame_vec path = {0};;) {
        for (size_t at = 0; at < count; at++)
            look_ahead(&followers[at], space);
        uint64_t key = leading_key(followers, count);
        uint64_t weight = 0;
        size_t kept = 0;
        for (size_t at = 0; key && at < count; at++) {
            if (followers[at].key != key)
                continue;
            weight += followers[at].stack->weight;
            followers[kept] = followers[at];
            followers[kept++].left = followers[at].next;
        }
        if (2 * weight <= watch->computed + watch->blocked)
            return path;
        count = kept;
        /* The stack in the middle of that time gives the lines. */
        const struct follower *middle = followers;
        for (uint64_t sum = 0; 2 * (sum += middle->stack->weight) < weight;)
            middle++;
        path = (mixed_frame_vec){.items = middle->stack->frames.items + middle->left,
                                 .count = middle->stack->frames.count - middle->left};
    }
}

bool stall_watch_judge(struct stall_watch *watch, const struct address_space *space,
                       struct stall_times *times, mixed_frame_vec *frames)
{
    uint64_t duration = watch->end - watch->start;
    uint64_t busy = watch->computed + watch->blocked;
    /* Two ticks can be closer together than their weights say. */
    if (MIN(busy - watch->doubt, watch->last_seen - watch->first_seen) < SHORTEST_STALL_NS)
        return false;
    uint64_t blocked = MIN(watch->blocked, duration);
    uint64_t waited = MIN(blocked + watch->without_cpu, duration);
    *times = (struct stall_times){.start = watch->start,
                                  .duration = duration,
                                  .computed = MIN(watch->computed, duration - waited),
                                  .blocked = blocked,
                                  .for_gil = MIN(watch->for_gil, blocked)};
    *frames = main_path(watch, space);
    return frames->count;
}
