#include "target/mapped_files.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "sys/proc.h"

/* The first way needs privileges, and the last fails once the file has been replaced. */
static struct elf_file *open_mapped_file(pid_t pid, const struct proc_mapping *mapping)
{
    char *ways[] = {
        xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start, mapping->end),
        xasprintf("/proc/%d/exe", pid),
        xasprintf("/proc/%d/root%s", pid, mapping->path),
    };
    struct elf_file *file = NULL;
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        if (!file && (i < 2 || !mapping->deleted))
            file = elf_file_open_matching(ways[i], &(struct build_id){0});
        if (file && i == 1 && file->inode != mapping->inode) {
            elf_file_destroy(file);
            file = NULL;
        }
        free(ways[i]);
    }
    return file;
}

struct error *mapped_files_search(pid_t pid, mapped_file_test *test, void *context)
{
    SCOPED(proc_maps_deinit) struct proc_maps maps = {0};
    TRY(proc_read_maps(pid, &maps));
    vec_for_each (mapping, &maps.mappings) {
        if (!mapping->executable || mapping->path[0] != '/')
            continue;
        SCOPED(elf_file_scoped) struct elf_file *file = open_mapped_file(pid, mapping);
        uint64_t bias;
        if (file &&
            elf_file_code_bias(file, mapping->start, mapping->end, mapping->file_offset, &bias) &&
            test(context, file, bias))
            break;
    }
    return NULL;
}
