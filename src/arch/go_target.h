/* Where Go's runtime keeps a thread's goroutine. Zeroed for a process without Go. */
#pragma once

#include <stdint.h>

struct go_target {
    uint64_t offset_address; /* of a word to add to `offset`, in a library; else 0 */
    int32_t offset;          /* from the thread pointer to the running `g` */
    uint32_t curg_offset;    /* in the runtime's `m` */
};
