#include <inttypes.h>
#include <signal.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/host.h"
#include "base/fs/output_file.h"
#include "base/percent.h"
#include "base/text.h"
#include "cli/commands/export.h"
#include "cli/commands/record_block.h"
#include "cli/commands/recording.h"
#include "cli/commands/summary.h"
#include "cli/framework/messages.h"
#include "cli/framework/shell_pipeline.h"
#include "perfdata/attr.h"
#include "record/capture.h"
#include "record/recorder.h"
#include "record/sampling.h"
#include "record/write/destination.h"
#include "sys/interrupt.h"

struct record_settings {
    struct recording_settings recording;
    struct record_output output;
    bool quiet, dry_run, step, block;
    bool is_set_aside; /* a result: see struct record_summary */
};

static struct error *option_call_graph(const struct option *option UNUSED, void *field,
                                       const char *value)
{
    struct record_options *options = field;
    SCOPED_FREE char *mode = xstrndup(value, strcspn(value, ","));
    const char *limit = value[strlen(mode)] ? value + strlen(mode) + 1 : NULL;
    uint64_t size = 0;
    options->no_stacks = text_equals(mode, "none") || text_equals(mode, "no");
    bool is_dwarf = text_equals(mode, "dwarf");
    if (!(options->no_stacks || is_dwarf || text_equals(mode, "fp") || text_equals(mode, "lbr")) ||
        (limit && (!text_to_u64(limit, &size) || !size || size > INT32_MAX)))
        return error_usage("'%s' is not one of fp, lbr, dwarf, dwarf,BYTES and none", value);
    options->stack_size = is_dwarf ? size : 0;
    return NULL;
}

static struct error *option_branches(const struct option *option UNUSED, void *field,
                                     const char *value)
{
    return branch_filter_parse(value ? value : "any", field);
}

static struct error *option_compress(const struct option *option UNUSED, void *field,
                                     const char *value)
{
    enum { HIGHEST_LEVEL = 22 };
    uint64_t level = 1;
    /* cargo-flamegraph writes -z=3. */
    if (value && (!text_to_u64(value + (*value == '='), &level) || level > HIGHEST_LEVEL))
        return error_usage("'%s' is not a level from 0 to %d", value, HIGHEST_LEVEL);
    *(int *)field = (int)level;
    return NULL;
}

static struct error *option_method(const struct option *option, void *field, const char *value)
{
    const struct capture_method **method = field;
    *method = capture_method_named(value);
    return *method ? NULL : error_usage("'%s' is not one of %s", value, option->value);
}

static struct error *option_clock(const struct option *option UNUSED, void *field,
                                  const char *value)
{
    static const struct {
        const char *name, *short_name;
        clockid_t id;
    } clocks[] = {
        {.name = "monotonic", .short_name = "mono", .id = CLOCK_MONOTONIC},
        {.name = "monotonic_raw", .short_name = "raw", .id = CLOCK_MONOTONIC_RAW},
        {.name = "realtime", .short_name = "real", .id = CLOCK_REALTIME},
        {.name = "boottime", .short_name = "boot", .id = CLOCK_BOOTTIME},
        {.name = "tai", .short_name = "tai", .id = CLOCK_TAI},
    };
    const char *name = value + (strncasecmp(value, "CLOCK_", 6) ? 0 : 6);
    uint64_t number;
    for (size_t i = 0; i < COUNT_OF(clocks); i++)
        if (!strcasecmp(name, clocks[i].name) || !strcasecmp(name, clocks[i].short_name) ||
            (text_to_u64(value, &number) && number == (uint64_t)clocks[i].id)) {
            *(clockid_t *)field = clocks[i].id + 1;
            return NULL;
        }
    return error_usage("'%s' is not one of mono, raw, real, boot and tai", value);
}

/* As in perf, a size has a capital letter, and a time a small one. */
static struct error *option_size(const struct option *option UNUSED, void *field, const char *value)
{
    static const char units[] = "BKMG";
    char *rest;
    uint64_t number = strtoull(value, &rest, 10);
    const char *unit = *rest && !rest[1] ? strchr(units, *rest) : NULL;
    if (!unit || !number || number > UINT32_MAX)
        return error_usage("'%s' is not a size with B, K, M or G, such as 100M", value);
    *(uint64_t *)field = number << 10 * (unit - units);
    return NULL;
}

