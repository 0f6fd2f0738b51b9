/* Stands in for pthread_create and thrd_create, so that an agent runs first in each new thread. */
#pragma once

#include "agent/common/channel/writer.h"
#include "agent/common/libc.h"
#include "agent/common/own_memory.h"

struct agent_thread {
    void *(*start)(void *argument);
    void *argument;
    uint64_t stack_size, stack_top;
    struct channel_writer writer;
    struct page_checks pages;
};

/* The agent defines these three. The first runs in the creator, and gives NULL to stay out. */
struct agent_thread *agent_thread_create(void);
void agent_thread_begin(struct agent_thread *base);
void agent_thread_destroy(struct agent_thread *base);

/* For the first thread of a program, which no wrapper has seen. */
static inline void thread_note_main_stack(struct agent_thread *thread)
{
    /* The kernel maps nothing else this close to the top of the main thread's stack. */
    enum { MAIN_STACK_GAP = 128 << 20 };
    thread->stack_top = libc_main_stack_top();
    thread->stack_size = MAIN_STACK_GAP;
}
