/* The fuzz targets. They run in a folder that run.py has made, and open no file outside it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

typedef void fuzz_target(const uint8_t *data, size_t size);

fuzz_target fuzz_profile, fuzz_cpudist_result;
fuzz_target fuzz_elf, fuzz_go_table, fuzz_symbol_lists, fuzz_jitdump, fuzz_gdb_jit, fuzz_names,
    fuzz_line_table, fuzz_pseudo_probes;
fuzz_target fuzz_events, fuzz_option_values;
fuzz_target fuzz_sampler_channel, fuzz_call_table;

/* Frees the error. A refusal is as good an outcome as any. */
bool succeeded(struct error *error);
/* A buffer that forgets what is written to it. */
struct buffer discarding_buffer(void);
/* For a parser that takes a path. */
const char *write_input_file(const uint8_t *data, size_t size);
