/* The file in which a JIT compiler names its code: a line of START SIZE NAME for each function. */
#pragma once

#include <stdbool.h>

#include "model/jit_code.h"

/* A zeroed one has read nothing. */
struct perf_map {
    uint64_t bytes_read;
    uint64_t
        ending; /* a hash of the last of those, which shows whether the file was written anew */
};

/* Passes on the lines added since the last call; with `is_growing`, only whole ones. */
void perf_map_read(struct perf_map *map, int fd, bool is_growing, jit_code_sink *sink,
                   void *context);
