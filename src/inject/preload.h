/* Gets an agent, a shared object held inside corecut, into a command and all that it starts. */
#pragma once

#include <sys/types.h>

#include "base/containers/vec.h"
#include "base/embedded.h"
#include "base/error.h"
#include "sys/watchdog.h"

/* A zeroed one is closed. */
struct preload {
    char *path;               /* where other processes can load the agent, until preload_deinit */
    int fd;                   /* of a memory file */
    struct watchdog watchdog; /* for a real one */
    VEC(char *) environment;  /* the variables to set for child_options; a NULL follows the last */
};

struct error *preload_init(struct preload *preload, const struct embedded_file *agent) MUST_CHECK;
/* Only sets `fd` and `path`, for a process with our own rights. The caller frees both. */
struct error *preload_publish_in_memory(struct preload *preload, const struct embedded_file *agent)
    MUST_CHECK;
/* Tell the agents first that corecut has stopped, so that they load themselves into no more. */
void preload_deinit(struct preload *preload);
/* Changes LD_PRELOAD so that it harms neither this command nor, where possible, what it starts. */
void preload_adapt_to(struct preload *preload, const char *command);
/* For an agent that stands in for malloc, which one of the user's libraries may define too. */
void preload_put_first(struct preload *preload);
/* Adds a variable for the agent to `environment`, in place of any of that name. */
void preload_set_variable(struct preload *preload, const char *name, const char *value);

/*
 * Why an agent cannot be loaded into `command`, as in "./tool is statically linked", or
 * NULL if nothing is known against it. Follows PATH and "#!". The caller frees the text.
 */
char *preload_obstacle(const char *command);
