#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/containers/map.h"
#include "base/fs/file.h"
#include "base/fs/output_file.h"
#include "base/text.h"
#include "cli/commands/recording.h"
#include "cli/framework/messages.h"
#include "cli/framework/result_file.h"
#include "output/count_text.h"
#include "sys/interrupt.h"
#include "sys/users.h"

struct stat_settings {
    struct recording_settings recording;
    struct count_style style;
    const char *output, *before, *after;
    uint64_t repeats, interval_ms, most_intervals, timeout_ms, log_fd, detail;
    bool append, unscaled, per_thread, counts_nothing, syncs;
};

struct printer {
    const struct stat_settings *settings;
    count_table_vec tables;
    struct map table_of_tid; /* its place plus one */
    struct output_file file; /* a new one that is written in place is opened for the first table */
    bool is_in_place, has_printed;
};

static void clear_tables(struct printer *printer)
{
    vec_for_each (table, &printer->tables)
        count_table_deinit(table);
    vec_deinit(&printer->tables);
    map_deinit(&printer->table_of_tid);
}

static void printer_deinit(struct printer *printer)
{
    clear_tables(printer);
    output_file_deinit(&printer->file);
}

static struct error *open_in_place(struct output_file *file, const char *path)
{
    bool is_new;
    TRY(output_file_open_in_place(file, path, &is_new));
    if (is_new)
        invoking_user_give_file(file->fd);
    return NULL;
}

/* A file is made or emptied only now, so that a command that cannot start changes nothing. */
static struct error *begin_in_place(struct printer *printer)
{
    if (!printer->file.path)
        TRY(open_in_place(&printer->file, printer->settings->output));
    if (!printer->settings->append && ftruncate(printer->file.fd, 0) != 0)
        printer->file.write_error = errno;
    return NULL;
}

static struct error *print_tables(void *context)
{
    struct printer *printer = context;
    if (!printer->tables.count)
        return NULL;
    if (printer->is_in_place && !printer->has_printed)
        TRY(begin_in_place(printer));
    count_text_write(&printer->file.out, &printer->tables, &printer->settings->style,
                     !printer->has_printed);
    buffer_flush(&printer->file.out);
    clear_tables(printer);
    printer->has_printed = true;
    return printer->file.write_error ? output_file_commit(&printer->file) : NULL;
}

static struct error *take_tally(void *context, const struct counted_interval *tally)
{
    struct printer *printer = context;
    struct map_entry *place = map_insert(&printer->table_of_tid, tally->tid);
    if (!place->value) {
        vec_push(&printer->tables,
                 (struct count_table){.list = &printer->settings->recording.events,
                                      .thread = tally->thread ? xstrdup(tally->thread) : NULL});
        place->value = printer->tables.count;
    }
    count_table_add(&printer->tables.items[place->value - 1], tally);
    return NULL;
}

static struct error *borrow_log_fd(struct output_file *file, uint64_t fd)
{
    int flags = fd > INT_MAX ? -1 : fcntl((int)fd, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)
        return error_usage("the descriptor of --log-fd is not open for writing; open it, as with "
                           "3>FILE");
    output_file_borrow(file, (int)fd, "the counts");
    return NULL;
}

