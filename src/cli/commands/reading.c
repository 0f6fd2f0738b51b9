#include "cli/commands/reading.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/fs/file.h"
#include "base/text.h"
#include "cli/framework/messages.h"
#include "cli/framework/shell_pipeline.h"
#include "output/wall_text.h"
#include "profile/function_search.h"

#define AT(member) offsetof(struct reading_settings, member)

static struct error *option_perf_compat(const struct option *option UNUSED, void *field,
                                        const char *value)
{
    *(struct policies *)field = policies_all(!value);
    return NULL;
}

const struct option input_path_options[] = {
    OPTION('i', "input", "FILE", "Read this, in any supported format, or - (default: perf.data)",
           option_text, AT(path)),
    {0},
};

const struct option symbol_options[] = {
    IGNORED('f', "force", NULL, "Accepted for perf's sake: anyone's file is read"),
    OPTION(0, "symfs", "DIR", "Look for binaries under this folder", option_text, AT(input.symfs)),
    OPTION(0, "kallsyms", "FILE", "Take kernel names from this copy of /proc/kallsyms", option_text,
           AT(input.kallsyms)),
    OPTION('k', "vmlinux", "FILE", "Take kernel names from this image", option_text,
           AT(input.vmlinux)),
    {0},
};

const struct option frame_options[] = {
    OPTION(0, "frames", FRAME_VIEW_NAMES, "Which frames to show (default: mixed)", option_choice,
           AT(frames)),
    OPTION(0, "names", "short|full",
           "Shorten C++ and Rust names or not (default: short where people read)",
           option_choice_or_none, AT(names)),
    OPTION(0, "inline", NULL, "Show inlined functions in stacks", option_toggle, AT(inlines)),
    FLAG(0, "no-demangle", "Show C++ and Rust names as the linker has them",
         AT(input.keeps_mangling)),
    IGNORED(0, "demangle", NULL, NULL),
    IGNORED(0, "demangle-kernel", NULL, NULL),
    {.name = "perf-compat",
     .help = "Give perf's own rows and names, and nothing more",
     .parse = option_perf_compat,
     .offset = AT(input.policies),
     .has_negation = true},
    {0},
};

#define FILTER_OPTIONS(comms_letter, cpu_letter)                                                   \
    OPTION(comms_letter, "comms", "LIST", "Only these thread names", option_text,                  \
           AT(filter.comms)),                                                                      \
        OPTION('d', "dsos", "LIST", "Only these libraries or Python files", option_text,           \
               AT(filter.dsos)),                                                                   \
        OPTION('S', "symbols", "LIST", "Only these functions", option_text, AT(filter.symbols)),   \
        OPTION(0, "pid", "LIST", "Only these processes", option_text, AT(filter.pids)),            \
        OPTION(0, "tid", "LIST", "Only these threads", option_text, AT(filter.tids)),              \
        OPTION(cpu_letter, "cpu", "LIST", "Only these CPUs, as in 0,2-3", option_text, AT(cpus)),  \
        OPTION(0, "time", "SPAN",                                                                  \
               "Only this time: START,STOP in seconds, or a part such as 10%/2 or 0%-50%",         \
               option_text, AT(times)),                                                            \
        FLAG(0, "no-idle", "Leave out the kernel's idle loop", AT(filter.no_idle))

const struct option filter_options[] = {FILTER_OPTIONS('c', 'C'), {0}};
/* In perf diff, -C chooses threads and -c a way to compute. */
const struct option diff_filter_options[] = {FILTER_OPTIONS('C', 0), {0}};

const struct option own_options[] = {
    OPTION(0, "own", "PATTERN",
           "Count this package, folder, library or function as own code too; may be repeated",
           option_list, AT(filter.own)),
    {0},
};

const struct option focus_options[] = {
    OPTION(0, "focus", "FUNCTION", "Only the stacks that hold this function, rooted there",
           option_text, AT(focus)),
    {0},
};

const struct option wall_options[] = {
    FLAG(0, "wall", "Add off-CPU time to CPU time", AT(wall)),
    {0},
};

const struct option idle_thread_options[] = {
    FLAG(0, "idle-threads", "With --wall, also show the threads that wait for work",
         AT(idle_threads)),
    {0},
};

