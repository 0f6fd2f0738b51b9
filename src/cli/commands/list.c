#include "cli/framework/command.h"
#include "cli/framework/messages.h"
#include "cli/framework/pager.h"
#include "events/perf_event.h"
#include "events/pmu.h"
#include "events/tracefs.h"
#include "output/event_list.h"

struct list_settings {
    struct event_listing listing;
    string_vec events;
};

static struct error *explain_events(const struct list_settings *settings, struct buffer *out)
{
    SCOPED(event_list_deinit) struct event_list list = {0};
    vec_for_each (text, &settings->events)
        TRY(event_list_parse(&list, *text));
    event_attributes_write(out, &list, settings->listing.json);
    return NULL;
}

static struct error *check_tracefs(void)
{
    SCOPED_FD int tracefs = -1;
    return tracefs_open(&tracefs);
}

static struct error *list_events(struct event_listing listing, const string_vec *words,
                                 struct buffer *out)
{
    vec_for_each (word, words) {
        enum event_kind kind = event_kind_named(*word);
        if (kind == EVENT_KIND_COUNT)
            vec_push(&listing.patterns, *word);
        else
            listing.kinds |= 1U << kind;
    }
    listing.kinds = listing.kinds ? listing.kinds : ALL_EVENT_KINDS;
    size_t count = event_listing_write(out, &listing);
    const char *pattern = listing.patterns.count ? listing.patterns.items[0] : NULL;
    vec_deinit(&listing.patterns);
    struct error *closed = listing.kinds & 1U << EVENT_TRACEPOINT ? check_tracefs() : NULL;
    if (closed && listing.kinds == 1U << EVENT_TRACEPOINT)
        return closed;
    if (closed)
        say("%s", closed->message);
    error_destroy(closed);
    if (!count && pattern)
        say("no event of this machine matches '%s'; corecut list shows all", pattern);
    else if (!count && !perf_has_cycles())
        say(NO_COUNTERS_EXPLAINED);
    return NULL;
}

static struct error *run_list(void *context, struct invocation *invocation)
{
    const struct list_settings *settings = context;
    SCOPED(buffer_deinit) struct buffer text = {0};
    if (settings->events.count && invocation->operands.count)
        return error_usage("-e takes the place of '%s'; give one or the other",
                           invocation->operands.items[0]);
    TRY(settings->events.count ? explain_events(settings, &text)
                               : list_events(settings->listing, &invocation->operands, &text));
    SCOPED(pager_deinit) struct pager pager = {0};
    pager_open(&pager, !settings->listing.json);
    buffer_add(&pager.file.out, text.data, text.size);
    return pager_finish(&pager);
}

#define AT(member) offsetof(struct list_settings, member)

static const struct option options[] = {
    FLAG(0, "details", "Add descriptions, and the fields of tracepoints that --filter can use",
         AT(listing.details)),
    FLAG('v', "long-desc", NULL, AT(listing.details)),
    IGNORED('d', "desc", NULL, NULL),
    FLAG(0, "raw-dump", "Print only the names", AT(listing.names_only)),
    FLAG('j', "json", "Print JSON", AT(listing.json)),
    OPTION('e', "event", "EVENT", "Show the attributes that this asks of the kernel", option_list,
           AT(events)),
    {0},
};

const struct command list_command = {
    .name = "list",
    .summary = "List the events of this machine",
    .usage = "[hw|sw|tool|cache|pmu|vendor|tracepoint]... [PATTERN]...\n-e EVENT",
    .description =
        "Lists the events that -e takes in record, top, stat and push. A pattern is part of a "
        "name, or a shell pattern for the whole name.",
    .examples = "corecut list sw\n"
                "# The scheduler's tracepoints, with their fields\n"
                "sudo corecut list --details 'sched:*'\n"
                "corecut list -e '{cycles,instructions}:u'",
    .groups = GROUPS(GROUP("Options", options, 0)),
    .operands = OPERANDS_WORDS,
    .settings_size = sizeof(struct list_settings),
    .run = run_list,
};
