#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <paths.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/framework/help.h"
#include "cli/framework/messages.h"
#include "object/debuginfod.h"

const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands.def"
#undef COMMAND
    NULL,
};

static void out_of_memory(size_t wanted)
{
    dprintf(STDERR_FILENO, "corecut: out of memory, for %zu bytes; free some or raise the limit\n",
            wanted);
    _exit(STATUS_FAILED);
}

static void settings_deinit(const struct command *command, char *settings)
{
    for (const struct option_group *group = command->groups; group->options; group++)
        if (group->deinit)
            group->deinit(settings + group->offset);
    for_each_option (group, option, command->groups)
        if (option->parse == option_list)
            vec_deinit(settings + group->offset + option->offset);
}

static struct error *run_command(const struct command *command, struct invocation *invocation)
{
    SCOPED_FREE char *settings = xcalloc(1, command->settings_size + 1);
    if (command->defaults)
        memcpy(settings, command->defaults, command->settings_size);
    bool wants_help = false;
    struct error *error =
        options_parse(command->groups, settings, invocation->arguments + 2,
                      command->operands == OPERANDS_COMMAND, &invocation->operands, &wants_help);
    if (!error && !wants_help && command->operands == OPERANDS_NONE && invocation->operands.count)
        error = error_usage("unexpected argument '%s'", invocation->operands.items[0]);
    if (error && !error->remedy)
        error = error_remedy(error, "see corecut %s --help", command->name);
    if (!error)
        error = wants_help ? help_print(command) : command->run(settings, invocation);
    settings_deinit(command, settings);
    return error;
}

/* sudo has a PATH of its own, which leads neither to this program nor to the user's python. */
static struct error *run_under_sudo(char **arguments)
{
    char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        return error_new("cannot find this program without /proc; give sudo its full path");
    char *start[] = {"sudo", "/bin/sh", "-c", "PATH=$0 exec \"$@\"",
                     getenv("PATH") ?: _PATH_DEFPATH};
    SCOPED(vec_deinit) VEC(char *) command = {0};
    if (geteuid())
        vec_append(&command, start, COUNT_OF(start));
    vec_push(&command, self);
    do
        vec_push(&command, *arguments);
    while (*arguments++);
    execvp(command.items[0], command.items);
    return error_new("cannot run %s: %s; as root, run %s", command.items[0], strerror(errno), self);
}

static struct error *run(struct invocation *invocation)
{
    if (invocation->arguments[1] && text_equals(invocation->arguments[1], "--no-pager")) {
        setenv("CORECUT_PAGER", "cat", true);
        invocation->arguments[1] = invocation->arguments[0];
        invocation->arguments++;
    }
    const char *name = invocation->arguments[1];
    if (!name) {
        invocation->status = STATUS_USAGE;
        return help_print(NULL);
    }
    if (is_help_option(name))
        return help_print(NULL);
    if (text_equals(name, "--sudo"))
        return run_under_sudo(invocation->arguments + 2);
    if (text_equals(name, "--version") || text_equals(name, "-v") || text_equals(name, "version")) {
        puts("corecut " CORECUT_VERSION);
        return NULL;
    }
    const struct command *command = NULL;
    TRY(find_command(name, &command));
    return run_command(command, invocation);
}

int main(int count, char **arguments)
{
    if (count < 1)
        return STATUS_USAGE;
    /* Widths follow the user's characters; numbers never follow the locale. */
    setlocale(LC_CTYPE, "");
    /* A write past ulimit -f then fails as others do, and its partial file is removed. */
    signal(SIGXFSZ, SIG_IGN);
    alloc_set_failure_handler(out_of_memory);
    debuginfod_set_observer(&terminal_observer);
    struct invocation invocation = {.arguments = arguments};
    struct error *error = run(&invocation);
    progress_clear();
    if (error) {
        say("%s", error->message);
        invocation.status = error->is_usage ? STATUS_USAGE : STATUS_FAILED;
    }
    error_destroy(error);
    vec_deinit(&invocation.operands);
    return invocation.status;
}
