#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/output_file.h"
#include "base/text.h"
#include "cli/messages.h"
#include "cli/recording.h"
#include "cli/result_file.h"
#include "output/count_text.h"
#include "sys/interrupt.h"
#include "sys/user.h"

struct stat_settings {
    struct recording_settings recording;
    struct count_style style;
    const char *output;
    uint64_t repeats, interval_ms, timeout_ms, log_fd, detail;
    bool append, unscaled;
};

struct printer {
    const struct count_style *style;
    struct count_table table;
    struct output_file file;
    bool has_printed;
    bool empties_file; /* at the first table, so that a command that cannot start leaves it whole */
};

static void printer_deinit(struct printer *printer)
{
    count_table_clear(&printer->table);
    output_file_deinit(&printer->file);
}

static void print_table(struct printer *printer)
{
    if (printer->empties_file && !printer->has_printed && ftruncate(printer->file.fd, 0) != 0)
        printer->file.write_error = errno;
    count_text_write(&printer->file.out, &printer->table, printer->style, !printer->has_printed);
    buffer_flush(&printer->file.out);
    count_table_clear(&printer->table);
    printer->has_printed = true;
}

static struct error *take_tally(void *context, const struct tally *tally)
{
    struct printer *printer = context;
    count_table_add(&printer->table, tally);
    if (printer->style->in_intervals)
        print_table(printer);
    return printer->file.write_error ? output_file_commit(&printer->file) : NULL;
}

/* Intervals are written in place, so that they can be watched as they come. */
static struct error *open_output(const struct stat_settings *settings, struct printer *printer)
{
    const char *path =
        settings->output && !text_equals(settings->output, "-") ? settings->output : NULL;
    if (!path) {
        if (settings->log_fd > INT_MAX || fcntl((int)settings->log_fd, F_GETFD) < 0)
            return error_usage("the descriptor of --log-fd is not open; open it, as with 3>FILE");
        output_file_borrow(&printer->file, (int)settings->log_fd, "the counts");
        return NULL;
    }
    struct stat status;
    TRY(error_remedy(inspect_path(path, &status), "remove it, or choose another place with -o"));
    if (!(settings->append || settings->interval_ms) || output_is_stream(path, &status))
        return result_file_open(&printer->file, path);
    TRY(output_file_open_in_place(&printer->file, path, &status));
    printer->empties_file = !settings->append;
    if (!status.st_mode)
        invoking_user_give_file(printer->file.fd);
    return NULL;
}

static struct error *add_usual_events(const struct stat_settings *settings, struct event_list *list)
{
    static const char *const details[] = {
        "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
        ("L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,"
         "iTLB-load-misses"),
        "L1-dcache-prefetches,L1-dcache-prefetch-misses",
    };
    const struct record_options *options = &settings->recording.options;
    if (!list->events.count) {
        TRY(event_list_parse(list, record_watches_cpus(options) ? "cpu-clock" : "task-clock"));
        TRY(event_list_parse(list, "context-switches,cpu-migrations,page-faults,cycles,"
                                   "instructions,branches,branch-misses"));
    }
    for (size_t level = 0; level < MIN(settings->detail, COUNT_OF(details)); level++)
        TRY(event_list_parse(list, details[level]));
    return NULL;
}

static char *describe_subject(const struct record_options *options)
{
    const u32_vec *ids = options->pids.count ? &options->pids : &options->tids;
    SCOPED(buffer_deinit) struct buffer text = {0};
    if (ids->count)
        buffer_add_string(&text, options->pids.count ? "process id " : "thread id ");
    buffer_add_char(&text, '\'');
    vec_for_each (id, ids)
        buffer_printf(&text, "%s%u", id == ids->items ? "" : ",", *id);
    if (record_follows_command(options))
        for (size_t i = 0; options->command.arguments[i]; i++)
            buffer_printf(&text, "%s%s", i ? " " : "", options->command.arguments[i]);
    else if (options->cgroups)
        buffer_printf(&text, "cgroup %s", options->cgroups);
    else if (options->cpus)
        buffer_printf(&text, "CPU(s) %s", options->cpus);
    else if (!ids->count)
        buffer_add_string(&text, "system wide");
    buffer_add_char(&text, '\'');
    return buffer_release(&text);
}

static void mention_missing_kernel(const struct event_list *list)
{
    vec_for_each (event, &list->events)
        if (event->lost_kernel) {
            say("events marked :u miss what happens in the kernel, such as context switches; use "
                "sudo, or run sudo sysctl kernel.perf_event_paranoid=1");
            return;
        }
}

