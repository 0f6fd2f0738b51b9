/*
 * Packs series into requests for push.v1.PusherService/Push, each within the server's limits. A
 * request holds one profile: the server would judge several one by one, and not say which it kept.
 */
#pragma once

#include "push/parcel.h"
#include "push/series.h"

struct packing {
    const struct series_table *table;
    const char *host;
    unsigned slot;
    uint64_t start_ns, end_ns; /* Unix time of the first interval's start, and the last one's end */
    uint64_t first_free_ns;    /* what pack_series returned for the table before, or 0 */
    /* Returns false to stop. */
    bool (*take_parcel)(void *context, const struct parcel *parcel);
    void *context;
};

/* Returns a time in a later millisecond than that of any profile so far. */
uint64_t pack_series(const struct packing *packing);
