/* Parcels on disk, oldest first, across restarts. One thread may add while another takes. */
#pragma once

#include "base/alloc.h"
#include "base/error.h"
#include "base/observer.h"
#include "push/parcel.h"

struct queue_options {
    const char *folder;      /* NULL for one in the user's state folder */
    const char *destination; /* tells the default folders apart */
    uint64_t capacity;       /* in bytes */
};

struct queue_state {
    const char *folder;
    unsigned slot; /* above 1 if other pushes to the destination were running already */
    uint64_t waiting, inherited, dropped; /* samples */
};

struct queue;

struct error *queue_create(const struct queue_options *options, const struct observer *observer,
                           struct queue **created) MUST_CHECK;
/* Accepts NULL. */
void queue_destroy(struct queue *queue);
DEFINE_SCOPED(queue)

/* Drops the oldest to make room, and tells the observer of whatever is dropped. */
void queue_add(struct queue *queue, const struct parcel *parcel);
/* No more will be added. */
void queue_close(struct queue *queue);

/* Waits for the oldest parcel, and holds it. False once the queue is closed and empty. */
bool queue_hold(struct queue *queue, struct parcel *parcel);
void queue_release(struct queue *queue, bool is_done);

struct queue_state queue_state_of(struct queue *queue);