/* Intervals are written in place, so that they can be watched as they come. */
static struct error *open_output(struct printer *printer)
{
    const struct stat_settings *settings = printer->settings;
    const char *path = settings->output;
    if (!path)
        return borrow_log_fd(&printer->file, settings->log_fd);
    if (text_equals(path, "-") || !(settings->append || settings->interval_ms))
        return result_file_open(&printer->file, path);
    struct stat status;
    TRY(error_remedy(inspect_path(path, &status), "remove it, or choose another place with -o"));
    if (output_is_stream(path, &status))
        return result_file_open(&printer->file, path);
    printer->is_in_place = true;
    if (lstat(path, &status) == 0)
        return open_in_place(&printer->file, path);
    return result_file_check(path);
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
    const char *first = options->command.arguments ? *options->command.arguments : "";
    if (text_equals(first, "record") || text_equals(first, "report"))
        return error_usage("perf's 'stat %s' is not supported; save counts with --json -o FILE, or "
                           "give the path of a program of that name",
                           first);
    if (settings->most_intervals && !settings->interval_ms)
        return error_usage("--interval-count counts intervals; add -I MS");
    if (settings->style.lists_runs && settings->repeats == 1)
        return error_usage("--table lists repeated runs; add -r N");
    if (settings->per_thread && !record_attaches(options))
        return error_usage("--per-thread lists the threads that run already; add -p or -t");
    if (settings->counts_nothing && (options->events->events.count || settings->detail))
        return error_usage("--null counts no events; leave out -e and -d");
    if (MAX(settings->interval_ms, settings->timeout_ms) > UINT32_MAX)
        return error_usage("-I and --timeout take milliseconds; give a smaller number");
    return NULL;
}

/* A run is worthless if what prepares it has failed, but not if what tidies up after it has. */
static struct error *run_once(const struct stat_settings *settings, const struct counting *counting,
                              int *status)
{
    int side_status = 0;
    if (settings->before)
        TRY(counting_run_shell(counting->options, settings->before, &side_status));
    if (side_status && !interrupt_count())
        return error_new("the command of --pre exited with %d; make it succeed", side_status);
    if (side_status)
        return NULL;
    if (settings->syncs)
        sync();
    TRY(counting_run(counting, status));
    if (settings->after)
        TRY(counting_run_shell(counting->options, settings->after, &side_status));
    *status = *status ?: side_status;
    return NULL;
}

static struct error *run_stat(void *context, struct invocation *invocation)
{
    struct stat_settings *settings = context;
    struct record_options *options = &settings->recording.options;
    TRY(recording_prepare(&settings->recording, invocation));
    settings->recording.options.leaves_out_children = true;
    options->duration_ns = settings->timeout_ms * NS_PER_MS ?: options->duration_ns;
    TRY(check_settings(settings));
    struct event_list *list = options->events;
    SCOPED_FREE char *subject = describe_subject(options);
    settings->style.subject = subject;
    settings->style.in_intervals = settings->interval_ms;
    SCOPED(printer_deinit) struct printer printer = {.settings = settings};
    struct counting counting = {.options = options,
                                .events_are_default = !list->events.count,
                                .unscaled = settings->unscaled,
                                .per_thread = settings->per_thread,
                                .interval_ns = settings->interval_ms * NS_PER_MS,
                                .most_intervals = settings->most_intervals,
                                .take_tally = take_tally,
                                .end_interval = print_tables,
                                .context = &printer};
    if (!settings->counts_nothing)
        TRY(counting_add_usual_events(options, settings->detail));
    if (settings->recording.all_user || settings->recording.all_kernel)
        event_list_limit_modes(list, settings->recording.all_user);
    TRY(open_output(&printer));
    for (uint64_t run = 0; (run < settings->repeats || !settings->repeats) && !interrupt_count();
         run++) {
        int status = 0;
        TRY(run_once(settings, &counting, &status));
        invocation->status = status ? status : invocation->status;
        options->observer = NULL; /* each run would say the same */
    }
    /* Among counts for a program to read, the note would be a bad line. */
    if (settings->output || !(settings->style.separator || settings->style.json))
        mention_missing_kernel(list);
    TRY(print_tables(&printer));
    return printer.file.path ? output_file_commit(&printer.file) : NULL;
}

static struct error *option_more(const struct option *option UNUSED, void *field,
                                 const char *value UNUSED)
{
    ++*(uint64_t *)field;
    return NULL;
}

#define AT(member) offsetof(struct stat_settings, member)

