#include "cli/framework/help.h"

#include "base/fs/output_file.h"
#include "base/text.h"

enum { WIDTH = 80, HELP_COLUMN = 28 };

/* Starts where the line already stands, at `indent`. */
static void add_wrapped(struct buffer *out, const char *text, size_t indent)
{
    size_t column = indent;
    while (*text) {
        size_t length = strcspn(text, " \n");
        if (column > indent && column + 1 + length > WIDTH) {
            buffer_printf(out, "\n%*s", (int)indent, "");
            column = indent;
        }
        buffer_add_repeated(out, ' ', column > indent);
        buffer_add(out, text, length);
        column += length + (column > indent);
        text += length;
        if (*text == '\n') {
            buffer_add_char(out, '\n');
            column = indent;
        }
        text += *text != 0;
    }
    buffer_add_char(out, '\n');
}

static void add_lines(struct buffer *out, const char *prefix, const char *lines)
{
    do {
        int length = (int)strcspn(lines, "\n");
        buffer_printf(out, "%s%.*s\n", prefix, length, lines);
        lines += length + (lines[length] == '\n');
    } while (*lines);
}

static void add_option(struct buffer *out, const struct option *option)
{
    SCOPED(buffer_deinit) struct buffer left = {0};
    if (option->letter)
        buffer_printf(&left, "  -%c%s", option->letter, option->name ? ", " : "");
    else
        buffer_add_string(&left, "      ");
    if (option->name)
        buffer_printf(&left, "--%s%s", option->parse == option_toggle ? "[no-]" : "", option->name);
    if (option->value)
        buffer_printf(&left, "%s%s", option_value_is_joined(option) ? "" : " ", option->value);
    if (left.size + 2 > HELP_COLUMN)
        buffer_printf(out, "%s\n%*s", buffer_string(&left), HELP_COLUMN, "");
    else
        buffer_printf(out, "%-*s", HELP_COLUMN, buffer_string(&left));
    add_wrapped(out, option->help, HELP_COLUMN);
}

static void describe_command(struct buffer *out, const struct command *command)
{
    SCOPED_FREE char *prefix = xasprintf("  corecut %s ", command->name);
    buffer_add_string(out, "Usage:\n");
    add_lines(out, prefix, command->usage);
    buffer_add_char(out, '\n');
    add_wrapped(out, command->description, 0);
    for (const struct option_group *group = command->groups; group->options; group++) {
        if (group->title)
            buffer_printf(out, "\n%s:\n", group->title);
        for (const struct option *option = group->options; option->parse; option++)
            if (option_is_listed(option))
                add_option(out, option);
    }
    buffer_add_string(out, "\nExamples:\n");
    add_lines(out, "  ", command->examples);
}

static void list_commands(struct buffer *out)
{
    buffer_add_string(
        out,
        "corecut: " PROGRAM_SUMMARY "\n\n"
        "Usage:\n  corecut COMMAND [OPTIONS]\n"
        "  corecut --sudo COMMAND [OPTIONS]    as root, with your PATH\n  corecut --version\n\n"
        "Commands:\n");
    for (const struct command *const *command = commands; *command; command++)
        buffer_printf(out, "  %-14s%s\n", (*command)->name, (*command)->summary);
    buffer_add_string(out, "\nTo begin:\n  sudo corecut record -- python3 app.py\n"
                           "  corecut report\n");
}

/* perf's commands that corecut lacks, and what to do instead. */
static const struct {
    const char *name, *remedy;
} perf_commands[] = {
    {.name = "archive", .remedy = "copy the recording alone, as the names are in it"},
    {.name = "bench", .remedy = "use perf for it"},
    {.name = "buildid-cache", .remedy = "name a folder of binaries with --symfs when reading"},
    {.name = "c2c", .remedy = "use perf for it"},
    {.name = "config", .remedy = "pass options, as corecut reads no settings"},
    {.name = "data", .remedy = "convert with corecut export, or report --json"},
    {.name = "ftrace", .remedy = "use perf for it"},
    {.name = "inject", .remedy = "read the recording as it is"},
    {.name = "kmem", .remedy = "use record -e 'kmem:*', or record --memory for a program's own"},
    {.name = "kvm", .remedy = "use perf for it"},
    {.name = "lock", .remedy = "record --wall shows who waits for a lock"},
    {.name = "mem", .remedy = "use record -d -W, and script -F +addr,+data_src,+weight"},
    {.name = "probe", .remedy = "add the probe with perf, and record it with -e"},
    {.name = "sched", .remedy = "use record --wall, or record -e 'sched:*'"},
    {.name = "test", .remedy = "corecut doctor says what works on this machine"},
    {.name = "timechart", .remedy = "export -o NAME.html has a timeline"},
    {.name = "trace", .remedy = "use record -e 'syscalls:*', and then script"},
};

struct error *find_command(const char *name, const struct command **command)
{
    const struct command *nearest = commands[0];
    for (const struct command *const *other = commands; *other; other++)
        if (text_distance(name, (*other)->name) < text_distance(name, nearest->name))
            nearest = *other;
    if (text_equals(name, nearest->name)) {
        *command = nearest;
        return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(perf_commands); i++)
        if (text_equals(name, perf_commands[i].name))
            return error_usage("perf's command '%s' is not supported; %s", name,
                               perf_commands[i].remedy);
    if (text_is_slip_for(name, nearest->name))
        return error_usage("there is no command '%s'; did you mean '%s'?", name, nearest->name);
    return error_usage("there is no command '%s'; 'corecut help' lists them", name);
}

enum help_format { HELP_TEXT, HELP_MAN, HELP_BASH, HELP_ZSH };

static struct error *print_as(enum help_format format, const struct command *command)
{
    SCOPED(output_file_deinit) struct output_file file = {0};
    TRY(output_file_open(&file, NULL));
    if (format == HELP_MAN)
        manual_write(&file.out, command);
    else if (format == HELP_BASH)
        completion_write_bash(&file.out);
    else if (format == HELP_ZSH)
        completion_write_zsh(&file.out);
    else if (command)
        describe_command(&file.out, command);
    else
        list_commands(&file.out);
    return output_file_commit(&file);
}

struct error *help_print(const struct command *command)
{
    return print_as(HELP_TEXT, command);
}

static struct error *run_help(void *format, struct invocation *invocation)
{
    const struct command *command = NULL;
    if (invocation->operands.count)
        TRY(find_command(invocation->operands.items[0], &command));
    return print_as(*(enum help_format *)format, command);
}

static const struct option options[] = {
    OPTION(0, "format", "text|man|bash|zsh", "Write a manual page, or a shell's completion script",
           option_choice, 0),
    {0},
};

const struct command help_command = {
    .name = "help",
    .summary = "Explain a command",
    .usage = "[COMMAND]",
    .description = "Lists the commands, or shows the options of one, with examples.",
    .examples = "corecut help record\n"
                "source <(corecut help --format bash)",
    .groups = GROUPS(GROUP("Options", options, 0)),
    .settings_size = sizeof(enum help_format),
    .operands = OPERANDS_WORDS,
    .run = run_help,
};