/* A script's idle pipe on standard input must not hide the recording beside it, as it does in perf.
 */
const char *reading_path(const struct reading_settings *settings)
{
    struct stat status;
    if (settings->path)
        return settings->path;
    bool is_piped = fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
    if (is_piped && (settings->input.policies.prefers_pipe || pipeline_writes_input() ||
                     access("perf.data", F_OK) != 0))
        return "-";
    static bool was_noted;
    if (is_piped && !was_noted)
        say("reading perf.data; to read the pipe on standard input, add -i -");
    was_noted = true;
    return "perf.data";
}

bool reading_shortens_names(const struct reading_settings *settings, int fd)
{
    if (settings->names != NAMES_AUTOMATIC)
        return settings->names == NAMES_SHORT;
    return isatty(fd) && !settings->input.policies.bare_text;
}

struct error *check_not_output(const char *input, const char *output)
{
    struct stat read, written;
    if (output && stat(input, &read) == 0 && stat(output, &written) == 0 && S_ISREG(read.st_mode) &&
        is_same_file(&read, &written))
        return error_usage("%s is an input, and would be lost; choose another name with -o",
                           output);
    return NULL;
}

void reading_mention_unknown_symbols(const struct reading_settings *settings,
                                     struct catalog *catalog)
{
    if (!settings->filter.symbols || settings->input.policies.bare_text)
        return;
    add_folded_functions(catalog);
    struct error *error = check_listed_functions(catalog, settings->filter.symbols);
    if (error)
        say("--symbols: %s", error->message);
    error_destroy(error);
}

void reading_mention_wall_notes(const char *input, struct wall_changes changes)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    for (enum wall_note note = 0; note < WALL_NOTE_COUNT; note++)
        if (wall_describe(&text, changes, note))
            say("%s%s%s", input ?: "", input ? ": " : "", buffer_string(&text));
}

struct error *reading_open(struct reading_settings *settings, const char *path,
                           struct source *source, struct window *window)
{
    settings->input.observer = settings->input.observer ?: &terminal_observer;
    TRY(reading_make_window(settings, window));
    TRY(source_open(source, path));
    return window_measure(window, source, &settings->input);
}

struct error *reading_load(struct reading_settings *settings, const char *path,
                           struct profile *profile)
{
    SCOPED(source_deinit) struct source source = {0};
    TRY(source_open(&source, path));
    settings->input.observer = settings->input.observer ?: &terminal_observer;
    return reading_load_source(settings, &source, profile);
}

static void add_argument(struct buffer *out, const char *option, const char *value)
{
    if (!value)
        return;
    buffer_printf(out, " %s ", option);
    escape_shell(out, value);
}

void reading_add_arguments(struct buffer *out, const struct reading_settings *reading,
                           const char *path)
{
    add_argument(out, "-i", text_equals(path, "perf.data") && !reading->path ? NULL : path);
    add_argument(out, "--symfs", reading->input.symfs);
    add_argument(out, "--kallsyms", reading->input.kallsyms);
    add_argument(out, "--vmlinux", reading->input.vmlinux);
    add_argument(out, "--comms", reading->filter.comms);
    add_argument(out, "--dsos", reading->filter.dsos);
    add_argument(out, "--symbols", reading->filter.symbols);
    add_argument(out, "--pid", reading->filter.pids);
    add_argument(out, "--tid", reading->filter.tids);
    add_argument(out, "--cpu", reading->cpus);
    add_argument(out, "--time", reading->times);
    add_argument(out, "--focus", reading->focus);
    vec_for_each (pattern, &reading->filter.own)
        add_argument(out, "--own", *pattern);
    buffer_add_string(out, reading->filter.no_idle ? " --no-idle" : "");
    buffer_add_string(out, reading->wall ? " --wall" : "");
    buffer_add_string(out, reading->idle_threads ? " --idle-threads" : "");
}

bool reading_is_once(const char *path)
{
    struct stat status;
    return text_equals(path, "-") || text_starts_with(path, "/dev/stdin") ||
           stat(path, &status) != 0 || !S_ISREG(status.st_mode);
}
