#include "symbols/address_space.h"

#include <elf.h>

#include "base/alloc.h"
#include "symbols/binary_content.h"

enum { OPENINGS_BETWEEN_SWEEPS = 2048 };

static void destroy_space(struct address_space *space)
{
    if (space)
        vec_deinit(&space->mappings);
    free(space);
}

void process_table_deinit(struct process_table *table)
{
    map_for_each (entry, &table->spaces)
        destroy_space(entry->pointer);
    map_deinit(&table->spaces);
    vec_deinit(&table->kernel.mappings);
}

struct address_space *process_table_space(struct process_table *table, int32_t pid)
{
    struct address_space *space = map_find_pointer(&table->spaces, (uint32_t)pid);
    if (!space) {
        space = xcalloc(1, sizeof *space);
        space->version = ++table->last_version;
        map_insert(&table->spaces, (uint32_t)pid)->pointer = space;
    }
    return space;
}

static void replace_range(struct address_space *space, struct mapping added)
{
    const struct mapping *old = space->mappings.items;
    size_t first = vec_index_after(&space->mappings, end, added.start);
    size_t last = vec_index_after(&space->mappings, start, added.end - 1);
    struct mapping pieces[3];
    size_t count = 0;
    if (first < last && old[first].start < added.start) {
        pieces[count] = old[first];
        pieces[count++].end = added.start;
    }
    pieces[count++] = added;
    if (first < last && old[last - 1].end > added.end) {
        pieces[count] = old[last - 1];
        pieces[count].file_offset += added.end - pieces[count].start;
        pieces[count++].start = added.end;
    }
    memcpy(vec_splice(&space->mappings, first, last - first, count), pieces,
           count * sizeof *pieces);
}

/* Old recordings stretch the kernel's mapping over those of its modules. */
static void map_kernel(struct address_space *space, struct mapping kernel)
{
    struct address_space before = *space;
    *space = (struct address_space){0};
    replace_range(space, kernel);
    vec_for_each (mapping, &before.mappings)
        if (mapping->binary != kernel.binary)
            replace_range(space, *mapping);
    vec_deinit(&before.mappings);
}

struct binary *process_table_map(struct process_table *table,
                                 const struct mapping_description *mapping)
{
    struct binary *binary = binary_store_get(table->store, mapping);
    struct mapping added = {.start = mapping->start,
                            .end = mapping->end,
                            .file_offset = mapping->file_offset,
                            .binary = binary,
                            .executable = mapping->executable};
    /* A user from whom the kernel hides its addresses records it at 0, with no length. */
    if (added.end < added.start || (binary->kind == BINARY_KERNEL && !added.end))
        added.end = UINT64_MAX;
    if (binary->kind == BINARY_VDSO)
        added.file_offset = 0;
    if (added.start == added.end)
        return binary;
    struct address_space *space =
        mapping->in_kernel ? &table->kernel : process_table_space(table, mapping->pid);
    if (binary->kind == BINARY_KERNEL)
        map_kernel(space, added);
    else
        replace_range(space, added);
    space->version = ++table->last_version;
    return binary;
}

void process_table_fork(struct process_table *table, int32_t parent, int32_t child)
{
    if (parent == child)
        return;
    const struct address_space *from = process_table_space(table, parent);
    struct address_space *to = process_table_space(table, child);
    to->mappings.count = 0;
    vec_append(&to->mappings, from->mappings.items, from->mappings.count);
    to->version = from->version;
}

void process_table_exec(struct process_table *table, int32_t pid)
{
    struct address_space *space = process_table_space(table, pid);
    space->mappings.count = 0;
    space->version = ++table->last_version;
}

void process_table_touch(struct process_table *table, int32_t pid)
{
    process_table_space(table, pid)->version = ++table->last_version;
}

void process_table_remove(struct process_table *table, int32_t pid)
{
    destroy_space(map_find_pointer(&table->spaces, (uint32_t)pid));
    map_remove(&table->spaces, (uint32_t)pid);
}

