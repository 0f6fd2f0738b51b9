/* Manual pages, from the same tables as the help. */
#include <ctype.h>

#include "base/text.h"
#include "cli/framework/help.h"

static void add_roff(struct buffer *out, const char *text, size_t length)
{
    for (const char *at = text; at < text + length; at++) {
        if (*at == '.' && at == text)
            buffer_add_string(out, "\\&");
        if (*at == '\\')
            buffer_add_string(out, "\\e");
        else if (*at == '-')
            buffer_add_string(out, "\\-");
        else if (*at == '\'')
            buffer_add_string(out, "\\(aq");
        else
            buffer_add_char(out, *at);
    }
}

/* `gap` stands for each empty line. */
static void add_text(struct buffer *out, const char *prefix, const char *text, const char *gap)
{
    do {
        size_t length = strcspn(text, "\n");
        buffer_add_string(out, length || *prefix ? prefix : gap);
        add_roff(out, text, length);
        buffer_add_char(out, '\n');
        text += length + (text[length] == '\n');
    } while (*text);
}

static void add_title(struct buffer *out, const char *name, const char *summary)
{
    buffer_add_string(out, ".TH ");
    for (const char *at = name; *at; at++)
        buffer_add_char(out, (char)toupper(*at));
    buffer_add_string(out, " 1 \"\" \"corecut " CORECUT_VERSION "\"\n.nh\n.ad l\n.SH NAME\n");
    add_roff(out, name, strlen(name));
    add_text(out, " \\- ", summary, "");
}

static void add_option(struct buffer *out, const struct option *option)
{
    buffer_add_string(out, ".TP\n\\fB");
    if (option->letter)
        buffer_printf(out, "\\-%c%s", option->letter, option->name ? ", " : "");
    if (option->name) {
        buffer_add_string(out, option->parse == option_toggle ? "\\-\\-[no\\-]" : "\\-\\-");
        add_roff(out, option->name, strlen(option->name));
    }
    if (option->value) {
        buffer_add_string(out, option_value_is_joined(option) ? "\\fI" : " \\fI");
        add_roff(out, option->value, strlen(option->value));
    }
    buffer_add_string(out, "\\fR\n");
    add_text(out, "", option->help, ".IP");
}

static void write_command(struct buffer *out, const struct command *command)
{
    SCOPED_FREE char *name = xasprintf("corecut-%s", command->name);
    SCOPED_FREE char *prefix = xasprintf(".PP\n\\fBcorecut %s\\fR ", command->name);
    add_title(out, name, command->summary);
    buffer_add_string(out, ".SH SYNOPSIS\n");
    add_text(out, prefix, command->usage, "");
    buffer_add_string(out, ".SH DESCRIPTION\n");
    add_text(out, "", command->description, ".PP");
    buffer_add_string(out, command->groups->options ? ".SH OPTIONS\n" : "");
    for (const struct option_group *group = command->groups; group->options; group++) {
        if (group->title && !text_equals(group->title, "Options"))
            add_text(out, ".SS ", group->title, "");
        for (const struct option *option = group->options; option->parse; option++)
            if (option_is_listed(option))
                add_option(out, option);
    }
    buffer_add_string(out, ".SH EXAMPLES\n.EX\n");
    add_text(out, "", command->examples, "");
    buffer_add_string(out, ".EE\n.SH SEE ALSO\n.BR corecut (1)\n");
}

static void write_overview(struct buffer *out)
{
    add_title(out, "corecut", PROGRAM_SUMMARY);
    buffer_add_string(
        out, ".SH SYNOPSIS\n\\fBcorecut\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR]\n"
             ".br\n\\fBcorecut \\-\\-sudo\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR]\n"
             ".br\n\\fBcorecut \\-\\-version\\fR\n"
             ".SH DESCRIPTION\n"
             "corecut samples an unmodified program without stopping it. It reads and writes "
             "perf.data, and takes perf's flags. Data goes to standard output, and messages to "
             "standard error.\n.SH COMMANDS\n");
    for (const struct command *const *command = commands; *command; command++) {
        buffer_printf(out, ".TP\n.BR corecut\\-%s (1)\n", (*command)->name);
        add_text(out, "", (*command)->summary, "");
    }
    buffer_add_string(
        out, ".SH ENVIRONMENT\n"
             ".TP\n.B NO_COLOR\nTurns colour off.\n"
             ".TP\n.BR CORECUT_PAGER \", \" PAGER\nShows long output on a terminal.\n"
             ".TP\n.B DEBUGINFOD_URLS\nServers to ask for debug files. Without it, none is asked.\n"
             ".TP\n.B PERF_BUILDID_DIR\nperf's cache of binaries, if not ~/.debug. record leaves "
             "Python's names there for perf.\n"
             ".SH EXIT STATUS\n"
             "0 done, 1 failed, 2 wrong usage, 3 diff \\-\\-fail\\-over was exceeded. record, "
             "cpudist and "
             "stat exit with their command's status, or 128+N if signal N ended it.\n"
             ".SH EXAMPLES\n.EX\nsudo corecut record \\-\\- python3 app.py\ncorecut report\n.EE\n");
}

void manual_write(struct buffer *out, const struct command *command)
{
    if (command)
        write_command(out, command);
    else
        write_overview(out);
}
