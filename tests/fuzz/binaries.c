/* What is read from a target's files and memory to name and unwind its code. */
#include <elf.h>

#include "arch/host.h"
#include "base/alloc.h"
#include "base/escape.h"
#include "base/fs/file.h"
#include "fuzz.h"
#include "model/names/jit.h"
#include "model/names/short_name.h"
#include "object/demangle.h"
#include "object/elf_symbols.h"
#include "pgo/pseudo_probes.h"
#include "python/line_table.h"
#include "symbols/jit/gdb_jit.h"
#include "symbols/jit/jit_table.h"
#include "symbols/jit/jitdump.h"
#include "symbols/jit/perf_map.h"
#include "symbols/kallsyms.h"
#include "unwind/go.h"
#include "unwind/unwind.h"

enum { STACK_ADDRESS = 0x70000000, STACK_WORDS = 64, MOST_STARTS = 48 };

static bool find_code(void *context, uint64_t address UNUSED, struct loaded_code *code)
{
    *code = *(const struct loaded_code *)context;
    return true;
}

/* The stack holds pointers into itself and into the code, so that many rules lead on. */
static void unwind_from(struct rule_cache *rules, struct loaded_code *code, uint64_t pc)
{
    uint64_t stack[STACK_WORDS];
    for (size_t i = 0; i < STACK_WORDS; i++)
        stack[i] = i % 3 == 2 ? STACK_ADDRESS + 8 * (i + 4) : pc + i;
    struct unwind_input input = {
        .arch = arch_of(HOST_MACHINE),
        .stacks = {{.address = STACK_ADDRESS, .bytes = stack, .size = sizeof stack}},
        .outer =
            &(struct outer_memory){
                .go_stack = {.address = STACK_ADDRESS / 2, .bytes = stack, .size = sizeof stack},
                .goroutine_pc = pc},
        .follows_frame_pointers = true,
        .find_code = find_code,
        .context = code};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        registers_set(&input.registers, number,
                      number == REGISTER_PC ? pc : STACK_ADDRESS + 8 * number);
    SCOPED(vec_deinit) native_frame_vec frames = {0};
    unwind(rules, &input, &frames);
}

void fuzz_elf(const uint8_t *data, size_t size)
{
    SCOPED(elf_file_scoped) struct elf_file *file = NULL;
    if (!succeeded(elf_file_open_memory(data, size, "input", &file)))
        return;
    const struct arch *arch = arch_of(HOST_MACHINE);
    elf_file_destroy(elf_open_mini_debug_info(file));
    elf_find_symbol(file, "main", &(struct symbol){0});
    SCOPED(symbol_table_deinit) struct symbol_table table = {0};
    elf_add_symbols(file, &table);
    elf_add_plt_symbols(file, arch->find_plt_stubs, &table);
    symbol_table_finish(&table);
    struct loaded_code code = {
        .end = UINT64_MAX, .file = file, .frames = frame_table_create(file, NULL, NULL)};
    struct rule_cache rules = {0};
    for (size_t i = 0; table.symbols.count && i < MOST_STARTS; i++) {
        uint64_t pc = table.symbols.items[i % table.symbols.count].start + i / table.symbols.count;
        symbol_table_find(&table, pc);
        unwind_from(&rules, &code, pc);
    }
    rule_cache_deinit(&rules);
    frame_table_destroy(code.frames);
}

/* Each way of adding to a table is taken by some times. */
static void take_jit_code(void *table, const struct jit_code *code)
{
    SCOPED(catalog_deinit) struct catalog catalog = {0};
    jit_name_function(&catalog, &(struct function){0}, code->name);
    if (code->since % 3 == 1)
        jit_table_queue(table, code);
    else if (code->since % 3 == 2)
        jit_table_put_undated(table, code);
    else
        jit_table_put_between(table, code, 1, 2);
    const struct jit_function *found = jit_table_find(table, code->start + code->size / 2);
    if (found)
        jit_code_line_at(&found->code, code->start + code->size / 2);
}

/* The last third of the input is still in the writer's buffer at first. */
void fuzz_jitdump(const uint8_t *data, size_t size)
{
    SCOPED(jit_table_deinit) struct jit_table table = {0};
    SCOPED(jitdump_deinit) struct jitdump dump = {.sink = take_jit_code, .context = &table};
    size_t flushed = size - size / 3;
    SCOPED_FD int start = open_regular_file(write_input_file(data, flushed));
    jitdump_read(&dump, start, size);
    jitdump_read_unwritten(&dump, flushed, (const char *)data + flushed, size - flushed, size);
    SCOPED_FD int whole = open_regular_file(write_input_file(data, size));
    jitdump_read(&dump, whole, NEVER);
    jit_table_advance(&table, NEVER);
    vec_for_each (slot, &table.slots)
        if (slot->start >= slot->end || (slot > table.slots.items && slot[-1].end > slot->start))
            abort();
}

struct input_memory {
    struct target_memory memory;
    struct cursor bytes;
};

