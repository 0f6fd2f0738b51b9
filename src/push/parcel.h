/* One whole request, so that every attempt sends the same bytes. */
#pragma once

#include "base/buffer.h"

struct parcel {
    struct buffer body;
    uint64_t samples;
    uint64_t time; /* of its interval: Unix time in ns */
};

static inline void parcel_deinit(struct parcel *parcel)
{
    buffer_deinit(&parcel->body);
}
