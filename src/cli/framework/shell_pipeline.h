/*
 * Tells a shell's `|` from other pipes. perf takes any pipe for one. But a CI job or a program that
 * collects both outputs wants text there, and may leave an idle pipe on standard input.
 */
#pragma once

#include <stdbool.h>

bool pipeline_reads_output(void);
bool pipeline_writes_input(void);
