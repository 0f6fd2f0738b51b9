/*
 * The profiled command. It is forked and held before exec, so that events can be opened on its pid
 * with enable_on_exec, and then released, usually by the loop of run.h. From the release on, INT,
 * TERM and HUP are caught and passed to the command: see interrupt.h.
 */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "base/clock.h"
#include "sys/program.h"

struct child_options {
    const char *const *arguments; /* ends with NULL */
    /* "NAME=VALUE" sets and "NAME" removes. Ends with NULL; may be NULL. */
    const char *const *environment;
    bool keep_root; /* under sudo, do not go back to the invoking user */
    /* Descriptors for its standard streams; 0 leaves ours. output_fd = 2 is the shell's >&2. */
    int input_fd, output_fd, error_fd;
    /* Runs in the child just before exec, with the command's own rights. May be NULL. */
    void (*before_exec)(void *context);
    void *context;
};

struct child {
    pid_t pid;
    uid_t uid; /* whom it runs as */
    struct program program;
    bool released, ended;
    int status; /* once ended: the exit status, or 128+N for signal N */
    int signal; /* that N, or 0 if it exited */
    struct rusage usage;
    int control_fd;
    int exit_fd; /* readable once it has ended; -1 where the kernel has no pidfd */
};

/* A missing command fails here already. */
struct error *child_start(struct child *child, const struct child_options *options) MUST_CHECK;
/* Returns once exec has succeeded or failed. */
struct error *child_release(struct child *child) MUST_CHECK;
/* True if it has ended. Returns early when a signal is caught. A timeout of 0 only looks. */
bool child_wait_for(struct child *child, uint64_t timeout_ns);
/* Waits for the end, and returns the status. */
int child_wait(struct child *child);
/* Sends TERM, and KILL if it is still there after `patience_ns`. */
void child_terminate(struct child *child, uint64_t patience_ns);
/* A command still held never runs; a released one runs on. Safe on a zeroed struct. */
void child_deinit(struct child *child);