static const struct option counting_options[] = {
    OPTION('d', "detailed", NULL, "Add cache events; repeat for more", option_more, AT(detail)),
    OPTION('r', "repeat", "N", "Run N times, and show means with their errors; 0 runs until Ctrl-C",
           option_number, AT(repeats)),
    FLAG('i', "no-inherit", "Leave out new threads and children", AT(recording.options.no_inherit)),
    FLAG(0, "no-scale", "Do not scale up events that took turns on the counters", AT(unscaled)),
    OPTION(0, "timeout", "MS", "As --duration, in milliseconds", option_number, AT(timeout_ms)),
    FLAG('n', "null", "Count no events, and only time the command", AT(counts_nothing)),
    FLAG(0, "per-thread", "With -p or -t, give each thread its own rows", AT(per_thread)),
    OPTION(0, "pre", "COMMAND", "Run this in a shell before each run", option_text, AT(before)),
    OPTION(0, "post", "COMMAND", "Run this in a shell after each run", option_text, AT(after)),
    FLAG('S', "sync", "Write cached data to the disks before each run", AT(syncs)),
    UNSUPPORTED('A', "no-aggr", "count on one CPU with -C"),
    UNSUPPORTED('M', "metrics", "name the events with -e"),
    UNSUPPORTED('T', "transaction", "name the events with -e"),
    UNSUPPORTED(0, "for-each-cgroup", "count in one control group with -G"),
    UNSUPPORTED(0, "interval-clear", "leave it out, and the intervals follow each other"),
    UNSUPPORTED(0, "metric-only", "take the metrics from -x or --json"),
    UNSUPPORTED(0, "per-core", "count on a core's CPUs with -C"),
    UNSUPPORTED(0, "per-die", "count on a die's CPUs with -C"),
    UNSUPPORTED(0, "per-node", "count on a node's CPUs with -C"),
    UNSUPPORTED(0, "per-socket", "count on a socket's CPUs with -C"),
    UNSUPPORTED(0, "summary", "leave out -I for the totals"),
    UNSUPPORTED(0, "topdown", "name the topdown events with -e"),
    {0},
};

static const struct option output_options[] = {
    OPTION('x', "field-separator", "TEXT", "Print fields with this between them", option_text,
           AT(style.separator)),
    FLAG('j', "json-output", "Print a JSON object for each event", AT(style.json)),
    OPTION('I', "interval-print", "MS", "Print the counts of each such interval", option_number,
           AT(interval_ms)),
    OPTION(0, "interval-count", "N", "Stop after this many intervals", option_number,
           AT(most_intervals)),
    FLAG(0, "table", "With -r, list the time of each run", AT(style.lists_runs)),
    OPTION('o', "output", "FILE", "Write here, or - for standard output (default: standard error)",
           option_text, AT(output)),
    FLAG(0, "append", "Add to the file of -o", AT(append)),
    OPTION(0, "log-fd", "FD", "Write to this descriptor", option_number, AT(log_fd)),
    IGNORED('B', "big-num", NULL, NULL),
    {0},
};

const struct command stat_command = {
    .name = "stat",
    .summary = "Count events",
    .usage = "[OPTIONS] -- COMMAND...\n[OPTIONS] (-p PID | -t TID | -a) [--duration SECONDS]",
    .description = "Counts events in a command with its threads and children, in running processes "
                   "or on whole CPUs, and prints them to standard error as perf stat does. It "
                   "exits with the command's status.",
    .examples = "corecut stat -- python3 app.py\n"
                "# Means of five runs, for a script\n"
                "corecut stat -r 5 -x, -e cycles,instructions -o counts.csv -- ./tool\n"
                "sudo corecut stat -I 1000 -e 'syscalls:sys_enter_write' -p 1234",
    .groups = GROUPS(
        TARGET_GROUP(AT(recording)), GROUP("Counting", recording_event_choice, AT(recording)),
        GROUP(NULL, counting_options, 0), GROUP(NULL, recording_limit_options, AT(recording)),
        GROUP("Output", output_options, 0)),
    .operands = OPERANDS_COMMAND,
    .settings_size = sizeof(struct stat_settings),
    .defaults = &(struct stat_settings){.repeats = 1, .log_fd = STDERR_FILENO},
    .run = run_stat,
};
