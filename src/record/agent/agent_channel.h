/* The recorder's end of the memory that it shares with the sampling agent. */
#pragma once

#include "agent/common/channel/channel.h"
#include "base/containers/vec.h"
#include "inject/shared_memory.h"
#include "record/options.h"

/* A zeroed one is closed. */
struct agent_channel {
    struct channel *shared;            /* the targets can write all of it */
    struct channel_settings settings;  /* so this copy is the one to trust */
    struct channel_overflow *overflow; /* NULL if there was no room for it */
    struct shared_memory memory;       /* which holds both */
    u64_vec copy;
    VEC(struct ready_slot) ready;
};

/* Those that are about stacks, and not about clocks. */
struct channel_settings agent_channel_settings(const struct record_options *options);
struct error *agent_channel_open(struct agent_channel *channel,
                                 const struct channel_settings *settings) MUST_CHECK;
/* Also makes the agents stop. */
void agent_channel_deinit(struct agent_channel *channel);

/* `slot` is a private copy, and its `size` bytes of messages follow it. */
typedef void slot_reader(void *context, const struct slot_header *slot);

/* Passes on the slots that were sent before a time, in that order. */
void agent_channel_drain(struct agent_channel *channel, uint64_t until, slot_reader *read,
                         void *context);
/* Frees the slots that a process was writing when it ended. */
void agent_channel_release(struct agent_channel *channel, int32_t pid);
/* Lets the agent in one program know where its interpreter is. */
void agent_channel_hint(struct agent_channel *channel, uint64_t image,
                        const struct python_target *python, struct go_target go);
