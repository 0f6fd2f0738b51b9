#include "cli/commands/recording.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/framework/messages.h"
#include "events/perf_event.h"
#include "events/perf_ring.h"
#include "sys/proc.h"

/* Each use of the option adds to one list. */
static struct error *option_joined(const struct option *option UNUSED, void *field,
                                   const char *value)
{
    char **list = field;
    SCOPED_FREE char *earlier = *list;
    *list = earlier ? xasprintf("%s,%s", earlier, value) : xstrdup(value);
    return NULL;
}

/* Kept in order, since a filter belongs to the events before it. */
static struct error *option_event_word(const struct option *option, void *field, const char *value)
{
    vec_push((string_vec *)field, option->name);
    vec_push((string_vec *)field, value);
    return NULL;
}

static struct error *option_positive(const struct option *option, void *field, const char *value)
{
    TRY(option_number(option, field, value));
    uint64_t number = *(uint64_t *)field;
    return number && number <= INT64_MAX ? NULL : error_usage("'%s' is out of range", value);
}

struct error *option_frequency(const struct option *option, void *field, const char *value)
{
    if (!text_equals(value, "max"))
        return option_positive(option, field, value);
    *(uint64_t *)field = perf_max_sample_rate();
    return NULL;
}

static struct error *option_pages(const struct option *option UNUSED, void *field,
                                  const char *value)
{
    /* What follows a comma is for hardware traces. */
    SCOPED_FREE char *size = xstrndup(value, strcspn(value, ","));
    return perf_ring_parse_pages(size, field);
}

struct error *option_memory_rate(const struct option *option UNUSED, void *field, const char *value)
{
    static const char units[] = "KMG";
    char *rest;
    uint64_t number = strtoull(value, &rest, 10);
    const char *unit = *rest && !rest[1] ? strchr(units, toupper(*rest)) : NULL;
    unsigned shift = unit ? 10 * (unit - units + 1) : 0;
    if ((*rest && !unit) || !number || number > UINT64_C(1) << (30 - shift))
        return error_usage("'%s' is not a size from 1 to 1G, such as 4096 or 64K", value);
    *(uint64_t *)field = number << shift;
    return NULL;
}

static struct error *option_delay(const struct option *option UNUSED, void *field,
                                  const char *value)
{
    uint64_t ms = 0;
    bool waits = text_equals(value, "-1");
    if (!waits && (!text_to_u64(value, &ms) || ms > INT32_MAX))
        return error_usage("'%s' is neither a delay in milliseconds nor -1; for several stretches "
                           "of time, use --control",
                           value);
    *(uint64_t *)field = waits ? DELAY_UNTIL_ENABLED : ms * NS_PER_MS;
    return NULL;
}

#define AT(member) offsetof(struct recording_settings, member)

const struct option recording_target_options[] = {
    OPTION('p', "pid", "LIST", "Attach to these processes", option_list, AT(pids)),
    OPTION('t', "tid", "LIST", "Attach to these threads", option_list, AT(tids)),
    FLAG('a', "all-cpus", "Watch the whole system", AT(options.system_wide)),
    OPTION('C', "cpu", "LIST", "Watch these CPUs, as in 0,2-3", option_joined, AT(cpus)),
    OPTION('G', "cgroup", "LIST", "Watch these control groups", option_joined, AT(cgroups)),
    OPTION(0, "duration", "SECONDS", "Stop after this long", option_duration,
           AT(options.duration_ns)),
    FLAG(0, "keep-root", "Under sudo, run the command as root", AT(options.command.keep_root)),
    {0},
};

const struct option recording_event_choice[] = {
    OPTION('e', "event", "EVENT", "Use these events, which corecut list shows; may be repeated",
           option_event_word, AT(event_words)),
    OPTION(0, "filter", "FILTER", "Keep only these hits of the tracepoints before it",
           option_event_word, AT(event_words)),
    {0},
};