static struct error *check_settings(const struct stat_settings *settings)
{
    const struct record_options *options = &settings->recording.options;
    if (settings->style.separator && settings->style.json)
        return error_usage("-x and --json are two layouts; keep one");
    if (settings->repeats != 1 && !options->command.arguments && !options->duration_ns)
        return error_usage("-r needs something that ends; give a command or --duration");
    if (settings->repeats != 1 && settings->interval_ms)
        return error_usage("-r and -I exclude each other; keep one");
    if (MAX(settings->interval_ms, settings->timeout_ms) > UINT32_MAX)
        return error_usage("-I and --timeout take milliseconds; give a smaller number");
    return NULL;
}

static struct error *count(struct stat_settings *settings, struct invocation *invocation)
{
    struct record_options *options = &settings->recording.options;
    struct event_list *list = options->events;
    SCOPED_FREE char *subject = describe_subject(options);
    settings->style.subject = subject;
    settings->style.in_intervals = settings->interval_ms;
    SCOPED(printer_deinit) struct printer printer = {&settings->style, {list}};
    struct counting counting = {options,
                                .events_are_default = !list->events.count,
                                .unscaled = settings->unscaled,
                                .interval_ns = settings->interval_ms * NS_PER_MS,
                                .take_tally = take_tally,
                                .context = &printer};
    TRY(add_usual_events(settings, list));
    TRY(open_output(settings, &printer));
    for (uint64_t run = 0; (run < settings->repeats || !settings->repeats) && !interrupt_signal();
         run++) {
        int status;
        TRY(counting_run(&counting, &status));
        invocation->status = status ? status : invocation->status;
        options->observer = NULL; /* each run would say the same */
    }
    mention_missing_kernel(list);
    if (printer.table.elapsed_ns.count)
        print_table(&printer);
    return output_file_commit(&printer.file);
}

static struct error *run_stat(void *context, struct invocation *invocation)
{
    struct stat_settings *settings = context;
    TRY(recording_prepare(&settings->recording, invocation));
    if (settings->timeout_ms)
        settings->recording.options.duration_ns = settings->timeout_ms * NS_PER_MS;
    TRY(check_settings(settings));
    return count(settings, invocation);
}

static struct error *option_more(const struct option *option UNUSED, void *field,
                                 const char *value UNUSED)
{
    ++*(uint64_t *)field;
    return NULL;
}

#define AT(member) offsetof(struct stat_settings, member)

static const struct option counting_options[] = {
    {'d', "detailed", NULL, "Add cache events; repeat for more", option_more, AT(detail)},
    {'r', "repeat", "N", "Run N times, and show means with their errors; 0 runs until Ctrl-C",
     option_number, AT(repeats)},
    {'i', "no-inherit", NULL, "Leave out new threads and children", option_flag,
     AT(recording.options.no_inherit)},
    {0, "no-scale", NULL, "Do not scale up events that took turns on the counters", option_flag,
     AT(unscaled)},
    {0, "timeout", "MS", "As --duration, in milliseconds", option_number, AT(timeout_ms)},
    {'A', "no-aggr", NULL, "count on one CPU with -C", option_unsupported},
    {'M', "metrics", "LIST", "name the events with -e", option_unsupported},
    {0},
};

static const struct option output_options[] = {
    {'x', "field-separator", "TEXT", "Print fields with this between them", option_text,
     AT(style.separator)},
    {'j', "json-output", NULL, "Print a JSON object for each event", option_flag, AT(style.json)},
    {'I', "interval-print", "MS", "Print the counts of each such interval", option_number,
     AT(interval_ms)},
    {'o', "output", "FILE", "Write here (default: standard output)", option_text, AT(output)},
    {0, "append", NULL, "Add to the file of -o", option_flag, AT(append)},
    {0, "log-fd", "FD", "Write to this descriptor; 2 is where perf writes", option_number,
     AT(log_fd)},
    {'B', "big-num", NULL, NULL, option_ignored},
    {0},
};

const struct command stat_command = {
    .name = "stat",
    .summary = "Count events",
    .usage = "[OPTIONS] -- COMMAND...\n[OPTIONS] (-p PID | -t TID | -a) [--duration SECONDS]",
    .description = "Counts events in a command with its threads and children, in running processes "
                   "or on whole CPUs, and prints them as perf stat does. It exits with the "
                   "command's status.",
    .examples = "corecut stat -- python3 app.py\n"
                "# Means of five runs, for a script\n"
                "corecut stat -r 5 -x, -e cycles,instructions -o counts.csv -- ./tool\n"
                "sudo corecut stat -I 1000 -e 'syscalls:sys_enter_write' -p 1234",
    .groups = (const struct option_group[]){{"Targets", recording_target_options, AT(recording),
                                             recording_deinit},
                                            {"Counting", recording_event_choice, AT(recording)},
                                            {NULL, counting_options},
                                            {"Output", output_options},
                                            {0}},
    .operands = OPERANDS_COMMAND,
    .settings_size = sizeof(struct stat_settings),
    .defaults = &(struct stat_settings){.repeats = 1, .log_fd = STDOUT_FILENO},
    .run = run_stat,
};
