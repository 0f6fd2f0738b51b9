/* Copies the calling thread's Python frames and C stack, as the BPF program does in the kernel. */
#pragma once

#include <ucontext.h>

#include "agent/common/threads.h"

/* Of the memory that the walker needs, which starts zeroed and serves one thread at a time. */
extern const size_t stacks_workspace_size;

/* What the workspace knows of its thread. Replace it before another thread uses the workspace. */
struct python_thread *stacks_python_thread(void *workspace);
/*
 * Adds a message of the prefix and a sample. The caller may fill in more of the sample until the
 * slot is sent. NULL if the channel is full.
 */
struct sample_message *stacks_write(struct agent_thread *thread, void *memory,
                                    const ucontext_t *context, enum message_kind kind,
                                    const void *prefix, size_t prefix_size);
