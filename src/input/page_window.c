#include "input/page_window.h"

#include <sys/mman.h>

#define STEP (UINT64_C(1) << 19)
#define AHEAD (2 * STEP)
#define WORTH_A_THREAD (32 * STEP)
#define FINISHED UINT64_MAX

/* Kernels before 5.14 refuse it, which costs only time. */
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

static void follow(struct page_window *window, uint64_t position)
{
    char *data = (char *)window->source->data;
    uint64_t size = window->source->size;
    window->mapped = MAX(window->mapped, position - position % STEP);
    for (; window->mapped < MIN(position + AHEAD, size); window->mapped += STEP)
        madvise(data + window->mapped, MIN(STEP, size - window->mapped), MADV_POPULATE_READ);
    uint64_t needed_from = __atomic_load_n(&window->needed_from, __ATOMIC_RELAXED);
    for (; window->released + STEP <= MIN(needed_from, size); window->released += STEP)
        madvise(data + window->released, STEP, MADV_DONTNEED);
}

static void *run_mover(void *context)
{
    struct page_window *window = context;
    for (uint64_t position;
         (position = __atomic_load_n(&window->position, __ATOMIC_RELAXED)) != FINISHED;
         sem_wait(&window->moved))
        follow(window, position);
    return NULL;
}

void page_window_init(struct page_window *window, const struct source *source)
{
    *window = (struct page_window){.source = source->mapped ? source : NULL};
    if (source->mapped && source->size >= WORTH_A_THREAD && sem_init(&window->moved, 0, 0) == 0)
        background_start(&window->mover, run_mover, window);
}

void page_window_deinit(struct page_window *window)
{
    if (!window->mover.is_running)
        return;
    page_window_move(window, FINISHED, 0);
    background_wait(&window->mover);
    sem_destroy(&window->moved);
}

void page_window_move(struct page_window *window, uint64_t position, uint64_t needed_from)
{
    if (!window->source || position / STEP == window->position / STEP)
        return;
    __atomic_store_n(&window->needed_from, needed_from, __ATOMIC_RELAXED);
    __atomic_store_n(&window->position, position, __ATOMIC_RELAXED);
    if (window->mover.is_running)
        sem_post(&window->moved);
    else
        follow(window, position);
}
