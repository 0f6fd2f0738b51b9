#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fs/file.h"
#include "base/fs/output_file.h"
#include "base/text.h"
#include "cli/commands/reading.h"
#include "cli/commands/recording.h"
#include "cli/framework/messages.h"
#include "output/report/report.h"
#include "top/top.h"

enum { DEFAULT_WINDOW_SECONDS = 10, DEFAULT_ROWS = 20 };
#define SHORTEST_DELAY_NS (100 * NS_PER_MS)

struct top_settings {
    struct recording_settings recording;
    struct reading_settings reading;
    struct table_options table;
    const char *sort;
    uint64_t delay_ns, window_ns, rows;
    double percent_limit;
    enum toggle children;
    bool stdio, zero, show_samples;
};

static struct error *print_table(void *context, struct recent *recent)
{
    struct top_settings *settings = context;
    struct profile *profile = &recent->profile;
    SCOPED(selection_deinit)
    struct selection selection =
        selection_of(profile, &settings->reading.filter, settings->reading.frames);
    SCOPED(sections_deinit) section_vec sections;
    sections_init(&sections, profile, GROUP_NEVER,
                  catalog_memory_event(&profile->catalog, LIVE_BYTES));
    struct report_request request = {
        .selection = &selection,
        .sections = &sections,
        .table = settings->table,
        .style = {
            .percent_limit = settings->percent_limit,
            .row_limit = settings->rows,
            .show_samples = settings->show_samples,
            .colour = colour_allowed(STDOUT_FILENO),
            .short_names = reading_shortens_names(&settings->reading, STDOUT_FILENO),
            .policies = settings->reading.input.policies,
        }};
    request.table.chains = false;
    SCOPED(output_file_deinit) struct output_file file = {0};
    TRY(output_file_open(&file, NULL));
    if (settings->recording.options.memory)
        buffer_add_string(&file.out, "# Held now\n");
    else
        buffer_printf(&file.out, "# The last %.1f s\n", (double)recent->span_ns / NS_PER_SECOND);
    report_write_text(&file.out, &request);
    return output_file_commit(&file);
}

static char *title_of(const struct recording_settings *recording)
{
    const struct record_options *options = &recording->options;
    if (record_follows_command(options))
        return xstrdup(text_base_name(options->command.arguments[0]));
    if (recording->pids.count || recording->tids.count)
        return recording->pids.count ? xasprintf("pid %s", recording->pids.items[0])
                                     : xasprintf("tid %s", recording->tids.items[0]);
    return xstrdup("system");
}

