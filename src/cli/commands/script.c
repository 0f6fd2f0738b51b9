#include "output/script/script.h"

#include <unistd.h>

#include "cli/commands/reading.h"
#include "cli/framework/command.h"
#include "cli/framework/messages.h"
#include "cli/framework/pager.h"
#include "input/perf/perf_data.h"

struct script_settings {
    struct reading_settings reading;
    struct script_options script;
    bool header_only;
};

static struct error *list_records(struct script_settings *settings, struct source *source,
                                  const struct window *window, struct output_file *file)
{
    struct reading_settings *reading = &settings->reading;
    SCOPED(catalog_deinit) struct catalog catalog = {.is_streamed = true};
    SCOPED(script_deinit)
    struct script script = {
        .file = file,
        .options = &settings->script,
        .filter = &reading->filter,
        .window = window,
        .view = {.catalog = &catalog,
                 .kind = reading->frames,
                 .packages.own_patterns = &reading->filter.own},
        .policies = reading->input.policies,
        .short_names = reading_shortens_names(reading, STDOUT_FILENO),
        .inlines = reading->inlines != TOGGLE_OFF,
        .code.search = {.symfs = reading->input.symfs,
                        .recorded_before = input_recording_date(source, &reading->input)}};
    struct sample_sink sink = script_sink(&script);
    TRY(input_read(&(struct reading){
        .source = source, .options = &reading->input, .catalog = &catalog, .sink = &sink}));
    script_write_header(&script);
    TRY(window_check(window, &catalog));
    return filter_check(&reading->filter, &catalog);
}

static struct error *run_script(void *context, struct invocation *invocation)
{
    struct script_settings *settings = context;
    struct reading_settings *reading = &settings->reading;
    SCOPED(source_deinit) struct source source = {0};
    SCOPED(window_deinit) struct window window = {0};
    if (invocation->operands.count)
        return error_usage(
            "unexpected argument '%s'; name the input with -i and fields with -F, and "
            "in place of perf's flamegraph and gecko scripts use corecut export",
            invocation->operands.items[0]);
    if (reading->wall)
        return error_usage("script lists each event as it was recorded; use --wall with report");
    if (settings->script.since_first && settings->script.since_last)
        return error_usage("--reltime and --deltatime exclude each other; choose one");
    TRY(reading_open(reading, reading_path(reading), &source, &window));
    /* On a terminal the lines themselves show progress, and a bar would write over them. */
    struct observer without_bar = {.note = terminal_observer.note};
    if (isatty(STDOUT_FILENO))
        reading->input.observer = &without_bar;
    SCOPED(pager_deinit) struct pager pager = {0};
    pager_open(&pager, source.complete);
    struct error *error = settings->header_only
                              ? perf_data_write_header(&source, &reading->input, &pager.file.out)
                              : list_records(settings, &source, &window, &pager.file);
    /* The lines before a damaged record are good. */
    bool is_write_error = pager.file.write_error;
    struct error *closing = pager_finish(&pager);
    bool reports_closing = is_write_error || !error;
    error_destroy(reports_closing ? error : closing);
    return reports_closing ? closing : error;
}

static struct error *option_fields(const struct option *option UNUSED, void *field,
                                   const char *value)
{
    return field_choice_parse(field, value);
}

#define AT(member) offsetof(struct script_settings, member)

static const struct option options[] = {
    OPTION('F', "fields", "LIST",
           "From comm, pid, tid, cpu, time, period, event, trace, addr, data_src, weight, ins_lat, "
           "ip, sym, symoff, dso, dsoff, srcline, srccode, insn, insnlen, brstack and brstacksym. "
           "+FIELD and -FIELD change the "
           "default; hw:, sw:, trace:, raw: or break: in front limits the list to such events",
           option_fields, AT(script.fields)),
    FLAG(0, "header", "Start with the recording's header", AT(script.header)),
    FLAG(0, "header-only", "Print only the header", AT(header_only)),
    FLAG(0, "show-mmap-events", "List mappings too", AT(script.mappings)),
    FLAG(0, "show-task-events", "List forks, execs, renames and exits too", AT(script.tasks)),
    FLAG(0, "show-switch-events", "List context switches too", AT(script.switches)),
    FLAG(0, "show-lost-events", "List losses too", AT(script.losses)),
    FLAG('G', "hide-call-graph", "One line a sample, without its stack", AT(script.hide_stacks)),
    OPTION(0, "max-stack", "N", "Print only the innermost N frames", option_number,
           AT(script.max_stack)),
    FLAG(0, "full-source-path", "Give srcline the file's whole path", AT(script.full_paths)),
    FLAG(0, "ns", "Give times in nanoseconds", AT(script.nanoseconds)),
    FLAG(0, "reltime", "Give times since the first line", AT(script.since_first)),
    FLAG(0, "deltatime", "Give times since the line before", AT(script.since_last)),
    FLAG(0, "wall", NULL, AT(reading.wall)),
    IGNORED(0, "no-itrace", NULL, NULL),
    IGNORED('v', "verbose", NULL, NULL),
    UNSUPPORTED('l', "list", "corecut has no scripts, so pipe the text into your program"),
    UNSUPPORTED(0, "xed", "annotate shows instructions"),
    UNSUPPORTED('s', "script", "pipe the text into your program"),
    UNSUPPORTED('g', "gen-script", "pipe the text into your program"),
    UNSUPPORTED('D', "dump-raw-trace", "the --show options list other records than samples"),
    UNSUPPORTED('L', "Latency", "leave it out"),
    UNSUPPORTED('I', "show-info", "--header has all that corecut reads of the machine"),
    UNSUPPORTED(0, "itrace", "hardware traces need perf"),
    UNSUPPORTED(0, "insn-trace", "hardware traces need perf"),
    UNSUPPORTED(0, "call-trace", "hardware traces need perf"),
    UNSUPPORTED(0, "per-event-dump", "export -e NAME writes one event"),
    UNSUPPORTED(0, "show-namespace-events", NULL),
    UNSUPPORTED(0, "show-round-events", NULL),
    UNSUPPORTED(0, "stitch-lbr", "record with corecut, whose stacks are whole"),
    {0},
};

const struct command script_command = {
    .name = "script",
    .summary = "List a recording's samples, as perf script does",
    .usage = "[-i FILE] [-F FIELDS]",
    .description = "Prints each sample in order of time, with its stack. Tools that read the "
                   "output of perf script, such as flame graph scripts, read this too.",
    .examples = "corecut script\n"
                "# One line a sample\n"
                "corecut script -G -F comm,tid,time,ip,sym\n"
                "# Feed a flame graph script\n"
                "corecut script | stackcollapse-perf.pl\n"
                "# Branch stacks, as llvm-profgen reads them\n"
                "corecut script --show-mmap-events -F ip,brstack",
    .groups = GROUPS(GROUP("Output", options, 0), LISTING_GROUPS(AT(reading))),
    .operands = OPERANDS_WORDS,
    .settings_size = sizeof(struct script_settings),
    .run = run_script,
};
