/*
 * Reads asyncio's tasks from outside. The process may be running, so any answer can be torn: a
 * caller that must be sure reads twice, with asyncio_refresh between.
 */
#pragma once

#include "python/asyncio/find.h"
#include "python/remote.h"

/* Why tasks are missing, for messages. */
#define ASYNCIO_UNKNOWN_LAYOUT "its asyncio lacks the module _asyncio, or has an unknown layout"
#define ASYNCIO_UNKNOWN_CLASS "they are of an unknown class, such as asyncio's in pure Python"

/* What is known of one process. Set the first members and zero the rest. */
struct asyncio_process {
    struct target_memory memory;
    struct python_target target;
    pid_t own_pid; /* in its PID namespace */

    enum asyncio_support support;
    struct asyncio_module module;
    uint64_t modules, modules_seen; /* sys.modules, and its length at the last search */
    uint64_t quiet_turns;           /* since that length changed */
    struct map kinds; /* by the address of a type or code object, either of which may die */
};

/* Serves one process after another. Set `codes`, which names the frames, and zero the rest. */
struct asyncio_reader {
    struct python_codes *codes;
    u64_vec *frame_addresses; /* gets that of each frame that is read; may be NULL */

    struct asyncio_process *process;
    const struct asyncio_layout *layout;
    struct python_objects objects; /* through `cache` */
    struct target_memory *cache;
    struct python_remote *remote; /* keeps code objects across a refresh */
    struct buffer text;
};

enum asyncio_kind {
    ASYNCIO_OTHER = 1, /* 0 stands for one that is not yet known */
    ASYNCIO_TASK,
    ASYNCIO_FUTURE,
    ASYNCIO_GATHERING, /* a future too */
    ASYNCIO_FUTURE_ITERATOR,
    ASYNCIO_COROUTINE, /* or an async generator */
    ASYNCIO_GENERATOR,
    ASYNCIO_WRAPPER, /* of one of those two */
    ASYNCIO_WAKEUP,
    ASYNCIO_FUNCTION,
    ASYNCIO_RELAY, /* a function of asyncio's that passes one future's end on to another */
    ASYNCIO_METHOD,
    ASYNCIO_PARTIAL,
    ASYNCIO_CELL,
    ASYNCIO_SET,
    ASYNCIO_TASK_GROUP,
};

enum asyncio_state {
    ASYNCIO_ENDED,
    ASYNCIO_NEW,
    ASYNCIO_SUSPENDED,
    ASYNCIO_RUNNING,
    ASYNCIO_TORN,
};

typedef VEC(struct python_raw_frame) asyncio_frame_vec;

/* reader.c: objects and coroutines. */

void asyncio_reader_deinit(struct asyncio_reader *reader);
/* Turns to a process, which must outlive its use. True if it has an asyncio that can be read. */
bool asyncio_open(struct asyncio_reader *reader, struct asyncio_process *process);
/* Forgets what was read, so that the next answers are of a later moment. */
void asyncio_refresh(struct asyncio_reader *reader);
enum asyncio_kind asyncio_kind_of(struct asyncio_reader *reader, uint64_t object);
/* Of the outermost coroutine alone. `frame` gets its frame, or 0. */
enum asyncio_state asyncio_task_state(struct asyncio_reader *reader, uint64_t task,
                                      uint64_t *frame);
/*
 * Adds a suspended task's coroutines, outermost first; of a new or running one, only that. With a
 * `group` it stops at the one that holds it, and the task counts as ended if none does.
 */
enum asyncio_state asyncio_task_frames(struct asyncio_reader *reader, uint64_t task, uint64_t group,
                                       asyncio_frame_vec *frames, uint64_t *innermost);
/* Whether a listed object is a task of a class that does not derive from _asyncio's. */
bool asyncio_is_foreign_task(struct asyncio_reader *reader, uint64_t object);
/* As get_name() gives it. Valid until the reader's next use. */
const char *asyncio_task_name(struct asyncio_reader *reader, uint64_t task);

static inline uint64_t asyncio_word(const struct asyncio_reader *reader, uint64_t object,
                                    size_t offset)
{
    return python_member(&reader->objects, object, offset);
}

/* awaiters.c: who awaits whom. */

/* The first task that now waits for this one, directly or through gather and the like; or 0. */
uint64_t asyncio_awaiter_of(struct asyncio_reader *reader, uint64_t task);
/* The task that opened the TaskGroup to which this one belongs, or 0. Sets `group`. */
uint64_t asyncio_group_owner_of(struct asyncio_reader *reader, uint64_t task, uint64_t *group);
/* Whether `task`, whose innermost frame is given, is that awaiter of any task that has not ended.
 */
bool asyncio_awaits_tasks(struct asyncio_reader *reader, uint64_t task, uint64_t innermost);

/* listing.c: the loops and the tasks that there are. */

struct asyncio_loop {
    uint64_t loop, thread_pointer;
};

/* Zero it. */
struct asyncio_listing {
    VEC(struct asyncio_loop) loops; /* those that run */
    u64_vec entries; /* for asyncio_listed_object; of any loop, and some have ended */
};

void asyncio_listing_deinit(struct asyncio_listing *listing);
/* Lists no tasks unless a loop runs, or `is_paused`. False if the lists kept changing. */
bool asyncio_list(struct asyncio_reader *reader, bool is_paused, struct asyncio_listing *listing);
/* A task, unless it is gone or of a foreign class. */
uint64_t asyncio_listed_object(struct asyncio_reader *reader, uint64_t entry);
/* NULL if the task's loop does not run. */
const struct asyncio_loop *asyncio_loop_of(struct asyncio_reader *reader,
                                           const struct asyncio_listing *listing, uint64_t task);
/* Adds the members of a set. False if it changed meanwhile, or is none. */
bool asyncio_read_set(struct asyncio_reader *reader, uint64_t set, u64_vec *members);
