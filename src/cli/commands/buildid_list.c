#include "base/fs/output_file.h"
#include "cli/commands/reading.h"
#include "cli/framework/command.h"
#include "cli/framework/messages.h"
#include "input/perf/perf_data.h"
#include "object/elf_file.h"
#include "symbols/binary_store.h"

struct buildid_settings {
    struct reading_settings reading;
    bool of_kernel, only_sampled;
};

static struct error *write_one(struct buffer *out, struct build_id id, const char *owner)
{
    if (!id.size)
        return error_new("%s shows no build id; it gets one when linked with --build-id", owner);
    buffer_printf(out, "%s\n", build_id_text(&id).hex);
    return NULL;
}

static struct error *write_ids(struct buildid_settings *settings, struct buffer *out)
{
    if (settings->of_kernel)
        return write_one(out, running_kernel_build_id(NULL), "the kernel");
    const char *path = reading_path(&settings->reading);
    SCOPED(elf_file_scoped) struct elf_file *binary = NULL;
    if (succeeds(elf_file_open(path, &binary)))
        return write_one(out, binary->build_id, path);
    SCOPED(source_deinit) struct source source = {0};
    TRY(source_open(&source, path));
    settings->reading.input.observer = &terminal_observer;
    return perf_data_write_build_ids(&source, &settings->reading.input, settings->only_sampled,
                                     out);
}

static struct error *run_buildid_list(void *settings, struct invocation *invocation UNUSED)
{
    SCOPED(output_file_deinit) struct output_file file = {0};
    TRY(output_file_open(&file, NULL));
    TRY(write_ids(settings, &file.out));
    return output_file_commit(&file);
}

#define AT(member) offsetof(struct buildid_settings, member)

static const struct option options[] = {
    FLAG('H', "with-hits", "Only the binaries that are in some sample's stack", AT(only_sampled)),
    FLAG('k', "kernel", "Print the running kernel's instead", AT(of_kernel)),
    IGNORED('f', "force", NULL, NULL),
    IGNORED('v', "verbose", NULL, NULL),
    UNSUPPORTED('m', "kernel-maps", "-k gives the kernel's own"),
    {0},
};

const struct command buildid_list_command = {
    .name = "buildid-list",
    .summary = "List the build ids of a recording's binaries",
    .usage = "[-i FILE] [-H]\n-k",
    .description = "Prints the build id and path of each binary in a perf.data, as perf "
                   "buildid-list does. Given a binary, it prints that one's build id.",
    .examples = "corecut buildid-list\n"
                "corecut buildid-list -i /bin/sh",
    .groups = GROUPS(GROUP("Options", input_path_options, AT(reading)), GROUP(NULL, options, 0)),
    .settings_size = sizeof(struct buildid_settings),
    .run = run_buildid_list,
};
