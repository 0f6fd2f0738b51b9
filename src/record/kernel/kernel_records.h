/*
 * Takes records from the kernel's rings and hands them to the pipeline in order of time.
 *
 * A pass notes the time first, then reads every ring, and hands over only what is no later than
 * that time. Whatever caused such a record, as a mapping causes the samples in it, was written
 * before the pass began, and so has been read too.
 */
#pragma once

#include "perfdata/file.h"
#include "record/kernel/dithered_timers.h"
#include "record/kernel/followed_threads.h"
#include "record/kernel/overload.h"
#include "record/kernel/wakings.h"

struct queued_record {
    uint64_t time;
    uint64_t offset; /* in `bytes` */
    uint32_t size;
    enum {
        QUEUED_SAMPLING,
        QUEUED_TRACKING,
        QUEUED_WAKING
    } origin; /* the last is from BPF's ring */
};

/* Set the first two members, zero the rest, and describe. */
struct kernel_records {
    struct pipeline *pipeline;
    struct perf_session *session;

    struct perfdata_file layout;
    struct map pass_of_id; /* for the events of single threads */
    struct followed_threads threads;
    struct dithered_timers timers;
    struct wakings wakings;
    struct overload overload;
    uint64_t handed_until;
    bool awaits_exec;    /* until then, a CPU's timer only finds corecut's own code */
    bool table_was_full; /* BPF's table of interpreters */
    VEC(struct queued_record) queue;
    struct buffer bytes, spare;
    u64_vec lost;            /* by event */
    uint64_t without_stacks; /* samples whose capture found no room */
    /* The first event's samples in ns, if it is a timer for each CPU: all, and those from the part
     * of an exit in which the kernel no longer runs a thread's own events. */
    uint64_t sampled_ns, exiting_ns;
    uint64_t overrun_ns; /* of the ticks that were dropped as the cost of sampling switches */
};

struct error *kernel_records_describe(struct kernel_records *records) MUST_CHECK;
void kernel_records_deinit(struct kernel_records *records);
/* Keeps BPF up to date on which processes have an interpreter. Each pass does this too. */
void kernel_records_follow_interpreters(struct kernel_records *records);
void kernel_records_pass(struct kernel_records *records);
