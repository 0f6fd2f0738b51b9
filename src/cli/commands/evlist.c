#include "base/fs/output_file.h"
#include "cli/commands/reading.h"
#include "cli/framework/command.h"
#include "input/perf/perf_data.h"

struct evlist_settings {
    struct reading_settings reading;
    struct evlist_style listing;
};

static struct error *run_evlist(void *context, struct invocation *invocation UNUSED)
{
    struct evlist_settings *settings = context;
    struct reading_settings *reading = &settings->reading;
    SCOPED(source_deinit) struct source source = {0};
    SCOPED(output_file_deinit) struct output_file file = {0};
    TRY(source_open(&source, reading_path(reading)));
    TRY(output_file_open(&file, NULL));
    TRY(perf_data_write_events(&source, &reading->input, settings->listing, &file.out));
    return output_file_commit(&file);
}

#define AT(member) offsetof(struct evlist_settings, member)

static const struct option options[] = {
    FLAG('F', "freq", "Add each event's rate or period", AT(listing.rates)),
    FLAG('v', "verbose", "Add all its attributes", AT(listing.verbose)),
    FLAG('g', "group", "Put the events of a group on one line", AT(listing.groups)),
    IGNORED('f', "force", NULL, NULL),
    UNSUPPORTED(0, "trace-fields", "corecut script shows the fields"),
    {0},
};

const struct command evlist_command = {
    .name = "evlist",
    .summary = "List a recording's events",
    .usage = "[-i FILE] [-F | -v | -g]",
    .description = "Prints the name of each event in a perf.data, as perf evlist does.",
    .examples = "corecut evlist\n"
                "# How was it recorded?\n"
                "corecut evlist -v",
    .groups = GROUPS(GROUP("Options", input_path_options, AT(reading)), GROUP(NULL, options, 0)),
    .settings_size = sizeof(struct evlist_settings),
    .run = run_evlist,
};
