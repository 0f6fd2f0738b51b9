/* The runtimes that compile code as they run: how they spell it, and what makes them name it. */
#pragma once

#include "model/catalog.h"

/* perf calls a process's JIT memory "[JIT] tid 123". */
#define JIT_MODULE_PREFIX "[JIT] tid"
#define UNNAMED_JIT_CODE "[JIT code]"

enum jit_runtime { JIT_UNKNOWN, JIT_NODE, JIT_JAVA, JIT_DOTNET, JIT_NUMBA, JIT_RUNTIME_COUNT };

bool module_is_jit(const struct catalog *catalog, module_id module);
/* The runtime that a program or a library holds, by the last part of its path. */
enum jit_runtime jit_runtime_in(const char *file_name);
/* What the user's own code is called there: "JavaScript", "numba kernels". */
const char *jit_code_label(enum jit_runtime runtime);
/* Names a function of Java, JavaScript, .NET or numba alike in all its tiers. False for others. */
bool jit_name_function(struct catalog *catalog, struct function *function, const char *symbol);
/* The file in V8's name of a function, or NULL. The caller frees it. */
char *javascript_path_in(const char *symbol);
/* What tells one of numba's parallel loops from the others, or 0 for any other symbol. */
uint64_t numba_loop_number(const char *symbol);

/* The shares of a profile, in percent, that pass through one runtime's code and suffer from it. */
struct jit_flaws {
    double unnamed, truncated;
};

/* Adds a line with the flags that would help. False if there are none, or it hardly matters. */
bool jit_write_advice(struct buffer *out, enum jit_runtime runtime, struct jit_flaws flaws);
