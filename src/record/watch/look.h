/* One look at one thread: what it has done since the last, and its stack if that is wanted. */
#pragma once

#include "record/watch/hold.h"
#include "record/watch/stack_reader.h"
#include "record/watch/watcher.h"

/* Set the first members and zero the rest. */
struct looker {
    const struct watcher_settings *settings;
    uint64_t period; /* between two looks at a thread, at present */
    struct stack_reader *reader;
    struct watched_set set;

    struct holder holder;
    struct buffer out;  /* messages for the recorder */
    struct buffer body; /* of the next one */
};

void looker_deinit(struct looker *looker);
/* Finds the interpreters now, which would delay the first samples, and says WATCH_READY. */
void look_ahead(struct looker *looker);
/* True if the thread was asked to stop. It is removed from the set if it is gone. */
bool look_at(struct looker *looker, struct watched_thread *thread);
/* Samples and releases the threads that have stopped. */
void look_at_stopped(struct looker *looker);
/* After the last look, tells of the children that have still not admitted us. */
void look_back(struct looker *looker);
