/* The ELF files whose code a running process has mapped. */
#pragma once

#include <sys/types.h>

#include "object/elf_file.h"

/* `bias` is an address in the process less the file's own. True ends the search. */
typedef bool mapped_file_test(void *context, const struct elf_file *file, uint64_t bias);

struct error *mapped_files_search(pid_t pid, mapped_file_test *test, void *context) MUST_CHECK;
