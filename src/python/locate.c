#include "python/interpreter.h"

#include "target/mapped_files.h"

struct search {
    struct python_interpreter *found;
    enum python_support *support;
};

static bool holds_interpreter(void *context, const struct elf_file *file, uint64_t bias)
{
    const struct search *search = context;
    *search->support = python_recognise(file, search->found);
    if (*search->support == PYTHON_SUPPORTED) {
        search->found->collector = python_find_collector(file);
        *search->found = python_interpreter_at(search->found, bias);
    }
    return *search->support != PYTHON_ABSENT;
}

struct error *python_locate(pid_t pid, struct python_interpreter *found,
                            enum python_support *support)
{
    *support = PYTHON_ABSENT;
    return mapped_files_search(pid, holds_interpreter,
                               &(struct search){.found = found, .support = support});
}

struct section_search {
    const char *name;
    uint64_t code, address;
};

static bool holds_code(void *context, const struct elf_file *file, uint64_t bias)
{
    struct section_search *search = context;
    const struct elf_section *section = elf_file_section(file, search->name);
    if (section && elf_file_offset_of(file, search->code - bias, &(uint64_t){0}))
        search->address = section->address + bias;
    return search->address;
}

uint64_t python_locate_section(pid_t pid, uint64_t code, const char *name)
{
    struct section_search search = {.name = name, .code = code};
    error_destroy(mapped_files_search(pid, holds_code, &search));
    return search.address;
}
