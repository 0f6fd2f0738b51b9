/* Events in perf's syntax, turned into the kernel's attributes. docs/events.md has the grammar. */
#pragma once

#include <linux/perf_event.h>

#include "base/containers/vec.h"
#include "base/error.h"
#include "model/event.h"

/* The attr.type of duration_time and its like, which `stat` measures without the kernel. */
#define EVENT_TYPE_TOOL UINT32_MAX
enum tool_event { TOOL_DURATION_TIME, TOOL_USER_TIME, TOOL_SYSTEM_TIME };

struct event_spec {
    char *name; /* as perf shows it: "cycles:pp", "cpu_core/cycles/u", "sched:sched_switch" */
    /* What to count, and in which modes. How to sample is left to the caller. */
    struct perf_event_attr attr;
    uint32_t leader;  /* index of its group's first event; its own outside a group */
    char *group_name; /* on the leader of a {group}: its name, or "{anon_group}" */
    char *tracepoint; /* "system:name", or NULL */
    char *filter;     /* for a tracepoint, or NULL */
    u32_vec cpus;     /* the only CPUs that have it (hybrid and uncore PMUs); empty for all */
    char *unit;       /* of count times `scale`, from sysfs; or NULL */
    double scale;
    bool counts_whole_cpus; /* an uncore event, which cannot follow a process */
    bool has_rate;          /* period= or freq= set attr's own, which -F and -c must leave */
    bool has_modes;         /* u, k or h was given */
    bool most_precise;      /* :P */
    bool leader_samples;    /* :S */
    bool weak_group;        /* :W */
    bool lost_kernel;       /* opening had to exclude the kernel, and added "u" to the name */
};

/* Zero it, and parse. */
struct event_list {
    VEC(struct event_spec) events;
    size_t latest; /* the first event of the latest event_list_parse */
};

void event_list_deinit(struct event_list *list);
/* Appends the events of one -e. Wildcards and hybrid CPUs give several for one name. */
struct error *event_list_parse(struct event_list *list, const char *text) MUST_CHECK;
/* --filter: applies to the tracepoints of the latest -e. */
struct error *event_list_set_filter(struct event_list *list, const char *filter) MUST_CHECK;
/* On a machine without a PMU, cycles becomes cpu-clock in the same modes. True if any did. */
bool event_list_replace_cycles(struct event_list *list);

/* --all-user or --all-kernel. As in perf, it overrules modifiers and leaves the names. */
void event_list_limit_modes(struct event_list *list, bool to_user);

bool event_runs_on(const struct event_spec *event, int cpu);

/* The branch_sample_type for -j, such as "any_call,u". -b is "any". */
struct error *branch_filter_parse(const char *text, uint64_t *branch_sample_type) MUST_CHECK;

/* event_modifiers.c: the letters after an event, as in cycles:upp. */

bool event_modifiers_are_valid(const char *letters);
/* May be called again with a group's letters, which add to the event's own. */
struct error *event_apply_modifiers(struct event_spec *event, const char *letters) MUST_CHECK;
/* "cycles" becomes "cycles:u", "cycles:p" "cycles:pu" and "cpu/cycles/" "cpu/cycles/u". */
void event_name_add_modifiers(struct event_spec *event, const char *letters);
