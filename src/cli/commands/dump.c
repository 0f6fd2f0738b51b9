#include "output/dump.h"

#include <unistd.h>

#include "base/fs/output_file.h"
#include "cli/commands/reading.h"
#include "cli/framework/command.h"
#include "cli/framework/messages.h"
#include "sys/proc.h"

struct dump_settings {
    struct reading_settings reading; /* only `frames` and `names` */
    const char *pid;
    bool json, locals, subprocesses;
};

static struct error *run_dump(void *context, struct invocation *invocation UNUSED)
{
    struct dump_settings *settings = context;
    if (!settings->pid)
        return error_usage("there is no process to look at; give one with -p PID");
    SCOPED(vec_deinit) u32_vec ids = {0};
    TRY(proc_parse_ids(settings->pid, &ids));
    if (ids.count != 1)
        return error_usage("dump looks at one process; run it once for each");
    SCOPED(snapshots_deinit) snapshot_vec snapshots = {0};
    vec_push(&snapshots, (struct snapshot){.reads_locals = settings->locals});
    TRY(snapshot_take(snapshots.items, ids.items[0], &terminal_observer));
    if (settings->subprocesses)
        snapshots_add_descendants(&snapshots, &terminal_observer);
    struct dump_style style = {
        .frames = settings->reading.frames,
        .lists_subprocesses = settings->subprocesses,
        .short_names = settings->json ? settings->reading.names == NAMES_SHORT
                                      : reading_shortens_names(&settings->reading, STDOUT_FILENO),
    };
    SCOPED(output_file_deinit) struct output_file file = {0};
    TRY(output_file_open(&file, NULL));
    (settings->json ? dump_write_json : dump_write_text)(&file.out, &snapshots, style);
    return output_file_commit(&file);
}

#define AT(member) offsetof(struct dump_settings, member)

static const struct option options[] = {
    OPTION('p', "pid", "PID", "The process, or any of its threads", option_text, AT(pid)),
    FLAG('s', "subprocesses", "Also the processes that it has started", AT(subprocesses)),
    FLAG('l', "locals", "Show the arguments and local variables of Python frames", AT(locals)),
    FLAG(0, "json", "Write JSON", AT(json)),
    OPTION(0, "frames", FRAME_VIEW_NAMES, "Which frames to show (default: mixed)", option_choice,
           AT(reading.frames)),
    OPTION(0, "names", "short|full",
           "Shorten C++ and Rust names or not (default: short on a terminal)",
           option_choice_or_none, AT(reading.names)),
    {0},
};

const struct command dump_command = {
    .name = "dump",
    .summary = "Print the stack of every thread of a process, now",
    .usage = "-p PID [--subprocesses] [--locals] [--json]",
    .description =
        "Shows where each thread is, sleeping ones included: its Python and native frames, its "
        "name and state, and whether it holds or waits for the GIL. Root also sees the kernel "
        "frames of sleeping threads.\n\n"
        "The process is paused while its stacks are copied, and runs on however corecut ends. "
        "This takes the same permission as attaching a debugger.",
    .examples = "# Why does the service hang?\n"
                "sudo corecut dump -p 4242\n"
                "# Only the Python frames, for a script\n"
                "sudo corecut dump -p 4242 --frames python --json",
    .groups = GROUPS(GROUP("Options", options, 0)),
    .settings_size = sizeof(struct dump_settings),
    .run = run_dump,
};