/* By the binaries' indexes. Only processes count, not the kernel. */
static bool *find_mapped(const struct process_table *table)
{
    bool *is_mapped = xcalloc(table->store->binaries.count + 1, sizeof *is_mapped);
    map_for_each (entry, &table->spaces)
        vec_for_each (mapping, &((struct address_space *)entry->pointer)->mappings)
            is_mapped[mapping->binary->index] = true;
    return is_mapped;
}

bool process_table_close_unmapped(struct process_table *table)
{
    struct binary_store *store = table->store;
    if (store->openings < OPENINGS_BETWEEN_SWEEPS)
        return false;
    store->openings = 0;
    SCOPED_FREE bool *is_mapped = find_mapped(table);
    /* Once a file is closed, its inode may go to another. */
    vec_for_each (keyed, &store->keys)
        if (keyed->binary && keyed->binary->kind == BINARY_FILE && keyed->key.inode &&
            !is_mapped[keyed->binary->index])
            keyed->binary = NULL;
    vec_for_each (binary, &store->binaries) {
        if (!is_mapped[(*binary)->index] &&
            ((*binary)->kind == BINARY_FILE || (*binary)->kind == BINARY_JIT))
            binary_close(*binary);
        if ((*binary)->content->jit)
            gdb_jit_free_retired(&(*binary)->content->jit->objects);
    }
    return true;
}

void process_table_compact(struct process_table *table, u32_vec *new_indexes)
{
    SCOPED_FREE bool *is_kept = find_mapped(table);
    uint32_t kept = 0;
    vec_for_each (each, &table->store->binaries) {
        const struct binary *binary = *each;
        const struct jit_sources *jit = binary->content->jit;
        is_kept[binary->index] |= binary->content->file || (jit && jit->objects.bytes) ||
                                  (binary->kind != BINARY_FILE && binary->kind != BINARY_JIT);
        vec_push(new_indexes, is_kept[binary->index] ? kept++ : NO_ID);
    }
    if (kept < table->store->binaries.count)
        binary_store_keep_only(table->store, is_kept);
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    size_t after = vec_index_after(&space->mappings, start, address);
    return after && address < space->mappings.items[after - 1].end
               ? &space->mappings.items[after - 1]
               : NULL;
}

/*
 * The kernel first maps a whole file as its first segment, and reports none of the data that it
 * puts over that. On AArch64 that segment is the code.
 */
static bool is_in_data(const struct elf_file *file, const struct mapping *mapping, uint64_t address)
{
    uint64_t bias;
    if (!elf_file_code_bias(file, mapping->start, mapping->end, mapping->file_offset, &bias))
        return false;
    vec_for_each (segment, &file->segments)
        if (segment->type == PT_LOAD && address - bias - segment->address < segment->memory_size)
            return !(segment->flags & PF_X);
    return false;
}

bool address_space_find_code(void *space, uint64_t address, struct loaded_code *code)
{
    const struct mapping *mapping = address_space_find(space, address);
    if (!mapping || !mapping->executable)
        return false;
    *code = (struct loaded_code){.start = mapping->start, .end = mapping->end};
    if (mapping->binary->kind == BINARY_JIT && mapping->binary->content->store->options.is_live) {
        jit_find_code(mapping->binary, space, address, code);
        return true;
    }
    const struct elf_file *file = binary_file(mapping->binary);
    uint64_t offset = mapping_offset(mapping, address);
    const struct elf_segment *segment = file ? elf_file_segment_at_offset(file, offset) : NULL;
    if (!segment && file && is_in_data(file, mapping, address))
        return false;
    if (!segment) {
        /* The rest of a file's mapping may well lie in a segment. */
        if (file)
            *code = (struct loaded_code){.start = address, .end = address + 1};
        return true;
    }
    uint64_t before = offset - segment->offset;
    code->start = address - MIN(before, address - mapping->start);
    code->end = address + MIN(segment->file_size - before, mapping->end - address);
    code->bias = address - before - segment->address;
    code->file = file;
    code->frames = binary_frame_table(mapping->binary);
    return true;
}
