/* The threads and processes that the watcher follows, and how it finds new ones. */
#pragma once

#include "arch/go_target.h"
#include "base/containers/map.h"
#include "python/walker/capture.h"
#include "record/watch/thread_times.h"
#include "sys/proc.h"

struct watched_process {
    pid_t pid, parent_pid;
    uint32_t thread_count;
    bool is_whole;   /* false if only some of its threads were chosen */
    bool is_newborn; /* since the watch began */
    bool is_refused; /* the recorder has been told so */
    uint64_t image;  /* as in struct proc_stat; 0 until it is first read */
    uint64_t salt;
    uint64_t refused_at; /* set while a newborn may yet admit us */
    bool has_python;
    struct python_target python;
    struct go_target go;
    bool uses_other_stacks; /* a thread was seen on one that is not its own */
    uint64_t image_seen_at, next_search;
};

struct watched_thread {
    pid_t tid;
    struct watched_process *process;
    int counts_fd;             /* its schedstat; -1 if there are too many to keep open */
    struct proc_status status; /* at the last look that found it to have run */
    struct thread_times times;
    bool was_blocked; /* at the last look */
    bool was_missed;  /* it woke while it was read, and may be in another sleep by now */
    bool is_asleep;   /* as far as the recorder knows */
    uint64_t pointer; /* its pthread_t, or 0 if that is not known */
    struct python_thread python;
};

/* Set the first members and zero the rest. */
struct watched_set {
    bool follows_new; /* threads and children */
    pid_t last_id;    /* from proc_last_id, at the latest search */
    uint64_t searched_at;

    struct map threads, processes;
    u32_vec unborn; /* ids that were given out, but were not in /proc yet */
    uint64_t next_listing;
    size_t open_files;
};

void watched_set_deinit(struct watched_set *set);
/* The id of any of its threads names a process. Their times count from now. */
void watched_add_process(struct watched_set *set, pid_t id);
void watched_add_thread(struct watched_set *set, pid_t tid);
/* Adds the threads and children that were born since the last call. */
void watched_find_new(struct watched_set *set, uint64_t now);
void watched_remove(struct watched_set *set, struct watched_thread *thread);

/* False if the thread is gone. */
bool watched_read_counts(const struct watched_thread *thread, struct run_counts *counts);
