/*
 * Records allocations beside any source of CPU samples. The agent's source carries them in its own
 * channel. Beside the kernel's, they come through a channel of their own, and are merged by time.
 */
#pragma once

#include "agent/memory/block_board.h"
#include "inject/preload.h"
#include "record/agent/agent_channel.h"
#include "record/capture.h"
#include "record/memory/ledger.h"
#include "sys/users.h"

/* Must not move. A zeroed one is closed. */
struct memory_capture {
    const struct record_options *options;
    struct ledger ledger;
    struct shared_memory board_memory;
    struct block_board *board; /* the targets can write all of it */
    struct agent_channel channel;
    struct preload preload;
    uint64_t next_look; /* at the processes in /proc */
    uint64_t next_arena_look;
    struct user user; /* the command's, where that is not ours */
    bool has_told_of_loss;
    bool has_heard; /* from any agent */
};

/* Before a source is made. Attaches, or sets the command's environment for any but the agent's. */
struct error *memory_capture_init(struct memory_capture *memory, struct record_options *options,
                                  struct pipeline *pipeline) MUST_CHECK;
void memory_capture_deinit(struct memory_capture *memory);
/* Once the source is made. Adds an event to it. */
void memory_capture_join(struct memory_capture *memory, struct capture_source *source,
                         const struct child *command);

/* In place of the source's own. */
struct error *memory_capture_poll(struct memory_capture *memory, struct capture_source *source,
                                  uint64_t timeout_ns) MUST_CHECK;
struct error *memory_capture_stop(struct memory_capture *memory, struct capture_source *source)
    MUST_CHECK;
/* Says what the segment lacks. */
void memory_capture_end_segment(struct memory_capture *memory);

/* For the agent's source: adds what the agent needs to the settings of its channel. */
void memory_capture_describe(const struct memory_capture *memory,
                             struct channel_settings *settings);
/* For the same: each slot, once its mappings and its Python code are in the pipeline. */
void memory_capture_read_slot(struct memory_capture *memory, const struct slot_header *slot,
                              struct record_origin origin);