static struct error *option_switch_output(const struct option *option, void *field,
                                          const char *value)
{
    struct record_output *output = field;
    output->stamps_ends = true;
    output->switches_on_signal = !value || text_equals(value, "signal");
    if (output->switches_on_signal || succeeds(option_size(option, &output->segment_bytes, value)))
        return NULL;
    /* A bare number could be either. */
    if (value[strspn(value, "0123456789")] &&
        succeeds(option_duration(option, &output->segment_ns, value)))
        return NULL;
    return error_usage("'%s' is not signal, a size such as 100M or a time such as 30s", value);
}

static struct error *print_attributes(const struct record_options *options)
{
    SCOPED(sampling_plan_deinit) struct sampling_plan plan = {0};
    SCOPED(output_file_deinit) struct output_file file = {0};
    TRY(sampling_plan_init(&plan, options, 0));
    TRY(output_file_open(&file, NULL));
    for (uint32_t i = 0; i < sampled_event_count(&plan); i++) {
        buffer_printf(&file.out, "name = %s", plan.list.events.items[i].name);
        attr_write_fields(&file.out, &plan.list.events.items[i].attr);
        buffer_add_char(&file.out, '\n');
    }
    return output_file_commit(&file);
}

static void say_summary(const struct record_summary *summary,
                        const struct record_settings *settings)
{
    const struct record_output *output = &settings->output;
    SCOPED(buffer_deinit) struct buffer line = {0};
    buffer_printf(&line, "%" PRIu64 " sample%s", summary->samples,
                  summary->samples == 1 ? "" : "s");
    if (summary->off_cpu_samples)
        buffer_printf(&line, " (%" PRIu64 " off-CPU)", summary->off_cpu_samples);
    if (summary->await_samples || summary->dropped_chains)
        buffer_printf(&line, " (%" PRIu64 " of awaits, and %" PRIu64 " dropped as they changed)",
                      summary->await_samples, summary->dropped_chains);
    buffer_printf(&line, " at %.0f Hz", summary->rate);
    if (summary->throttled)
        buffer_add_string(&line, " (throttled by the kernel)");
    if (summary->skipped_ticks)
        buffer_printf(&line, " (timer ticks skipped: %" PRIu64 ")", summary->skipped_ticks);
    buffer_printf(&line, ", %.2f%% lost, %.2f%% truncated",
                  percent_of(summary->lost, summary->lost + summary->samples),
                  percent_of(summary->truncated, summary->samples));
    if (summary->cpu_time.counted) {
        buffer_add_string(&line, ", ");
        cpu_time_describe(&line, &summary->cpu_time);
    }
    if (settings->recording.options.memory)
        buffer_printf(&line, ", and %" PRIu64 " sampled allocations", summary->allocations);
    buffer_printf(&line, "; wrote %.2f MB to ", (double)summary->bytes / 1e6);
    if (record_makes_series(output) && !summary->is_set_aside)
        buffer_printf(&line, "%" PRIu64 " file%s %s.*", summary->files,
                      summary->files == 1 ? "" : "s", output->path);
    else
        buffer_add_string(&line,
                          text_equals(output->path, "-") ? STANDARD_OUTPUT_NAME : output->path);
    if (summary->is_set_aside)
        buffer_add_string(&line, FAILED_RECORDING_SUFFIX);
    if (output->keep && summary->files > output->keep)
        buffer_printf(&line, ", and kept the newest %" PRIu64, output->keep);
    if (summary->lost)
        buffer_printf(&line, "; %" PRIu64 " lost, %s", summary->lost,
                      settings->step ? "as a process ended before its mappings were read"
                                     : "so raise -m or lower the rate");
    say("%s", buffer_string(&line));
}

/* The shell would have said so, and it too passes over Ctrl-C and a closed pipe. */
static void say_fatal_signal(int signal)
{
    if (signal && signal != SIGINT && signal != SIGPIPE && !interrupt_count())
        say("the command was ended by signal %d (%s)", signal, strsignal(signal));
}

