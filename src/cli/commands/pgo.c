#include <inttypes.h>
#include <unistd.h>

#include "base/fs/output_file.h"
#include "cli/commands/reading.h"
#include "cli/framework/command.h"
#include "cli/framework/messages.h"
#include "cli/framework/result_file.h"
#include "output/pgo/compiler_profiles.h"
#include "pgo/conversion.h"

/* With this many runs, a count is known to about a seventh. */
enum { ENOUGH_RUNS = 50 };

static void add_dropped(struct buffer *line, uint64_t count, const char *noun, const char *why)
{
    if (count)
        buffer_printf(line, "%s%" PRIu64 " %s%s%s", line->size ? ", " : "", count, noun,
                      count == 1 ? "" : "s", why);
}

static void say_what_was_dropped(const struct conversion *conversion)
{
    const uint64_t *dropped = conversion->flow.dropped;
    bool is_coarse = conversion->flow.is_coarse;
    const char *unit = is_coarse ? "sample" : "range";
    SCOPED(buffer_deinit) struct buffer line = {0};
    add_dropped(&line, dropped[DROP_BACKWARD], "backward range", "");
    add_dropped(&line, dropped[DROP_CROSSES_JUMP], unit, " across a jump");
    add_dropped(&line, dropped[DROP_LEAVES_BINARY], unit, " leaving a binary");
    add_dropped(&line, dropped[DROP_KERNEL], unit, " in the kernel");
    add_dropped(&line, dropped[DROP_MISFIT], unit, " at odds with the code");
    add_dropped(&line, is_coarse ? 0 : conversion->profile.runs_without_lines, unit,
                " without line tables");
    add_dropped(&line, conversion->target.samples_of_other_builds, "sample", " of another build");
    add_dropped(&line, is_coarse ? 0 : conversion->traces.plain_samples, "sample",
                " without a branch stack");
    say("dropped %s", line.size ? buffer_string(&line) : "nothing");
}

static void say_summary(const struct conversion *conversion, enum pgo_format format)
{
    const struct flow_counts *flow = &conversion->flow;
    const struct target *target = &conversion->target;
    uint64_t samples = conversion->traces.stacks + conversion->traces.plain_samples;
    if (target->file)
        say("%" PRIu64 " of %" PRIu64 " samples (%.1f%%) matched %s", target->samples, samples,
            100.0 * target->samples / samples, target->path);
    if (flow->is_coarse)
        say("%s, so this is a coarser profile from %" PRIu64 " plain samples%s; record with -b, or "
            "with -b --step",
            conversion->traces.saw_filtered_stacks
                ? "the branch stacks hold only some kinds of branch"
                : "there are no branch stacks",
            flow->runs, format == FORMAT_BOLT ? ", for llvm-bolt -data without -pa" : "");
    else
        say("%" PRIu64 " samples, %zu distinct branches, %zu distinct ranges run %" PRIu64 " times",
            target->file ? target->samples : conversion->traces.stacks, flow->branches.count,
            flow->ranges.count, flow->runs);
    if (format == FORMAT_GCOV)
        say("the profile is for GCC %u, which built the binary", conversion->profile.gcc_version);
    else if ((format == FORMAT_LLVM || format == FORMAT_LLVM_TEXT) &&
             !conversion->profile.has_probes)
        say("clang gains more if both builds have -fpseudo-probe-for-profiling");
    say_what_was_dropped(conversion);
    uint64_t floor = MAX(conversion->hot_floor, 1);
    /* One stack can hold many turns of a loop, and they say nothing of the rest of the run. */
    if (floor >= ENOUGH_RUNS && samples < ENOUGH_RUNS)
        say("too few samples: %" PRIu64
            " cannot stand for a whole run; record longer, or add recordings with -i",
            samples);
    else if (floor >= ENOUGH_RUNS)
        say("enough samples: the hottest %d%% of the code has counts of %" PRIu64 " or more",
            HOT_PERCENT, floor);
    else
        say("too few samples: the hottest %d%% of the code has counts as low as %" PRIu64
            "; record %" PRIu64 " times as long, or add recordings with -i",
            HOT_PERCENT, floor, (ENOUGH_RUNS + floor - 1) / floor);
}

static void write_profile(struct buffer *out, struct conversion *conversion, enum pgo_format format)
{
    struct target *target = conversion->traces.as_recorded ? NULL : &conversion->target;
    if (format == FORMAT_BOLT || format == FORMAT_RANGES)
        (format == FORMAT_BOLT ? bolt_write : ranges_write)(out, &conversion->flow, target);
    else if (format == FORMAT_GCOV)
        gcov_write(out, &conversion->profile);
    else
        (format == FORMAT_LLVM ? llvm_binary_write : llvm_text_write)(out, &conversion->profile);
}

