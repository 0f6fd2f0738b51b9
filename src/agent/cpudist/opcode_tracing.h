/* Keeps a debugger's opcode events coming while our tool of sys.monitoring is set. */
#pragma once

#include "agent/cpudist/python_api.h"

/* Once for each start of the interpreter. `module` is sys.monitoring. */
void opcode_tracing_guard(python_object *module);
void opcode_tracing_unguard(void);
