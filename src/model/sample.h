/* The stream that every reader yields. What a sink is handed lasts only for that call. */
#pragma once

#include "base/error.h"
#include "model/catalog.h"
#include "model/detail.h"

#define NO_PID (-1)
#define NO_CPU (-1)

/* On 64-bit machines the kernel has the upper half. */
static inline bool is_kernel_address(uint64_t address)
{
    return address >> 63;
}

struct branch {
    uint64_t from, to;             /* as recorded */
    frame_id from_frame, to_frame; /* set for WANT_BRANCH_FRAMES */
    uint16_t cycles;               /* since the branch before; 0 if not measured */
    uint8_t type;                  /* perf's PERF_BR_* */
    bool mispredicted, predicted, in_transaction, aborted;
};

struct sample {
    uint32_t event;
    int32_t pid, tid, cpu;
    string_id comm;
    /*
     * `stack` is never empty: without a call chain it holds the leaf. Python frames stand just
     * leafward of the native frame that evaluates them. `leaf` takes the Self time, and is never
     * an inlined frame.
     */
    frame_id leaf;
    stack_id stack;
    uint64_t time;      /* ns */
    uint64_t period;    /* in the event's unit */
    uint64_t count;     /* the samples that this one stands for: 1, unless it is a sum */
    uint64_t inherited; /* for HAS_CHILDREN, the row's Children less its Self */
    uint64_t ip, data_address;
    const struct branch *branches; /* newest first; set for WANT_BRANCHES */
    uint32_t branch_count;
    bool holds_gil;                     /* known only beside off-CPU time, and not for WANT_SUMS */
    string_id trace;                    /* a tracepoint's fields as text; set for WANT_TRACE_TEXT */
    const struct sample_detail *detail; /* set for WANT_DETAIL, if the input is a perf.data */
};

/* A wait lasted for its whole period, up to its time. Any other sample is of one moment. */
static inline bool sample_is_wait(const struct catalog *catalog, const struct sample *sample)
{
    return catalog->events.items[sample->event].is_off_cpu && sample->period;
}

struct mapping_record {
    int32_t pid, tid; /* pid is NO_PID for the kernel */
    uint64_t time, start, length, file_offset;
    const char *path;
    const char *build_id; /* in hex; "" if unknown */
    bool executable;
    const struct mapping_detail *detail; /* NULL unless the input is a perf.data */
};

struct task_record {
    enum { TASK_FORK, TASK_EXEC, TASK_RENAME, TASK_EXIT } kind;
    int32_t pid, tid, parent_pid, parent_tid;
    uint64_t time;
    string_id comm;
    const struct occasion *occasion; /* NULL unless the input is a perf.data */
};

/* Work that a reader can skip unless the sink asks for it. */
enum wants {
    WANT_STACKS = 1 << 0, /* without it, a reader may give only the leaf */
    WANT_INLINES = 1 << 1,
    WANT_SOURCE_LINES = 1 << 2, /* for native frames; Python frames always have theirs */
    WANT_BRANCHES = 1 << 3,
    WANT_BRANCH_FRAMES = 1 << 4,
    WANT_NO_NAMES = 1 << 5, /* raw addresses will do: `leaf` and `stack` mean nothing */
    WANT_TRACE_TEXT = 1 << 6,
    WANT_DETAIL = 1 << 7,
    /* Repeats of a sample may come later as one, with the last one's time and no addresses. */
    WANT_SUMS = 1 << 8,
    /* Source lines of binaries that are not installed. Their files tell which code is own. */
    WANT_OWN_SOURCES = 1 << 9,
    WANT_ONLY_OWN_INLINES = 1 << 10, /* with WANT_INLINES: installed binaries may go without */
    /* Native frames may lack their addresses, so that all those of one function and line are one.
     */
    WANT_NO_ADDRESSES = 1 << 11,
};

/* Records come in order of time. Any function may be NULL. An error ends the reading. */
struct sample_sink {
    unsigned wants;
    struct error *(*sample)(void *context, const struct sample *sample);
    struct error *(*mapping)(void *context, const struct mapping_record *mapping);
    struct error *(*task)(void *context, const struct task_record *task);
    void *context;
    struct error *(*notice)(void *context, const struct notice *notice);
    /* A hint that samples with these leaves and stacks come next, for prefetching their data. */
    void (*expect)(void *context, const frame_id *leaves, const stack_id *stacks, size_t count);
    /*
     * A sink that sets this lets the reader empty the catalog's stacks between samples, which
     * bounds their memory. It is called each time, and must drop all that it knows of them.
     */
    void (*forget_stacks)(void *context);
};
