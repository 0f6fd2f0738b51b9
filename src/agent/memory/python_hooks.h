/* Wraps Python's own allocators, which carve small objects out of large mappings. */
#pragma once

#include <link.h>
#include <stdbool.h>

/*
 * If this object is an interpreter. It must be yet to start, or else its GIL must be held. True the
 * first time: from then on, any free may call its functions.
 */
bool python_hooks_set(const struct link_map *object);
/* With the GIL: notes if another tool has dropped them, as tracemalloc does when it stops. */
void python_hooks_check(void);
/* False if they are gone already, or if another tool has wrapped them since. */
bool python_hooks_remove(void);
bool python_is_hooked(void);
/* From the end of the program's exit handlers until the interpreter is gone. */
bool python_is_shutting_down(void);
