/* Reads the table. Go's runtime/symtab.go defines it. */
#include "object/go/go_table.h"

#include <elf.h>

enum { INLINED_CALLS_TABLE = 2, INLINE_TREE_DATA = 3, DEEPEST_INLINING = 256 };

static struct cursor from(struct cursor part, uint64_t offset)
{
    cursor_seek(&part, offset);
    return part;
}

static uint32_t number_at(struct cursor part, uint64_t offset)
{
    cursor_seek(&part, offset);
    return cursor_u32(&part);
}

static const char *text_at(struct cursor part, uint32_t offset)
{
    cursor_seek(&part, offset);
    return cursor_string(&part);
}

/* The list of functions has a pair for each, and one more: its start, and where its entry is. */
static uint32_t start_of(const struct go_table *table, uint32_t index)
{
    return number_at(table->functions, UINT64_C(8) * index);
}

bool go_function_number(const struct go_table *table, uint32_t index, struct go_function *function)
{
    if (index >= table->count)
        return false;
    struct cursor entry =
        from(table->functions, number_at(table->functions, UINT64_C(8) * index + 4));
    uint32_t start = cursor_u32(&entry);
    *function = (struct go_function){.start = table->text + start,
                                     .end = table->text + start_of(table, index + 1),
                                     .name = text_at(table->names, cursor_u32(&entry)),
                                     .inline_tree = UINT32_MAX};
    cursor_skip(&entry, 8); /* the size of its arguments, and where deferred calls return */
    function->frame_sizes = cursor_u32(&entry);
    function->files = cursor_u32(&entry);
    function->lines = cursor_u32(&entry);
    uint32_t table_count = cursor_u32(&entry);
    function->first_file = cursor_u32(&entry);
    function->start_line = table->has_start_lines ? cursor_u32(&entry) : 0;
    cursor_skip(&entry, 1);
    function->flags = cursor_u8(&entry);
    cursor_skip(&entry, 1);
    uint8_t data_count = cursor_u8(&entry);
    uint64_t lists = cursor_offset(&entry);
    if (table_count > INLINED_CALLS_TABLE && data_count > INLINE_TREE_DATA) {
        function->inlined_calls = number_at(entry, lists + UINT64_C(4) * INLINED_CALLS_TABLE);
        function->inline_tree =
            number_at(entry, lists + 4 * ((uint64_t)table_count + INLINE_TREE_DATA));
    }
    return !entry.failed && start == start_of(table, index) && function->start < function->end;
}

/*
 * A table of values is a list of pairs: a change of the value, and for how long it holds. The value
 * is -1 where the table has none.
 */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
                        uint32_t offset, uint64_t address)
{
    struct cursor pairs = from(table->values, offset);
    uint32_t value = UINT32_MAX;
    uint64_t reached = function->start;
    while (offset && reached <= address) {
        uint32_t change = cursor_uleb128(&pairs);
        if (pairs.failed || (!change && cursor_offset(&pairs) > (uint64_t)offset + 1))
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        reached += (uint32_t)cursor_uleb128(&pairs) * (uint64_t)table->instruction_unit;
    }
    return reached > address ? (int32_t)value : -1;
}

bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *function)
{
    uint32_t low = 0;
    for (uint32_t high = table->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (table->text + start_of(table, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && go_function_number(table, low - 1, function) && address >= function->start &&
           address < function->end;
}

int32_t go_frame_size(const struct go_table *table, const struct go_function *function,
                      uint64_t address)
{
    return value_at(table, function, function->frame_sizes, address);
}

static struct source_frame place_of(const struct go_table *table,
                                    const struct go_function *function, uint64_t address)
{
    int32_t file = value_at(table, function, function->files, address);
    int32_t line = value_at(table, function, function->lines, address);
    struct cursor unit = from(table->units, 4 * ((uint64_t)function->first_file + (uint32_t)file));
    uint32_t name = cursor_u32(&unit);
    return (struct source_frame){.name = function->name,
                                 .linkage_name = function->name,
                                 .file = file < 0 || unit.failed ? "" : text_at(table->files, name),
                                 .line = MAX(line, 0),
                                 .declaration_line = function->start_line};
}

/* Names the frame if it is an inlined one, and moves `address` to an instruction of its call. */
static bool leave_inlined_call(const struct go_table *table, const struct go_function *function,
                               uint64_t *address, struct source_frame *frame)
{
    int32_t index = value_at(table, function, function->inlined_calls, *address);
    if (index < 0)
        return false;
    uint64_t size = table->has_start_lines ? 16 : 20;
    uint64_t name_place = table->has_start_lines ? 4 : 12;
    struct cursor call =
        from(table->function_data, function->inline_tree + index * size + name_place);
    const char *name = text_at(table->names, cursor_u32(&call));
    uint64_t caller = function->start + cursor_u32(&call);
    uint32_t start_line = table->has_start_lines ? cursor_u32(&call) : 0;
    if (call.failed || !*name || caller >= function->end || caller == *address)
        return false;
    frame->name = frame->linkage_name = name;
    frame->declaration_line = start_line;
    *address = caller;
    return true;
}

void go_frames_at(const struct go_table *table, uint64_t address, source_frame_vec *frames)
{
    frames->count = 0;
    struct go_function function;
    if (!go_function_at(table, address, &function) || go_frame_size(table, &function, address) < 0)
        return;
    while (frames->count < DEEPEST_INLINING) {
        vec_push(frames, place_of(table, &function, address));
        if (!leave_inlined_call(table, &function, &address, vec_last(frames)))
            return;
    }
    frames->count = 0;
}

void go_add_symbols(const struct go_table *table, struct symbol_table *symbols)
{
    for (uint32_t index = 0; index < table->count; index++) {
        struct go_function function;
        if (!go_function_number(table, index, &function) || !*function.name)
            continue;
        vec_push(&symbols->symbols, (struct symbol){.start = function.start,
                                                    .size = function.end - function.start,
                                                    .name = function.name,
                                                    .binding = STB_GLOBAL,
                                                    .is_code = true});
    }
}