/* Keeps the command from taking our keys and from spoiling the screen. The caller closes both. */
static struct error *hold_output(struct child_options *command, int *output_fd, int *input_fd)
{
    if (isatty(STDIN_FILENO))
        command->input_fd = *input_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    /* A file without a name, since a talkative command would fill memory. */
    *output_fd = open("/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (*output_fd < 0)
        *output_fd = memfd_create("output", MFD_CLOEXEC);
    command->output_fd = *output_fd;
    if (command->input_fd < 0 || command->output_fd < 0)
        return error_system(errno, "cannot hold the command's output");
    if (isatty(STDERR_FILENO))
        command->error_fd = *output_fd;
    return NULL;
}

static void print_held_output(int fd)
{
    char block[16384];
    ssize_t size;
    for (off_t at = 0; fd >= 0 && (size = pread(fd, block, sizeof block, at)) > 0; at += size)
        write_all(STDOUT_FILENO, block, size);
}

static struct error *prepare(struct top_settings *settings, const struct invocation *invocation)
{
    struct record_options *options = &settings->recording.options;
    if (settings->delay_ns < SHORTEST_DELAY_NS)
        return error_usage("--delay is too short; give 0.1 seconds or more");
    settings->table = (struct table_options){
        .children = settings->children != TOGGLE_OFF,
        .ranking = settings->children == TOGGLE_ON ? RANK_CHILDREN : RANK_SELF,
        .chains = true,
        .chain_order = settings->children == TOGGLE_ON ? ORDER_CALLER : ORDER_CALLEE,
        .raw_rows = settings->reading.input.policies.raw_rows,
    };
    TRY(sort_order_parse(&settings->table.order, settings->sort ?: "comm,dso,symbol"));
    if (sort_order_has(&settings->table.order, SORT_TIME))
        return error_usage("top shows only the present; record, and use report --sort time");
    if (settings->reading.input.policies.raw_stacks)
        settings->reading.frames = FRAMES_ALL;
    settings->reading.wall = options->wall;
    settings->stdio |= !is_capable_terminal(STDOUT_FILENO);
    options->sample_cpu |= sort_order_has(&settings->table.order, SORT_CPU);
    /* As with perf, no target means the whole system. */
    options->system_wide |= !invocation->operands.count && !settings->recording.pids.count &&
                            !settings->recording.tids.count;
    if (!settings->stdio)
        settings->table.ranking = browser_ranking(settings->children, &settings->table);
    return recording_prepare(&settings->recording, invocation);
}

static struct error *run_top(void *context, struct invocation *invocation)
{
    struct top_settings *settings = context;
    TRY(prepare(settings, invocation));
    SCOPED_FREE char *title = title_of(&settings->recording);
    uint64_t segments = (settings->window_ns + settings->delay_ns / 2) / settings->delay_ns;
    struct top_options top = {
        .reading = &settings->reading,
        .recording = &settings->recording.options,
        .view = {.title = title,
                 .filter = settings->reading.filter,
                 .frames = settings->reading.frames,
                 .table = settings->table,
                 .input = &settings->reading.input,
                 .event = NO_ID,
                 .percent_limit = settings->percent_limit,
                 .short_names = reading_shortens_names(&settings->reading, STDOUT_FILENO),
                 .show_samples = settings->show_samples,
                 .is_live = true,
                 .keeps_order = settings->sort || settings->table.raw_rows},
        .delay_ns = settings->delay_ns,
        .most_segments = settings->zero ? 1 : MAX(1, segments),
        .colour = colour_allowed(STDOUT_FILENO),
        .print = settings->stdio ? print_table : NULL,
        .context = settings,
        .observer = &terminal_observer};
    SCOPED_FD int output_fd = -1;
    SCOPED_FD int input_fd = -1;
    SCOPED(held_notes_deinit) struct held_notes notes = {0};
    if (!settings->stdio && top.recording->command.arguments)
        TRY(hold_output(&top.recording->command, &output_fd, &input_fd));
    struct error *error = top_run(&top, &notes);
    print_held_output(output_fd);
    if (!settings->stdio)
        held_notes_release(&notes, &terminal_observer);
    return error;
}

#define AT(member) offsetof(struct top_settings, member)

static const struct option options[] = {
    OPTION('d', "delay", "SECONDS", "Refresh this often (default: 2)", option_duration,
           AT(delay_ns)),
    OPTION(0, "window", "SECONDS", "Show this much of the past (default: 10)", option_duration,
           AT(window_ns)),
    FLAG('i', "no-inherit", "Leave out children and new threads", AT(recording.options.no_inherit)),
    FLAG('z', "zero", "Show only what came since the last refresh", AT(zero)),
    OPTION('s', "sort", "KEYS", "What tells rows apart, as for report (default: comm,dso,symbol)",
           option_text, AT(sort)),
    OPTION(0, "children", NULL,
           "Rank by Children, or leave that column out (default: rank by Cost, and text by Self)",
           option_toggle, AT(children)),
    FLAG('n', "show-nr-samples", "Add a column of sample counts", AT(show_samples)),
    FLAG(0, "stdio", "Print a table at each refresh, also on a terminal", AT(stdio)),
    OPTION('E', "entries", "N", "Print this many rows; 0 for all (default: 20)", option_number,
           AT(rows)),
    OPTION(0, "comms", "LIST", "Only these thread names", option_text, AT(reading.filter.comms)),
    OPTION(0, "dsos", "LIST", "Only these libraries or Python files", option_text,
           AT(reading.filter.dsos)),
    OPTION(0, "symbols", "LIST", "Only these functions", option_text, AT(reading.filter.symbols)),
    FLAG(0, "no-idle", "Leave out the kernel's idle loop", AT(reading.filter.no_idle)),
    FLAG('K', "hide_kernel_symbols", "Leave out the kernel's rows", AT(reading.filter.no_kernel)),
    FLAG('U', "hide_user_symbols", "Only the kernel's rows", AT(reading.filter.no_user)),
    OPTION(0, "percent-limit", "PERCENT", "Leave out rows below this", option_real,
           AT(percent_limit)),
    IGNORED('g', NULL, NULL, NULL),
    IGNORED(0, "call-graph", "MODE", NULL),
    IGNORED(0, "tui", NULL, NULL),
    {0},
};

const struct command top_command = {
    .name = "top",
    .summary = "Watch where the cost goes, live",
    .usage = "[OPTIONS] -p PID\n[OPTIONS] -- COMMAND...\n[OPTIONS] [-a]",
    .description =
        "Shows the table of report for the last few seconds of a process, a command or, "
        "without a target, the whole system. The key ? lists the keys. It writes no file. "
        "Without a terminal it prints a table at each refresh.",
    .examples = "sudo corecut top -p 1234\n"
                "sudo corecut top -- python3 app.py\n"
                "sudo corecut top --no-idle --window 30",
    .groups = GROUPS(RECORDING_GROUPS(AT(recording)), GROUP("Table", options, 0),
                     GROUP("Frames", frame_options, AT(reading)),
                     GROUP(NULL, own_options, AT(reading)), GROUP(NULL, focus_options, AT(reading)),
                     GROUP(NULL, idle_thread_options, AT(reading))),
    .operands = OPERANDS_COMMAND,
    .settings_size = sizeof(struct top_settings),
    .defaults = &(struct top_settings){.delay_ns = 2 * NS_PER_SECOND,
                                       .window_ns = DEFAULT_WINDOW_SECONDS * NS_PER_SECOND,
                                       .rows = DEFAULT_ROWS},
    .run = run_top,
};