/* Only for a person, and only where one file can be read back in a moment. */
static bool ends_with_answer(const struct record_summary *summary,
                             const struct record_settings *settings)
{
    enum { MOST_BYTES = 200 << 20 };
    struct stat status;
    const char *path = settings->output.path;
    return isatty(STDERR_FILENO) && !settings->quiet && !record_makes_series(&settings->output) &&
           !summary->is_set_aside && summary->bytes <= MOST_BYTES && !text_equals(path, "-") &&
           stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static struct error *record(struct record_settings *settings, struct invocation *invocation)
{
    struct record_options *options = &settings->recording.options;
    if (settings->output.keep && !record_makes_series(&settings->output))
        return error_usage("--keep counts rotated files; add --rotate SECONDS");
    if (settings->step && !HOST_CAN_STEP)
        return error_usage("--step works only on x86-64; leave it out");
    if (options->memory && record_clock(options) != CLOCK_MONOTONIC)
        return error_usage("--memory keeps its times on one clock; use -k mono");
    if (settings->step && settings->recording.all_kernel)
        return error_usage("--step cannot enter the kernel; leave out --all-kernel");
    if (settings->step && (options->method || settings->dry_run))
        return error_usage("--step opens no events; leave out --method and --dry-run");
    if (settings->step) {
        options->method = &step_method;
        options->no_stacks = true;
    }
    TRY(recording_prepare(&settings->recording, invocation));
    if ((settings->recording.all_user || settings->recording.all_kernel) && !settings->step) {
        if (!record_first_event(options))
            TRY(event_list_parse(options->events, sampling_default_event(options)));
        event_list_limit_modes(options->events, settings->recording.all_user);
    }
    options->gives_advice = true;
    if (settings->quiet)
        options->observer = NULL;
    if (text_equals(settings->output.path, "-"))
        options->command.output_fd = STDERR_FILENO;
    if (settings->dry_run)
        return print_attributes(options);
    if (settings->block && options->pids.count != 1)
        return error_usage("--block is for Python's corecut.record; leave it out");
    if (settings->block)
        TRY(record_block_open(options));

    SCOPED(recorder_scoped) struct recorder *recorder = NULL;
    TRY(recorder_create(options, &settings->output, &recorder));
    TRY(settings->block ? record_block_run(recorder) : recorder_run(recorder));
    say_fatal_signal(recorder_summary(recorder)->signal);
    settings->is_set_aside = recorder_summary(recorder)->is_set_aside;
    if (settings->is_set_aside)
        say("the command failed at once, so %s is still the last recording; this one is "
            "%s" FAILED_RECORDING_SUFFIX,
            settings->output.path, settings->output.path);
    if (!settings->quiet)
        say_summary(recorder_summary(recorder), settings);
    if (ends_with_answer(recorder_summary(recorder), settings))
        summary_print_opening(settings->output.path, settings->recording.options.wall &&
                                                         !settings->recording.event_words.count);
    invocation->status = recorder_summary(recorder)->status;
    return NULL;
}

/* The user did not choose this name, so a file that has it is no reason to fail. */
static char *name_recording_beside(const char *exported, bool quiet)
{
    size_t length = export_stem_length(exported);
    SCOPED_FREE char *usual = xasprintf("%.*s.data", (int)length, exported);
    if (succeeds(destination_check(usual)))
        return xstrdup(usual);
    char *other = xasprintf("%.*s.perf.data", (int)length, exported);
    if (!quiet)
        say("the name %s would displace a file that is not a recording; using %s", usual, other);
    return other;
}

/* A user who pipes the command's own output would otherwise go on to read an old perf.data. */
static const char *default_output(const struct record_settings *settings)
{
    if (!pipeline_reads_output() || record_makes_series(&settings->output))
        return "perf.data";
    if (!settings->quiet && !settings->dry_run)
        say("standard output is a pipe, so it gets the recording; to pipe the command's own output "
            "instead, add -o perf.data");
    return "-";
}

static struct error *run_record(void *context, struct invocation *invocation)
{
    struct record_settings *settings = context;
    if (!settings->output.path)
        settings->output.path = default_output(settings);
    const char *exported = settings->output.path;
    SCOPED_FREE char *recording = exported[export_stem_length(exported)]
                                      ? name_recording_beside(exported, settings->quiet)
                                      : NULL;
    if (recording && record_makes_series(&settings->output))
        return error_usage("--rotate makes many recordings; export the one that you want to see");
    if (recording)
        settings->output.path = recording;
    struct error *error = record(settings, invocation);
    if (!error && recording && !settings->dry_run && !settings->is_set_aside) {
        error = export_recording(recording, exported);
        if (!error && !settings->quiet)
            say("wrote %s", exported);
    }
    if (settings->block)
        record_block_close(error ? NULL : settings->output.path);
    return error;
}

#define AT(member) offsetof(struct record_settings, member)
#define OPTION_AT(member) AT(recording.options.member)

static const struct option sample_options[] = {
    IGNORED('g', NULL, NULL, "Accepted for perf's sake: stacks are always recorded"),
    OPTION(0, "call-graph", "MODE",
           "fp, lbr and dwarf all give whole stacks; dwarf,BYTES can raise how much is read; "
           "none gives no stacks",
           option_call_graph, AT(recording.options)),
    OPTION('b', "branch-any", NULL, "Record branch stacks", option_branches,
           OPTION_AT(branch_sample_type)),
    OPTION('j', "branch-filter", "FILTER", "Record these branches, as in any_call,u",
           option_branches, OPTION_AT(branch_sample_type)),
    FLAG(0, "step",
         "With -b: gather branch stacks by stepping the target in short bursts, which needs no "
         "hardware but slows it (default: -F 25)",
         AT(step)),
    FLAG('d', "data", "Record the data address", OPTION_AT(sample_address)),
    FLAG('W', "weight", "Record the weight", OPTION_AT(sample_weight)),
    FLAG(0, "sample-cpu", "Record the CPU", OPTION_AT(sample_cpu)),
    FLAG(0, "switch-events", "Record each context switch", OPTION_AT(switch_events)),
    OPTION('k', "clockid", "CLOCK",
           "Give times on this clock: mono (the default), raw, real, boot or tai", option_clock,
           OPTION_AT(clock_plus_one)),
    FLAG('i', "no-inherit", "Leave out children and new threads", OPTION_AT(no_inherit)),
    OPTION(0, "method", "bpf|agent|ptrace|perf",
           "Sample this way or fail (default: the first that works)", option_method,
           OPTION_AT(method)),
    FLAG(0, "dry-run", "Print the events' attributes and record nothing", AT(dry_run)),
    FLAG(0, "block", NULL, AT(block)),
    {0},
};

static const struct option perf_options[] = {
    IGNORED('T', "timestamp", NULL, NULL),
    IGNORED('P', "period", NULL, NULL),
    IGNORED('R', "raw-samples", NULL, NULL),
    IGNORED('B', "no-buildid", NULL, NULL),
    IGNORED('r', "realtime", "PRIORITY", NULL),
    IGNORED(0, "affinity", "MODE", NULL),
    IGNORED(0, "aio", "[=N]", NULL),
    IGNORED(0, "buildid-all", NULL, NULL),
    IGNORED(0, "buildid-mmap", NULL, NULL),
    IGNORED(0, "mmap-flush", "BYTES", NULL),
    IGNORED(0, "no-bpf-event", NULL, NULL),
    IGNORED(0, "no-buffering", NULL, NULL),
    IGNORED(0, "num-thread-synthesize", "N", NULL),
    IGNORED(0, "per-thread", NULL, NULL),
    IGNORED(0, "proc-map-timeout", "MS", NULL),
    IGNORED(0, "running-time", NULL, NULL),
    IGNORED(0, "sample-identifier", NULL, NULL),
    IGNORED(0, "strict-freq", NULL, NULL),
    IGNORED(0, "synth", "WHAT", NULL),
    IGNORED(0, "tail-synthesize", NULL, NULL),
    IGNORED(0, "threads", "[=SPEC]", NULL),
    IGNORED(0, "timestamp-boundary", NULL, NULL),
    UNSUPPORTED('I', "intr-regs", "a recording holds no registers, so use perf for those"),
    UNSUPPORTED('n', "no-samples", "use corecut stat"),
    UNSUPPORTED('s', "stat", "use corecut stat --per-thread, or report --sort tid"),
    UNSUPPORTED('S', "snapshot", "hardware traces need perf"),
    UNSUPPORTED('u', "uid", "list the user's processes with -p"),
    UNSUPPORTED(0, "all-cgroups", "choose control groups with -G"),
    UNSUPPORTED(0, "exclude-perf", "use --filter 'comm != corecut'"),
    UNSUPPORTED(0, "kcore", "leave it out, as the kernel's names are in the recording"),
    UNSUPPORTED(0, "kernel-callchains", "leave it out, or use --all-kernel"),
    UNSUPPORTED(0, "namespaces", "leave it out, as code in containers is named without it"),
    UNSUPPORTED(0, "overwrite", "keep the last moments with --rotate SECONDS --keep N"),
    UNSUPPORTED(0, "switch-output-event", "use --switch-output, and send SIGUSR2"),
    UNSUPPORTED(0, "user-callchains", "use --all-user, or read with --frames own"),
    UNSUPPORTED(0, "user-regs", "a recording holds no registers, so use perf for those"),
    {0},
};

static const struct option output_options[] = {
    OPTION('o', "output", "FILE",
           "Write here, or - for a pipe (default: perf.data, or the pipe of a pipeline); "
           "NAME.html, NAME.svg and the other names "
           "that export knows get that format, beside NAME.data",
           option_text, AT(output.path)),
    OPTION('z', "compression-level", "[=LEVEL]",
           "Compress with zstd, at level 1 or up to 22, as in -z9", option_compress,
           AT(output.compression_level)),
    OPTION(0, "rotate", "SECONDS", "Start a new file, FILE.TIME, this often", option_duration,
           AT(output.segment_ns)),
    OPTION(0, "keep", "N", "Keep only the newest N rotated files", option_number, AT(output.keep)),
    OPTION(0, "switch-output", "[=WHEN]",
           "Finish the file as FILE.TIME and start another: at SIGUSR2, at a size such as 100M, or "
           "after a time such as 30s",
           option_switch_output, AT(output)),
    OPTION(0, "switch-max-files", "N", "The same as --keep", option_number, AT(output.keep)),
    FLAG(0, "timestamp-filename", "Finish the file as FILE.TIME", AT(output.stamps_ends)),
    OPTION(0, "max-size", "SIZE", "Stop once this much is written, as in 1G", option_size,
           AT(output.most_bytes)),
    FLAG('N', "no-buildid-cache", "Do not leave Python's names in ~/.debug for perf",
         AT(output.no_perf_symbols)),
    FLAG('q', "quiet", "Print only errors", AT(quiet)),
    {0},
};

const struct command record_command = {
    .name = "record",
    .summary = "Sample a command, a running process or the whole system",
    .usage = "[OPTIONS] -- COMMAND...\n"
             "[OPTIONS] (-p PID | -t TID | -a) [--duration SECONDS]",
    .description =
        "Takes 999 samples a second, each with one stack of Python, native and kernel frames, and "
        "writes them to perf.data. Threads and children are followed, and only --step ever "
        "stops them. The default event is cpu-clock.\n\n"
        "With root it uses BPF. Without, it uses the best method left and says what is missing. "
        "Under sudo the command runs as you, and the file is yours.",
    .examples = "sudo corecut record -- python3 app.py\n"
                "# A running service, with the time that it spends blocked\n"
                "sudo corecut record --off-cpu -p 4242 --duration 30\n"
                "# Which line causes the disk writes?\n"
                "sudo corecut record -e block:block_rq_insert -- python3 app.py\n"
                "# Branch stacks for corecut pgo, on a machine that has no LBR\n"
                "corecut record -b --step -- ./app\n"
                "# The whole system, keeping the last hour\n"
                "sudo corecut record -a -F 99 -z --rotate 60 --keep 60",
    .groups = GROUPS(RECORDING_GROUPS(AT(recording)), GROUP("Samples", sample_options, 0),
                     GROUP(NULL, recording_limit_options, AT(recording)),
                     GROUP("Output", output_options, 0), GROUP(NULL, perf_options, 0)),
    .operands = OPERANDS_COMMAND,
    .settings_size = sizeof(struct record_settings),
    .run = run_record,
};
