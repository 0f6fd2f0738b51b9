/*
 * Keeps the pages of a mapped file in place just ahead of its reader, and drops those behind. One
 * call maps what would take many faults. For a large file, a thread makes the calls.
 */
#pragma once

#include <semaphore.h>

#include "base/background.h"
#include "input/source.h"

/* Must not move while in use. A zeroed one does nothing. */
struct page_window {
    const struct source *source;
    uint64_t position, needed_from; /* the reader's */
    uint64_t mapped, released;
    struct background mover;
    sem_t moved;
};

void page_window_init(struct page_window *window, const struct source *source);
void page_window_deinit(struct page_window *window);
/* A page that was dropped while still needed would come back by a fault, and stay. */
void page_window_move(struct page_window *window, uint64_t position, uint64_t needed_from);
