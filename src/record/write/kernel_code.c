#include "record/write/kernel_code.h"

#include <inttypes.h>
#include <stdio.h>

#include "arch/host.h"
#include "base/alloc.h"
#include "base/fs/file.h"
#include "record/tasks.h"

typedef VEC(struct mapping_description) description_vec;

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct mapping_description *)left)->start,
                   ((const struct mapping_description *)right)->start);
}

static void list_modules(struct arena *paths, description_vec *found)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    error_destroy(read_file("/proc/modules", 1 << 24, &text));
    char *rest = (char *)buffer_string(&text);
    for (char *line; (line = strsep(&rest, "\n"));) {
        char name[64];
        uint64_t size;
        uint64_t start;
        if (sscanf(line, "%63s %" SCNu64 " %*s %*s %*s %" SCNx64, name, &size, &start) != 3 ||
            !start)
            continue;
        SCOPED_FREE char *path = xasprintf("[%s]", name);
        vec_push(found,
                 (struct mapping_description){.pid = -1,
                                              .start = start,
                                              .end = start + size,
                                              .path = arena_string(paths, path, strlen(path)),
                                              .build_id = running_kernel_build_id(name)});
    }
}

static void *read_symbols(void *binary)
{
    binary_symbols(binary);
    return NULL;
}

void kernel_code_init(struct kernel_code *kernel)
{
    kernel->table.store = binary_store_create(&(struct binary_store_options){.is_live = true});
    SCOPED(vec_deinit) description_vec found = {0};
    /* AArch64's list has only the second. */
    uint64_t first = running_kernel_symbol("_text");
    uint64_t text = first ?: running_kernel_symbol("_stext");
    vec_push(&found,
             (struct mapping_description){.pid = -1,
                                          .start = text ? text : HOST_KERNEL_START,
                                          .end = HOST_KERNEL_END(text),
                                          .file_offset = text,
                                          .path = first || !text ? "[kernel.kallsyms]_text"
                                                                 : "[kernel.kallsyms]_stext",
                                          .build_id = running_kernel_build_id(NULL)});
    list_modules(&kernel->paths, &found);
    vec_sort(&found, compare_starts);
    vec_for_each (mapping, &found) {
        /* A module's size counts its data too, which newer kernels put elsewhere. */
        if (mapping != vec_last(&found))
            mapping->end = MIN(mapping->end, mapping[1].start);
        mapping->executable = mapping->in_kernel = true;
        struct binary *binary = process_table_map(&kernel->table, mapping);
        vec_extend_to(&kernel->mappings, binary->index + 1);
        kernel->mappings.items[binary->index] =
            (struct written_mapping){.start = mapping->start,
                                     .end = mapping->end,
                                     .file_offset = mapping->file_offset,
                                     .binary = describe_binary(binary, mapping),
                                     .executable = true};
    }
}

bool kernel_code_prepare(struct kernel_code *kernel)
{
    if (kernel->mappings.count && !kernel->has_begun_reading)
        background_start(&kernel->reader, read_symbols,
                         kernel->table.kernel.mappings.items->binary);
    kernel->has_begun_reading = true;
    return background_is_done(&kernel->reader);
}

void kernel_code_deinit(struct kernel_code *kernel)
{
    background_wait(&kernel->reader);
    process_table_deinit(&kernel->table);
    binary_store_destroy(kernel->table.store);
    vec_deinit(&kernel->mappings);
    arena_deinit(&kernel->paths);
}

struct binary *kernel_code_find(struct kernel_code *kernel, uint64_t address)
{
    background_wait(&kernel->reader);
    const struct mapping *mapping = address_space_find(&kernel->table.kernel, address);
    return mapping ? mapping->binary : NULL;
}
