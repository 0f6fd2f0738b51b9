/* The answer on one screen: what ran, which own functions and packages cost most, and findings. */
#pragma once

#include "profile/quality.h"

/* A period, and the package or mark that it went to. */
struct share {
    uint64_t period;
    struct package package; /* among destinations, zeroed for the function itself */
};

typedef VEC(struct share) share_vec; /* the largest first */

/* A sample is charged to the innermost own function of its stack, so costs never overlap. */
struct own_function {
    function_id function;
    uint64_t cost, samples;
    uint64_t total;    /* with the own functions that it calls */
    frame_id hot_line; /* the frame with most of the cost; its line is 0 where unknown */
    uint64_t hot_line_cost;
    share_vec destinations; /* they add up to the cost */
};

/* A line of own code at which asyncio tasks are suspended, with the own calls that lead there. */
struct await_place {
    u32_vec calls;   /* own frames, innermost first */
    frame_id callee; /* what that line awaits, or NO_ID for a future */
    uint64_t period; /* of await-time */
    bool is_idle;    /* it waits for work, as a server or a queue's consumer does */
};

struct path_step {
    function_id function;
    struct package package;
    uint64_t period; /* of the stacks that follow the path this far */
    uint32_t folded; /* frames that are left out just before this one */
};

enum stall_cause { STALL_COMPUTED, STALL_BLOCKED, STALL_WAITED_FOR_GIL };

/* The stalls of one cause and one chain of own functions. */
struct stall_group {
    enum stall_cause cause;
    VEC(struct stall_times) stalls; /* the longest first */
    uint64_t longest, total, computed, blocked, for_gil;
    stack_id mixed, own; /* of the longest */
    /* In `own`: the innermost own frame, or the depth; the first task's mark, or the root. */
    uint32_t innermost, first_shown;
};

/* Names are pieces of their own, so that each format can keep them text. */
struct finding_piece {
    char *text;
    bool is_name;
};

struct summary_finding {
    const char *id; /* for scripts: "importing" */
    VEC(struct finding_piece) pieces;
    char *command; /* that shows more; may be NULL */
};

/* How the time of the wall-clock view divides, and who kept the GIL from the others. */
struct summary_waits {
    uint64_t all, for_cpu, for_gil; /* the first is 0 for any other event */
    size_t gil_waiters;             /* threads */
    /* Its costs are the waits for the GIL, charged to the stacks that held it. May be NULL. */
    struct summary *gil_holders;
};

struct summary_options {
    uint32_t event; /* NO_ID for an input without events */
    /* What the findings' commands need to read the same input, as " -i app.data". May be NULL. */
    const char *input_arguments;
    const char *event_name; /* as the user chose it with -e, or NULL */
    bool is_read_once;      /* the input is a pipe, so no command can read it again */
};

struct summary {
    struct summary_options options;
    struct selection mixed, own; /* the profile in these two frame views */

    string_id program;         /* the name of the busiest process; 0 if unknown */
    size_t processes, threads; /* 0 if unknown */
    uint64_t elapsed;          /* ns from the first sample or wait to the last; 0 if unknown */
    struct event_totals totals;
    uint64_t kept; /* the part of that period that the filter keeps */
    struct quality quality;
    struct flaw unnamed; /* as `quality.unresolved`, but only where a name is missed here */
    uint64_t kept_samples;

    VEC(struct own_function) functions;  /* all that have a weight, the heaviest first */
    const struct own_function *hot_spot; /* the one to look at first; NULL without own code */
    uint64_t outside;                    /* the period of stacks without own code */
    share_vec outside_packages;          /* where those stacks' cost goes */
    share_vec packages;                  /* by the package that was running */
    VEC(struct path_step) path;          /* from the root, through the hot spot */
    VEC(struct stall_group) stalls;      /* the one with the largest total first */
    struct summary_waits waits;
    struct summary_memory *memory;        /* NULL unless memory was recorded */
    VEC(struct await_place) awaits;       /* the longest first, and the idle ones last */
    VEC(struct summary_finding) findings; /* the most important first */
};

enum memory_part { MEMORY_PEAK, MEMORY_GROWTH, MEMORY_CHURN, MEMORY_PART_COUNT };

/* In bytes, summed over the processes. */
struct summary_memory {
    struct summary parts[MEMORY_PART_COUNT]; /* each has only its total, functions and packages */
    double variances[ALLOCATED_BYTES + 1];   /* of each event's total, by enum memory_event */
    uint64_t live, allocated;
    uint64_t resident, anonymous;    /* when the first was highest; 0 if a part is left out */
    unsigned growth_from, growth_to; /* in percent of the processes' lives */
    size_t processes;
};

/* Before loading: what the reader must provide, and may leave out, for a summary. */
enum { SUMMARY_WANTS = WANT_STACKS | WANT_OWN_SOURCES | WANT_ONLY_OWN_INLINES | WANT_NO_ADDRESSES };

/* The profile and the filter must outlive the summary. */
void summary_init(struct summary *summary, struct profile *profile, const struct filter *filter,
                  const struct summary_options *options);
void summary_deinit(struct summary *summary);
/* Adds the function's name as a summary shows it, shortened and not escaped. */
void summary_add_function(struct buffer *out, const struct summary *summary, function_id id);

static inline const struct catalog *summary_catalog(const struct summary *summary)
{
    return &summary->own.profile->catalog;
}

/* What ranks a function. A report's rows have no stacks, so there only the total has the callees.
 */
static inline uint64_t summary_weight(const struct summary *summary, const struct own_function *own)
{
    return summary_catalog(summary)->content & HAS_CHILDREN ? own->total : own->cost;
}

/* The event must not be NO_ID. */
static inline const struct event *summary_event(const struct summary *summary)
{
    return &summary_catalog(summary)->events.items[summary->options.event];
}

/* False for a text or a pprof profile, which tells of no lost samples and names no binaries to
 * read. */
static inline bool summary_is_of_recording(const struct summary *summary)
{
    return summary_event(summary)->perf_sample_type;
}
