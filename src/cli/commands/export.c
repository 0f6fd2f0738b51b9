#include "cli/commands/export.h"
#include "cli/framework/result_file.h"

#include <strings.h>
#include <unistd.h>

#include "base/fs/output_file.h"
#include "base/text.h"
#include "cli/commands/reading.h"
#include "cli/framework/command.h"
#include "cli/framework/messages.h"
#include "output/export/export.h"

enum trait {
    FOR_PEOPLE = 1,
    HOLDS_ONE_EVENT = 2,
    NEEDS_TIMELINE = 4,
    IS_BINARY = 8,
    NEEDS_ADDRESSES = 16
};

struct format {
    const char *name;
    export_writer *write;
    unsigned traits;
    const char *suffixes[3];
};

#define FORMAT(id, traits_, ...)                                                                   \
    {                                                                                              \
        .name = #id, .write = id##_write, .traits = traits_, .suffixes = { __VA_ARGS__ }           \
    }

static const struct format formats[] = {
    FORMAT(folded, HOLDS_ONE_EVENT, ".folded", ".collapsed"),
    FORMAT(svg, FOR_PEOPLE | HOLDS_ONE_EVENT, ".svg"),
    FORMAT(html, FOR_PEOPLE | NEEDS_TIMELINE | NEEDS_ADDRESSES, ".html", ".htm"),
    FORMAT(speedscope, NEEDS_TIMELINE, ".speedscope.json", ".speedscope"),
    FORMAT(firefox, HOLDS_ONE_EVENT | NEEDS_TIMELINE, ".firefox.json"),
    FORMAT(pprof, IS_BINARY | NEEDS_ADDRESSES, ".pb.gz", ".pprof", ".pprof.gz"),
};

struct export_settings {
    struct reading_settings reading;
    const char *format, *output, *event, *title;
    double percent_limit;
    enum weight weight;
    bool lines, source;
};

static const struct export_settings defaults = {.reading.input.uses_recorded_rights = true,
                                                .percent_limit = 0.01};

/* The length of the format's suffix that ends `path`, in any case, or 0. */
static size_t suffix_length(const struct format *format, const char *path)
{
    for (size_t i = 0; i < COUNT_OF(format->suffixes) && format->suffixes[i]; i++) {
        size_t length = strlen(format->suffixes[i]);
        if (strlen(path) >= length &&
            !strcasecmp(path + strlen(path) - length, format->suffixes[i]))
            return length;
    }
    return 0;
}

static struct error *find_format(const struct export_settings *settings,
                                 const struct format **found)
{
    SCOPED(buffer_deinit) struct buffer names = {0};
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        *found = format;
        if (settings->format ? text_equals(settings->format, format->name)
                             : settings->output && suffix_length(format, settings->output))
            return NULL;
        buffer_printf(&names, "%s%s", names.size ? "|" : "", format->name);
    }
    if (settings->format)
        return error_usage("there is no format '%s'; use --format %s", settings->format,
                           buffer_string(&names));
    return error_usage("the format is not clear; add --format %s", buffer_string(&names));
}

static void mention_other_events(const struct profile *profile, uint32_t event)
{
    for (uint32_t other = 0; other < profile->totals.count; other++)
        if (other != event && event_was_sampled(profile, other)) {
            say("exporting the event %s; choose another, such as %s, with -e",
                catalog_event_name(&profile->catalog, event),
                catalog_event_name(&profile->catalog, other));
            return;
        }
}

static void mention_emptiness(struct selection *selection, uint32_t event)
{
    struct viewed_stack shown;
    vec_for_each (entry, &selection->profile->entries)
        if (entry->key.event == event && selection_shows(selection, entry, &shown))
            return;
    if (selection->profile->entries.count)
        say("no sample of %s passes the filters; they take whole names, as report --names full "
            "prints them",
            catalog_event_name(&selection->profile->catalog, event));
}

