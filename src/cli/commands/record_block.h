/* `record --block`, which only the Python package runs. docs/dev/module.md has the exchange. */
#pragma once

#include "record/recorder.h"

/* Goes on in a process that is no child of the program, and adds the block to the options. */
struct error *record_block_open(struct record_options *options) MUST_CHECK;
/* In place of recorder_run. */
struct error *record_block_run(struct recorder *recorder) MUST_CHECK;
/* Tells the program that all is written, or for NULL that the next message is an error. */
void record_block_close(const char *recording);
