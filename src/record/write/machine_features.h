/* What a recording's header says about the machine and the moment. */
#pragma once

#include <time.h>

#include "perfdata/writer.h"

/* `command_line` ends with NULL, and may be NULL. */
void machine_features_add(struct perfdata_writer *writer, char *const *command_line,
                          clockid_t clock);