const struct option recording_rate_options[] = {
    OPTION('F', "freq", "HZ", "Samples a second, or max", option_frequency, AT(options.frequency)),
    OPTION('c', "count", "N", "Sample every Nth event instead", option_positive,
           AT(options.period)),
    FLAG(0, "off-cpu", "Also record the time that threads spend blocked", AT(options.off_cpu)),
    FLAG(0, "wall", "That, and the time that asyncio tasks spend suspended", AT(options.wall)),
    FLAG(0, "memory", "Also sample allocations: who holds memory, made the peak, and churns",
         AT(options.memory)),
    OPTION(0, "memory-rate", "BYTES", "The mean bytes between two of those samples (default: 512K)",
           option_memory_rate, AT(options.memory_rate)),
    OPTION('m', "mmap-pages", "SIZE", "The ring for each CPU, in pages or as in 8M", option_pages,
           AT(options.ring_pages)),
    {0},
};

const struct option recording_limit_options[] = {
    OPTION('D', "delay", "MS",
           "Start after this many milliseconds; with -1, when --control says so", option_delay,
           AT(options.delay_ns)),
    OPTION(0, "control", "ENDS",
           "Obey enable, disable and stop from fifo:PATH or fd:NUMBER. A second one, after a "
           "comma, gets an ack for each",
           option_text, AT(control_ends)),
    FLAG(0, "all-user", "Limit every event to user mode", AT(all_user)),
    FLAG(0, "all-kernel", "Limit every event to the kernel", AT(all_kernel)),
    IGNORED('v', "verbose", NULL, NULL),
    {0},
};

static struct error *check_combination(const struct recording_settings *settings)
{
    const struct record_options *options = &settings->options;
    bool attaches = settings->pids.count || settings->tids.count;
    if (options->memory_rate && !options->memory)
        return error_usage("--memory-rate needs --memory; add it");
    if (options->delay_ns == DELAY_UNTIL_ENABLED && !settings->control_ends)
        return error_usage("-D -1 waits to be enabled; add --control fifo:PATH");
    if (settings->all_user && settings->all_kernel)
        return error_usage("--all-user and --all-kernel exclude each other; keep one");
    if (options->frequency && options->period)
        return error_usage("-F and -c both set the rate; give one of them");
    if (attaches && (options->system_wide || options->cgroups))
        return error_usage("-p and -t do not go with -a or -G; give one kind of target");
    if (!attaches && record_follows_command(options) && !options->command.arguments)
        return error_usage("there is nothing to watch; give a command after --, or -p PID, or -a");
    return NULL;
}

struct error *recording_prepare(struct recording_settings *settings,
                                const struct invocation *invocation)
{
    struct record_options *options = &settings->options;
    options->command.arguments = invocation->operands.count ? invocation->operands.items : NULL;
    options->command_line = invocation->arguments;
    options->observer = &terminal_observer;
    options->events = &settings->events;
    options->off_cpu |= options->wall;
    options->cpus = settings->cpus;
    options->cgroups = settings->cgroups;
    TRY(check_combination(settings));
    const char **words = settings->event_words.items;
    for (size_t i = 0; i < settings->event_words.count; i += 2)
        TRY(text_equals(words[i], "event")
                ? event_list_parse(&settings->events, words[i + 1])
                : event_list_set_filter(&settings->events, words[i + 1]));
    vec_for_each (list, &settings->pids)
        TRY(proc_parse_ids(*list, &options->pids));
    vec_for_each (list, &settings->tids)
        TRY(proc_parse_ids(*list, &options->tids));
    if (settings->control_ends) {
        TRY(control_open(&settings->control, settings->control_ends, &terminal_observer));
        options->control = &settings->control;
    }
    return perf_check_rate(options->frequency);
}

void recording_deinit(void *context)
{
    struct recording_settings *settings = context;
    event_list_deinit(&settings->events);
    vec_deinit(&settings->options.pids);
    vec_deinit(&settings->options.tids);
    vec_deinit(&settings->event_words);
    control_deinit(&settings->control);
    free(settings->cpus);
    free(settings->cgroups);
}
