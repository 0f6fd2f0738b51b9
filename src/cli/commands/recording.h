/* The options of every command that samples: what to watch, and on which events. */
#pragma once

#include "cli/framework/command.h"
#include "record/options.h"

/* Zero it. Must not move after recording_prepare. */
struct recording_settings {
    struct record_options options;
    struct event_list events;
    string_vec pids, tids, event_words; /* as typed */
    char *cpus, *cgroups;               /* every -C and every -G, joined */
    const char *control_ends;
    struct control control;
    bool all_user, all_kernel;
};

/* -p, -t, -a, -C, -G, --duration and --keep-root; then -e and --filter; then -F, -c, --off-cpu and
 * -m. */
extern const struct option recording_target_options[], recording_event_choice[],
    recording_rate_options[];

/* -D, --control, --all-user and --all-kernel, which only record and stat have. */
extern const struct option recording_limit_options[];

#define TARGET_GROUP(at)                                                                           \
    {                                                                                              \
        .title = "Targets", .options = recording_target_options, .offset = at,                     \
        .deinit = recording_deinit                                                                 \
    }
#define RECORDING_GROUPS(at)                                                                       \
    TARGET_GROUP(at), GROUP("Events", recording_event_choice, at),                                 \
        GROUP(NULL, recording_rate_options, at)

option_parser option_frequency;   /* uint64_t; takes a rate above 0, or max */
option_parser option_memory_rate; /* uint64_t; takes a size such as 64K */

/* Completes `options`. The operands are the command. Fails if there is nothing to watch. */
struct error *recording_prepare(struct recording_settings *settings,
                                const struct invocation *invocation) MUST_CHECK;
/* For the `deinit` of one of the groups. */
void recording_deinit(void *context);