static ssize_t read_input(const struct target_memory *memory, void *to, size_t size, uint64_t from)
{
    struct cursor bytes = ((const struct input_memory *)memory)->bytes;
    cursor_seek(&bytes, from);
    size = MIN(size, cursor_left(&bytes));
    memcpy(to, bytes.next, size);
    return (ssize_t)size;
}

/* The input is a process's memory from address 0, which starts with two descriptors. */
void fuzz_gdb_jit(const uint8_t *data, size_t size)
{
    struct input_memory input = {.memory.read = read_input,
                                 .bytes = cursor_over(data, size, false)};
    SCOPED(jit_table_deinit) struct jit_table table = {0};
    SCOPED(gdb_jit_deinit) struct gdb_jit jit = {0};
    SCOPED(rule_cache_deinit) struct rule_cache rules = {0};
    vec_push(&jit.lists, (struct gdb_jit_list){0});
    for (unsigned turn = 0; turn < 2; turn++) {
        jit.lists.items->address = turn * sizeof jit.lists.items->descriptor;
        gdb_jit_update(&jit, &input.memory, turn, take_jit_code, &table);
        for (uint64_t pc = 0; pc < size; pc += 1 + size / MOST_STARTS) {
            struct loaded_code code = {.end = UINT64_MAX};
            gdb_jit_find_function(&jit, pc, take_jit_code, &table);
            if (gdb_jit_find_code(&jit, pc, &code))
                unwind_from(&rules, &code, pc);
        }
    }
}

void fuzz_go_table(const uint8_t *data, size_t size)
{
    SCOPED(elf_file_scoped) struct elf_file *file = NULL;
    if (!succeeded(elf_file_open_memory(data, size, "input", &file)))
        return;
    go_target_of(file, 0);
    struct loaded_code code = {
        .end = UINT64_MAX, .file = file, .frames = frame_table_create(file, NULL, NULL)};
    const struct go_table *go = frame_table_go(code.frames);
    SCOPED(symbol_table_deinit) struct symbol_table table = {0};
    go_add_symbols(go, &table);
    symbol_table_finish(&table);
    SCOPED(vec_deinit) source_frame_vec frames = {0};
    struct rule_cache rules = {0};
    for (size_t i = 0; table.symbols.count && i < MOST_STARTS; i++) {
        uint64_t pc = table.symbols.items[i % table.symbols.count].start + i / table.symbols.count;
        go_frames_at(go, pc, &frames);
        vec_for_each (frame, &frames)
            if (strlen(frame->name) + strlen(frame->file) > 2 * size)
                abort();
        unwind_from(&rules, &code, pc);
    }
    rule_cache_deinit(&rules);
    frame_table_destroy(code.frames);
}

void fuzz_symbol_lists(const uint8_t *data, size_t size)
{
    const char *path = write_input_file(data, size);
    SCOPED(kallsyms_deinit) struct kallsyms kallsyms = {0};
    SCOPED(symbol_table_deinit) struct symbol_table module = {0};
    if (succeeded(kallsyms_read(&kallsyms, path, "_text")))
        kallsyms_add_module(&kallsyms, "[ext4]", 0xffffffffc0000000, 1 << 20, &module);
    symbol_table_finish(&module);
    SCOPED(jit_table_deinit) struct jit_table table = {0};
    SCOPED_FD int fd = open_regular_file(path);
    struct perf_map map = {0};
    perf_map_read(&map, fd, true, take_jit_code, &table);
    perf_map_read(&map, fd, false, take_jit_code, &table);
}

void fuzz_names(const uint8_t *data, size_t size)
{
    SCOPED_FREE char *name = xstrndup((const char *)data, size);
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    SCOPED(buffer_deinit) struct buffer out = {0};
    length_without_clone_suffix(name);
    demangle(&out, name);
    escape_json(&out, short_name(&scratch, name));
    escape_xml(&out, name);
    out.size = 0;
    escape_to_width(&out, name, size % 40);
    if (escaped_width(buffer_string(&out)) != size % 40)
        abort();
}

void fuzz_line_table(const uint8_t *data, size_t size)
{
    for (unsigned minor = 9; minor <= 11; minor++) {
        SCOPED(vec_deinit) line_run_vec runs = {0};
        line_table_decode(minor, data, size, size % 2 ? 1 : INT32_MAX, &runs);
        line_table_find(&runs, size);
    }
}

/* The first byte is the size of the descriptions, which the trees follow. */
void fuzz_pseudo_probes(const uint8_t *data, size_t size)
{
    if (!size || *data >= size)
        return;
    SCOPED(pseudo_probes_deinit) struct pseudo_probes probes = {0};
    pseudo_probes_add_start(&probes, "f", STACK_ADDRESS);
    size_t trees = 1 + *data;
    if (!pseudo_probes_read(&probes, cursor_over(data + 1, *data, false),
                            cursor_over(data + trees, size - trees, false)))
        return;
    vec_for_each (probe, &probes.probes)
        if (probe->function >= probes.functions.count)
            abort();
    for (size_t id = 0; id < probes.functions.count; id++) {
        const struct probed_function *function = &probes.functions.items[id];
        if ((function->caller != NO_ID && function->caller >= id) ||
            memchr(function->name, 0, function->name_length))
            abort();
    }
}
