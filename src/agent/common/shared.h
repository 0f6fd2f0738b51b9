/* An agent's side of the memory that it shares with corecut. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "arch/agent.h"
#include "inject/shared_header.h"

/* Puts zeroes in its place, which read as closed. Other threads may still be using it. */
static inline void shared_vacate(void *place, size_t size)
{
    if (place)
        KERNEL(SYS_mmap, place, size, PROT_READ | PROT_WRITE,
               MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

/*
 * Attaches the first segment, which has at least `size` bytes, at `place` or anywhere for NULL.
 * On failure returns NULL and sets errno, to EIDRM if corecut has gone.
 */
static inline void *shared_attach(const char *address, void *place, size_t size)
{
    char *rest;
    struct shared_header *header = shmat((int)strtol(address, &rest, 10), place, 0);
    if (header == MAP_FAILED)
        return NULL;
    if (*rest != '-' || header->token != strtoull(rest + 1, NULL, 16) || !shared_is_open(header)) {
        shmdt(header);
        errno = EIDRM;
        return NULL;
    }
    /* A core dump would make every page of it resident. */
    madvise(header, size, MADV_DONTDUMP);
    return header;
}

/* The same, but a `place` that is not NULL has been vacated, and stays mapped whatever happens. */
static inline void *shared_attach_again(const char *address, void *place, size_t size)
{
    void *fresh = shared_attach(address, NULL, size);
    if (!fresh || !place)
        return fresh;
    void *moved = shmat((int)strtol(address, NULL, 10), place, SHM_REMAP);
    shmdt(fresh);
    madvise(place, size, MADV_DONTDUMP);
    return moved == place ? place : NULL;
}