static struct error *run_export(void *context, struct invocation *invocation UNUSED)
{
    struct export_settings *settings = context;
    struct reading_settings *reading = &settings->reading;
    const struct format *format;
    TRY(find_format(settings, &format));
    if (format->traits & IS_BINARY && !settings->output && isatty(STDOUT_FILENO))
        return error_usage("%s is binary, and not for a terminal; add -o FILE", format->name);
    if (settings->source && format->write != html_write)
        return error_usage(
            "only a page holds source text; leave out --source, or use -o FILE.html");
    TRY(check_not_output(reading_path(reading), settings->output));
    SCOPED(profile_deinit)
    struct profile profile = {.wants = WANT_STACKS |
                                       (format->traits & FOR_PEOPLE ? WANT_OWN_SOURCES : 0) |
                                       (format->traits & NEEDS_ADDRESSES ? 0 : WANT_NO_ADDRESSES),
                              .keep_timeline = format->traits & NEEDS_TIMELINE,
                              .keep_hybrid_parts = names_hybrid_part(settings->event)};
    TRY(reading_load(reading, reading_path(reading), &profile));
    if (settings->weight == WEIGHT_SAMPLES && !(profile.catalog.content & HAS_SAMPLE_COUNTS))
        return error_new("the input has no sample counts; use --weight period");
    SCOPED(selection_deinit)
    struct selection selection = selection_of(&profile, &reading->filter, reading->frames);
    /* Whoever gets the page keeps the recording in a folder of their own. */
    SCOPED(buffer_deinit) struct buffer arguments = {0};
    reading_add_arguments(&arguments, reading, text_base_name(reading_path(reading)));
    struct export_request request = {
        .selection = &selection,
        .event_was_chosen = settings->event,
        .weight = settings->weight,
        .lines = settings->lines,
        .short_names = reading->names == NAMES_AUTOMATIC ? format->traits & FOR_PEOPLE
                                                         : reading->names == NAMES_SHORT,
        .percent_limit = settings->percent_limit,
        .title = settings->title ?: text_base_name(reading_path(reading)),
        .input_arguments = buffer_string(&arguments),
        .wall_options = reading_wall_options(reading),
        .is_read_once = reading_is_once(reading_path(reading)),
        .source_input = settings->source ? &reading->input : NULL,
    };
    TRY(profile_find_event(&profile, settings->event, &request.event));
    if (format->traits & HOLDS_ONE_EVENT && !settings->event)
        mention_other_events(&profile, request.event);
    reading_mention_unknown_symbols(reading, &profile.catalog);
    mention_emptiness(&selection, request.event);
    reading_mention_wall_notes(NULL, wall_clock_changes(&profile, request.event));
    SCOPED(output_file_deinit) struct output_file file = {0};
    TRY(result_file_open(&file, settings->output));
    TRY(format->write(&file.out, &request));
    return output_file_commit(&file);
}

size_t export_stem_length(const char *path)
{
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++)
        if (suffix_length(format, path))
            return strlen(path) - suffix_length(format, path);
    return strlen(path);
}

struct error *export_recording(const char *recording, const char *path)
{
    struct export_settings settings = defaults;
    settings.output = path;
    settings.reading.path = recording;
    return run_export(&settings, NULL);
}

#define AT(member) offsetof(struct export_settings, member)

static const struct option options[] = {
    OPTION(0, "format", "folded|svg|html|pprof|speedscope|firefox",
           "What to write (default: from the name after -o)", option_text, AT(format)),
    OPTION('o', "output", "FILE", "Write here (default: standard output)", option_text, AT(output)),
    OPTION('e', "event", "NAME", "Export only this event", option_text, AT(event)),
    OPTION(0, "weight", "period|samples", "What the numbers count (default: period)", option_choice,
           AT(weight)),
    FLAG(0, "lines", "Tell Python frames apart by line", AT(lines)),
    FLAG(0, "source", "In a page, include the text of your own code's hot lines", AT(source)),
    OPTION(0, "title", "TEXT", "Call the profile this (default: the input's name)", option_text,
           AT(title)),
    OPTION(0, "percent-limit", "PERCENT", "In an SVG, leave out narrower frames (default: 0.01)",
           option_real, AT(percent_limit)),
    {0},
};

const struct command export_command = {
    .name = "export",
    .summary = "Write a profile in another format",
    .usage = "[-i FILE] [--format FORMAT] [-o FILE]",
    .description =
        "Converts a profile for other tools and for sharing. html is one interactive "
        "page that needs no network: summary, table, timeline and flame graph, with every event "
        "and frame view. svg is a flame graph as a picture.\n\n"
        "Without --format, the name after -o decides: .html, .svg, .folded, .pb.gz, "
        ".speedscope.json or .firefox.json.",
    .examples = "corecut export -o profile.html\n"
                "# Only the Python frames of one process, as a picture\n"
                "corecut export --frames python --pid 4242 -o flame.svg\n"
                "corecut export --format folded --lines",
    .groups = GROUPS(GROUP("Output", options, 0), READING_GROUPS(AT(reading))),
    .settings_size = sizeof(struct export_settings),
    .defaults = &defaults,
    .run = run_export,
};
