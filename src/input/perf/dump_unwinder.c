#include "input/perf/dump_unwinder.h"

#include "python/interpreter.h"

void dump_unwinder_deinit(struct dump_unwinder *dumps)
{
    rule_cache_deinit(&dumps->rules);
    map_deinit(&dumps->holds_python);
}

static bool runs_python(struct dump_unwinder *dumps, const struct address_space *space)
{
    vec_for_each (mapping, &space->mappings) {
        if (!mapping->executable || mapping->binary->kind != BINARY_FILE)
            continue;
        struct map_entry *known = map_find(&dumps->holds_python, mapping->binary->index);
        if (!known) {
            const struct elf_file *file = binary_file(mapping->binary);
            struct python_interpreter interpreter;
            known = map_insert(&dumps->holds_python, mapping->binary->index);
            known->value = file && python_recognise(file, &interpreter) != PYTHON_ABSENT;
        }
        if (known->value)
            return true;
    }
    return false;
}

struct unwound_dump dump_unwind(struct dump_unwinder *dumps, const struct perf_event_attr *attr,
                                const struct perfdata_payload *payload,
                                const struct address_space *space, native_frame_vec *frames)
{
    const struct arch *arch = dumps->arch;
    struct unwind_input input = {
        .arch = arch, .find_code = address_space_find_code, .context = (void *)space};
    input.is_32_bit = payload->register_abi == PERF_SAMPLE_REGS_ABI_32;
    if (payload->register_abi == PERF_SAMPLE_REGS_ABI_64 || (input.is_32_bit && arch->narrow))
        input.registers =
            registers_from_perf(arch, attr->sample_regs_user, payload->registers.data);
    if (!registers_have(&input.registers, arch->pc) || !registers_have(&input.registers, arch->sp))
        return (struct unwound_dump){0};
    input.stacks[0] = (struct stack_copy){.address = input.registers.values[arch->sp],
                                          .bytes = payload->stack.data,
                                          .size = payload->stack.count};
    size_t first = frames->count;
    enum unwind_end end = unwind(&dumps->rules, &input, frames);
    /* Most JIT compilers keep frame pointers. CPython's does not, and they would mislead there. */
    if (end == UNWIND_NO_RULE && !runs_python(dumps, space)) {
        input.follows_frame_pointers = true;
        frames->count = first;
        end = unwind(&dumps->rules, &input, frames);
    }
    return (struct unwound_dump){.frames = frames->items + first,
                                 .count = frames->count - first,
                                 .is_whole = end == UNWIND_ROOT};
}

uint64_t dump_skipped_caller(struct dump_unwinder *dumps, const struct perf_event_attr *attr,
                             const struct perfdata_payload *payload,
                             const struct address_space *space, uint64_t pc)
{
    if (payload->register_abi != PERF_SAMPLE_REGS_ABI_64)
        return 0;
    struct unwind_input input = {.arch = dumps->arch,
                                 .registers = registers_from_perf(
                                     dumps->arch, attr->sample_regs_user, payload->registers.data),
                                 .find_code = address_space_find_code,
                                 .context = (void *)space};
    registers_set(&input.registers, dumps->arch->pc, pc);
    return unwind_skipped_caller(&dumps->rules, &input);
}
