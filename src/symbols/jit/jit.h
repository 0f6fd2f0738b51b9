/* Finds what names a process's JIT memory. Each function takes a binary of the kind BINARY_JIT. */
#pragma once

#include "model/names/jit.h"
#include "symbols/address_space.h"
#include "symbols/jit/jit_table.h"

/* The binary of all of a process's JIT memory. */
struct binary *jit_binary_of(struct binary_store *store, int32_t pid);
int32_t jit_pid(const struct binary *binary);
struct jit_table *jit_table_of(struct binary *binary);
enum jit_runtime jit_runtime_of(const struct binary *binary);
/* The code that is at `address` now, or NULL. Valid until the next call. */
struct jit_function *jit_function_at(struct binary *binary, uint64_t address);

/* For a reader. */

void jit_set_runtime(struct binary *binary, enum jit_runtime runtime);
/* Queues all the code in a jitdump that a recording maps. Without a common clock, it is put now. */
void jit_read_dump(struct binary *binary, const struct mapping_description *dump,
                   bool samples_are_monotonic);

/* For a live store. */

/* Looks among what the process has mapped for its runtime, its jitdump and GDB's interface. */
void jit_survey(struct binary *binary, const struct address_space *space);
/* Takes in what the process has told since the last call. A jitdump is read up to `until`. */
void jit_update(struct binary *binary, uint64_t until);
/* Closes the files of a process that has ended. */
void jit_release(struct binary *binary);
