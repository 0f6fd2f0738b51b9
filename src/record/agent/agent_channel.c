#include "record/agent/agent_channel.h"

#include <sys/prctl.h>

/* Only what is in use is copied. OpenBLAS has frames of half a megabyte. */
#define STACK_SIZE (1U << 20)
/* Of a stack whose top is not known, such as a coroutine's, this much is copied each time. */
#define UNKNOWN_STACK_SIZE (64U << 10)

struct ready_slot {
    uint64_t sequence;
    uint32_t index;
};

struct channel_settings agent_channel_settings(const struct record_options *options)
{
    uint32_t asked_size = ROUND_UP(MIN(options->stack_size, STACK_SIZE), 8);
    return (struct channel_settings){.stack_size = options->no_stacks ? 0 : STACK_SIZE,
                                     .unknown_stack_size = MAX(asked_size, UNKNOWN_STACK_SIZE),
                                     .wants_cpu = options->sample_cpu,
                                     .recorder_has_seccomp = prctl(PR_GET_SECCOMP) > 0};
}

struct error *agent_channel_open(struct agent_channel *channel,
                                 const struct channel_settings *settings)
{
    *channel = (struct agent_channel){.settings = *settings};
    size_t sizes[SHARED_SEGMENTS] = {sizeof *channel->shared, sizeof *channel->overflow};
    int failure = shared_memory_open(&channel->memory, sizes);
    sizes[1] = 0;
    if (failure)
        failure = shared_memory_open(&channel->memory, sizes);
    if (failure)
        return error_system(failure,
                            "cannot share %zu MB with the agent; allow shmget, and raise "
                            "kernel.shmmax and ulimit -v",
                            sizes[0] >> 20);
    channel->shared = channel->memory.segments[0];
    channel->overflow = channel->memory.segments[1];
    if (channel->overflow)
        channel->overflow->token = channel->shared->header.token;
    channel->shared->settings = *settings;
    channel->shared->next_phase = channel->shared->header.token;
    return NULL;
}

void agent_channel_deinit(struct agent_channel *channel)
{
    shared_memory_deinit(&channel->memory);
    vec_deinit(&channel->copy);
    vec_deinit(&channel->ready);
}

static uint32_t slot_count(const struct agent_channel *channel)
{
    return CHANNEL_SLOTS + (channel->overflow ? OVERFLOW_SLOTS : 0);
}

static const struct slot_header *copy_slot(struct agent_channel *channel, uint32_t index)
{
    const struct slot_header *slot = channel_slot(channel->shared, channel->overflow, index);
    struct slot_header header = *slot;
    atomic_signal_fence(memory_order_seq_cst);
    size_t slots_left = (index < CHANNEL_SLOTS ? CHANNEL_SLOTS : slot_count(channel)) - index;
    header.size = MIN(header.size, slots_left * SLOT_SIZE - sizeof header);
    vec_reserve(&channel->copy, (sizeof header + header.size) / sizeof(uint64_t) + 1);
    struct slot_header *copy = (struct slot_header *)channel->copy.items;
    *copy = header;
    copy->comm[SLOT_COMM_SIZE - 1] = '\0';
    memcpy(copy + 1, slot + 1, copy->size);
    return copy;
}

void agent_channel_drain(struct agent_channel *channel, uint64_t until, slot_reader *read,
                         void *context)
{
    struct channel *shared = channel->shared;
    uint64_t limit = shared->next_sequence;
    channel->ready.count = 0;
    for (uint32_t index = 0; index < slot_count(channel); index++) {
        if (shared->states[index] != SLOT_READY)
            continue;
        const struct slot_header *slot = channel_slot(shared, channel->overflow, index);
        uint64_t sequence = slot->sequence;
        /* A time that has yet to come is of another time namespace. */
        if (sequence < limit && (slot->time < until || slot->time > monotonic_ns()))
            vec_push(&channel->ready, (struct ready_slot){.sequence = sequence, .index = index});
    }
    vec_sort(&channel->ready, compare_u64);
    vec_for_each (ready, &channel->ready) {
        const struct slot_header *slot = copy_slot(channel, ready->index);
        for (uint32_t i = 0; i < slots_for(slot->size); i++)
            shared->states[ready->index + i] = SLOT_FREE;
        read(context, slot);
    }
}

void agent_channel_release(struct agent_channel *channel, int32_t pid)
{
    for (uint32_t index = 0; index < slot_count(channel); index++)
        if (channel->shared->states[index] == (uint32_t)pid)
            channel->shared->states[index] = SLOT_FREE;
}

void agent_channel_hint(struct agent_channel *channel, uint64_t image,
                        const struct python_target *python, struct go_target go)
{
    struct channel_hint *hint = &channel->shared->hints[image % CHANNEL_HINTS];
    if (python) {
        hint->image = 0;
        atomic_thread_fence(memory_order_release);
        hint->target = *python;
        hint->image = image;
    }
    if (go.curg_offset) {
        hint->go_image = 0;
        atomic_thread_fence(memory_order_release);
        hint->go = go;
        hint->go_image = image;
    }
}
