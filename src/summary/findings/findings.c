/* Tries each rule, in the order in which the findings are told. */
#include "summary/findings/rules.h"

static const struct {
    const char *id;
    void (*find)(struct draft *draft);
    bool is_last; /* once this is told, the shares mean too little for more */
} rules[] = {
    {.id = "few-samples", .find = find_few_samples},
    {.id = "waiting", .find = find_waiting},
    {.id = "idle", .find = find_idle, .is_last = true},
    {.id = "unsampled-time", .find = find_unsampled_time},
    {.id = "no-stacks", .find = find_no_stacks},
    {.id = "jit-flags", .find = find_jit_flags},
    {.id = "no-own-code", .find = find_no_own_code},
    {.id = "idle-loop", .find = find_idle_loop},
    {.id = "idle-hub", .find = find_idle_hub},
    {.id = "hot-spot", .find = find_hot_spot},
    {.id = "importing", .find = find_importing},
    {.id = "gc", .find = find_collecting},
    {.id = "kernel", .find = find_kernel},
    {.id = "gil", .find = find_gil_waits},
    {.id = "outside-own-code", .find = find_outside},
    {.id = "missing-symbols", .find = find_missing_symbols},
    {.id = "missing-lines", .find = find_missing_lines},
    {.id = "lost-samples", .find = find_lost_samples},
    {.id = "truncated-stacks", .find = find_truncation},
};

void summary_add_findings(struct summing *summing)
{
    struct summary *summary = summing->summary;
    /* The first two rules tell why samples are few, and rest on no share of them. */
    size_t count = has_next_to_no_samples(summary) ? 2 : COUNT_OF(rules);
    for (size_t i = 0; summary->packages.count && i < count; i++) {
        struct draft draft = {.summing = summing,
                              .summary = summary,
                              .catalog = summary_catalog(summary),
                              .event_name = summary->options.event_name,
                              .finding.id = rules[i].id};
        rules[i].find(&draft);
        if (!draft.finding.pieces.count)
            continue;
        vec_push(&summary->findings, draft.finding);
        if (rules[i].is_last)
            break;
    }
}
