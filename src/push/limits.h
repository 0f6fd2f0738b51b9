/* What a Pyroscope server accepts with its default settings. */
#pragma once

#include "base/clock.h"

enum {
    SERVER_MOST_SAMPLES = 16000,
    SERVER_MOST_DEPTH = 1000, /* beyond it, the server would drop the leaves and say nothing */
    SERVER_LONGEST_SYMBOL = 65535,
    SERVER_MOST_LABELS = 30,
    SERVER_LONGEST_LABEL_NAME = 1024,
    SERVER_LONGEST_LABEL_VALUE = 2048,
    SERVER_LONGEST_TENANT = 150,
    /*
     * Of a profile and its labels, uncompressed. It may have 4 MiB, but the rate limiter answers
     * 429 for ever to more than its burst.
     */
    SERVER_BURST_SIZE = 2 << 20,
};

#define SERVER_OLDEST_NS (3600 * NS_PER_SECOND)
