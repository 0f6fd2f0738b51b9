/* One libFuzzer program for all targets: fuzz --target=NAME [LIBFUZZER OPTIONS] CORPUS... */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/fs/file.h"
#include "base/text.h"
#include "fuzz.h"

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct {
    const char *option;
    fuzz_target *run;
} targets[] = {
    {"--target=profile", fuzz_profile},
    {"--target=cpudist_result", fuzz_cpudist_result},
    {"--target=elf", fuzz_elf},
    {"--target=go_table", fuzz_go_table},
    {"--target=symbol_lists", fuzz_symbol_lists},
    {"--target=jitdump", fuzz_jitdump},
    {"--target=gdb_jit", fuzz_gdb_jit},
    {"--target=names", fuzz_names},
    {"--target=line_table", fuzz_line_table},
    {"--target=pseudo_probes", fuzz_pseudo_probes},
    {"--target=events", fuzz_events},
    {"--target=option_values", fuzz_option_values},
    {"--target=sampler_channel", fuzz_sampler_channel},
    {"--target=call_table", fuzz_call_table},
};

static fuzz_target *chosen;

bool succeeded(struct error *error)
{
    bool is_success = !error;
    error_destroy(error);
    return is_success;
}

static void discard(void *context UNUSED, const char *data UNUSED, size_t size UNUSED)
{
}

struct buffer discarding_buffer(void)
{
    return (struct buffer){.drain = discard};
}

const char *write_input_file(const uint8_t *data, size_t size)
{
    SCOPED_FD int fd = open("input", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (write_all(fd, data, size))
        abort();
    return "input";
}

int LLVMFuzzerInitialize(const int *count, char ***arguments)
{
    for (size_t i = 0; *count > 1 && i < COUNT_OF(targets); i++)
        if (text_equals((*arguments)[1], targets[i].option))
            chosen = targets[i].run;
    if (!chosen) {
        fputs("the first argument must be --target=NAME; tests/fuzz/run.py knows the names\n",
              stderr);
        exit(2);
    }
    return 0;
}

/* libtraceevent leaks a few bytes of a format that it cannot parse. Each is parsed only once. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
{
    return "leak:tep_parse_format";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    chosen(data, size);
    return 0;
}