static struct error *check_output(const struct pgo_settings *settings)
{
    vec_for_each (path, &settings->inputs)
        TRY(check_not_output(*path, settings->output));
    if (settings->binary)
        TRY(check_not_output(settings->binary, settings->output));
    return settings->debug_binary ? check_not_output(settings->debug_binary, settings->output)
                                  : NULL;
}

static struct error *run_pgo(void *context, struct invocation *invocation UNUSED)
{
    struct pgo_settings *settings = context;
    if (settings->format == FORMAT_UNSET)
        return error_usage("the format is not clear; add --format llvm-text|llvm|gcov|bolt|ranges");
    if (settings->format == FORMAT_LLVM && !settings->output && isatty(STDOUT_FILENO))
        return error_usage("--format llvm is binary; name a file with -o, or use llvm-text");
    if (settings->format == FORMAT_GCOV && !settings->output && isatty(STDOUT_FILENO))
        return error_usage("--format gcov is binary; name a file with -o");
    if (!settings->inputs.count)
        vec_push(&settings->inputs, reading_path(&(struct reading_settings){0}));
    settings->input.observer = &terminal_observer;
    TRY(check_output(settings));
    SCOPED(output_file_deinit) struct output_file file = {0};
    SCOPED(conversion_deinit) struct conversion conversion = {0};
    TRY(result_file_open(&file, settings->output));
    TRY(conversion_run(&conversion, settings));
    if (!settings->binary && conversion.target.file)
        TRY(check_not_output(conversion.target.file->name, settings->output));
    write_profile(&file.out, &conversion, settings->format);
    TRY(output_file_commit(&file));
    say_summary(&conversion, settings->format);
    return NULL;
}

#define AT(member) offsetof(struct pgo_settings, member)

static const struct option options[] = {
    OPTION('i', "input", "FILE",
           "Read this recording, or -; repeat it to merge (default: perf.data)", option_list,
           AT(inputs)),
    OPTION(0, "binary", "ELF", "The program or library to profile (default: the busiest program)",
           option_text, AT(binary)),
    OPTION(0, "debug-binary", "ELF", "Its separate debug file, if that is not in a usual place",
           option_text, AT(debug_binary)),
    OPTION(0, "symfs", "DIR", "Without --binary, look for it under this folder", option_text,
           AT(input.symfs)),
    OPTION(0, "format", "llvm-text|llvm|gcov|bolt|ranges", "What to write", option_choice_or_none,
           AT(format)),
    OPTION('o', "output", "FILE", "Write here (default: standard output)", option_text, AT(output)),
    {0},
};

const struct command pgo_command = {
    .name = "pgo",
    .summary = "Turn branch stacks into a profile for the compiler",
    .usage = "[-i FILE]... [--binary ELF] --format FORMAT [-o FILE]",
    .description =
        "Counts how often each range of code ran and each branch was taken. llvm-text and llvm are "
        "for clang -fprofile-sample-use, and gcov is for gcc -fauto-profile; these need line "
        "tables. bolt is for llvm-bolt -pa. ranges "
        "is llvm-profgen's unsymbolized layout, and needs no binary.\n\n"
        "Plain samples, without branch stacks, give a coarser profile. A summary says how many "
        "samples matched the binary, what was dropped, and whether there were enough.",
    .examples = "# Record without branch hardware, convert, and rebuild\n"
                "flags='-O2 -gline-tables-only -fpseudo-probe-for-profiling'\n"
                "clang $flags app.c -o app\n"
                "corecut record -b --step -- ./app\n"
                "corecut pgo --binary app --format llvm -o app.prof\n"
                "clang $flags -fprofile-sample-use=app.prof app.c -o app\n"
                "# The same for a program that gcc -O2 -g built\n"
                "corecut pgo --binary app --format gcov -o app.afdo\n"
                "gcc -O2 -g -fauto-profile=app.afdo app.c -o app\n"
                "# Merge two recordings of a library, for BOLT\n"
                "corecut pgo -i a.data -i b.data --binary libcodec.so --format bolt -o codec.pa",
    .groups = GROUPS(GROUP("Options", options, 0)),
    .settings_size = sizeof(struct pgo_settings),
    .run = run_pgo,
};
