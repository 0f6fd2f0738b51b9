#include "unit.h"

#include <alloca.h>
#include <dwarf.h>
#include <elf.h>
#include <elfutils/libdw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "arch/ptrace.h"
#include "symbols/address_space.h"
#include "sys/proc.h"
#include "unwind/machine.h"

#define HOST arch_of(HOST_MACHINE)

struct process {
    struct process_table table;
    struct address_space *space;
    uint64_t stack_end;
};

static void process_init(struct process *process)
{
    *process = (struct process){
        .table = {.store = binary_store_create(&(struct binary_store_options){.is_live = true})}};
    SCOPED(proc_maps_deinit) struct proc_maps maps = {0};
    assert_succeeds(proc_read_maps(getpid(), &maps));
    vec_for_each (map, &maps.mappings) {
        process_table_map(&process->table,
                          &(struct mapping_description){.pid = getpid(),
                                                        .start = map->start,
                                                        .end = map->end,
                                                        .file_offset = map->file_offset,
                                                        .path = map->path,
                                                        .inode = map->inode,
                                                        .executable = map->executable});
        if (strcmp(map->path, "[stack]") == 0)
            process->stack_end = map->end;
    }
    process->space = process_table_space(&process->table, getpid());
}

static void process_deinit(struct process *process)
{
    process_table_deinit(&process->table);
    binary_store_destroy(process->table.store);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(left, right);
}

static void run_stepped_child(void)
{
    if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
        _exit(1);
    raise(SIGSTOP);
    _Alignas(128) char texts[4][32];
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        snprintf(texts[i], sizeof texts[i], "%g %s", now.tv_nsec / (i + 1.0), "text");
    char *copy = memcpy(alloca(sizeof texts + now.tv_nsec % 2), texts, sizeof texts);
    qsort(copy, COUNT_OF(texts), sizeof texts[0], compare_texts);
    raise(SIGKILL);
}

static size_t read_child(pid_t child, uint64_t address, void *bytes, size_t size)
{
    ssize_t got = process_vm_readv(child, &(struct iovec){bytes, size}, 1,
                                   &(struct iovec){(void *)address, size}, 1, 0);
    return got < 0 ? 0 : got;
}

/* The truth is a second stack, kept by watching each call and return. */
UNIT_TEST(unwind_is_right_at_every_instruction_of_a_process)
{
    SCOPED(process_deinit) struct process process;
    process_init(&process);
    pid_t child = fork();
    if (!child)
        run_stepped_child();
    int status;
    waitpid(child, &status, 0);
    bool is_traced = WIFSTOPPED(status);
    static char stack[1 << 18];
    SCOPED(rule_cache_deinit) struct rule_cache rules = {0};
    SCOPED(vec_deinit) native_frame_vec frames = {0};
    SCOPED(vec_deinit) u64_vec calls = {0};
    size_t steps = 0, wrong = 0, cut = 0;
    for (; WIFSTOPPED(status) && steps < 50000; steps++) {
        struct thread_registers held;
        thread_read_registers(child, &held);
        struct registers registers = registers_from_pt_regs(held.saved);
        uint64_t sp = registers.values[REGISTER_SP], pc = registers.values[REGISTER_PC];
        size_t size = MIN(sizeof stack, process.stack_end - sp);
        struct unwind_input input = {
            .arch = HOST,
            .registers = registers,
            .stacks = {{sp, stack, read_child(child, sp, stack, size)}},
            .find_code = address_space_find_code,
            .context = process.space,
        };
        frames.count = 0;
        cut += unwind(&rules, &input, &frames) != UNWIND_ROOT;
        for (size_t i = 1; i < frames.count && i <= calls.count; i++)
            wrong += frames.items[i].pc != calls.items[calls.count - i];
        uint8_t code[HOST_LONGEST_INSTRUCTION];
        struct instruction next;
        HOST->decode(code, read_child(child, pc, code, sizeof code), 0, &next);
        if (next.flow == FLOW_CALL)
            vec_push(&calls, pc + next.length);
        calls.count -= next.flow == FLOW_RETURN && calls.count;
        ptrace(PTRACE_SINGLESTEP, child, NULL, NULL);
        waitpid(child, &status, 0);
    }
    if (WIFSTOPPED(status) && kill(child, SIGKILL) == 0)
        waitpid(child, &status, 0);
    if (!is_traced)
        skip();
    assert_true(steps > 1000);
    assert_int_equal(wrong, 0);
    assert_int_equal(cut, 0);
}

static struct loaded_code find_libc(const struct process *process)
{
    vec_for_each (mapping, &process->space->mappings) {
        struct loaded_code code;
        if (strcmp(mapping->binary->name, "libc.so.6") == 0 &&
            address_space_find_code(process->space, mapping->start, &code))
            return code;
    }
    fail();
    return (struct loaded_code){0};
}

UNIT_TEST(unwind_rows_equal_libdws_all_over_libc)
{
    SCOPED(process_deinit) struct process process;
    process_init(&process);
    struct loaded_code libc = find_libc(&process);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(libc.file->elf);
    size_t compared = 0;
    for (uint64_t at = libc.start - libc.bias; at < libc.end - libc.bias; at += 37) {
        struct frame_entry entry;
        SCOPED_FREE Dwarf_Frame *frame = NULL;
        bool is_described = frame_table_find(libc.frames, at, &entry);
        assert_int_equal(is_described, dwarf_cfi_addrframe(cfi, at, &frame) == 0);
        struct frame_row row;
        if (!is_described)
            continue;
        assert_true(cfi_find_row(&entry, at, &row));
        Dwarf_Op *cfa;
        size_t count;
        if (row.cfa.kind != RECOVER_IS_REGISTER || dwarf_frame_cfa(frame, &cfa, &count) != 0)
            continue;
        assert_int_equal(row.cfa.base, cfa->number);
        assert_int_equal(row.cfa.offset, cfa->number2);
        Dwarf_Op room[3], *saved;
        if (row.registers[REGISTER_FP].kind == RECOVER_AT_CFA) {
            assert_int_equal(dwarf_frame_register(frame, REGISTER_FP, room, &saved, &count), 0);
            assert_int_equal(row.registers[REGISTER_FP].offset, count > 1 ? saved[1].number : 0);
        }
        compared++;
    }
    dwarf_cfi_end(cfi);
    assert_true(compared > 10000);
}

/* Where compilers left the answer, the analysis of code must come to the same. */
UNIT_TEST(unwind_analysis_agrees_with_libcs_call_frame_information)
{
    SCOPED(process_deinit) struct process process;
    process_init(&process);
    struct loaded_code libc = find_libc(&process);
    code_test *code_follows_call = HOST->follows_call;
    size_t agreed = 0, differed = 0;
    struct instruction instruction;
    for (uint64_t at = libc.start - libc.bias, count = 0; at < libc.end - libc.bias;
         at += instruction.length) {
        struct cursor code = elf_file_bytes_at(libc.file, at);
        HOST->decode(code.next, cursor_left(&code), at, &instruction);
        struct frame_entry entry;
        struct frame_row described, found;
        if (instruction.flow != FLOW_CALL || count++ % 4 ||
            !frame_table_find(libc.frames, at, &entry) || !cfi_find_row(&entry, at, &described) ||
            !HOST->analyse(
                &(struct code_stretch){.file = libc.file, .start = entry.start, .end = entry.end},
                at, false, &found) ||
            found.cfa.base != described.cfa.base)
            continue;
        assert_true(code_follows_call(libc.file, at + instruction.length));
        *(found.cfa.offset == described.cfa.offset ? &agreed : &differed) += 1;
    }
    assert_true(agreed > 1000);
    /* Calls that never return mislead it. The unwinder then finds no return address. */
    assert_true(differed * 100 < agreed);
}

static bool evaluate(const uint8_t *code, size_t size, uint64_t *result)
{
    static const uint64_t words[] = {11, 22};
    struct machine machine = {
        .arch = HOST, .stacks = {{.address = 0x1000, .bytes = words, .size = sizeof words}}};
    /* The stack pointer and the pc, by x86-64's numbers. */
    registers_set(&machine.registers, 7, 0x1000);
    registers_set(&machine.registers, 16, 0x50b);
    return machine_evaluate(&machine, cursor_over(code, size, false), NULL, result);
}

#define EVALUATE(result, ...)                                                                      \
    evaluate((const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}), result)

UNIT_TEST(unwind_expressions)
{
    uint64_t value;
    /* That of a procedure linkage table, after the stub's push. */
    assert_true(EVALUATE(&value, DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and,
                         DW_OP_lit11, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus));
    assert_int_equal(value, 0x1010);
    assert_true(EVALUATE(&value, DW_OP_breg7, 8, DW_OP_deref, DW_OP_plus_uconst, 8));
    assert_int_equal(value, 30);
    assert_true(EVALUATE(&value, DW_OP_lit1, DW_OP_lit2, DW_OP_lit7, DW_OP_rot, DW_OP_drop,
                         DW_OP_swap, DW_OP_minus, DW_OP_const1s, 0xfe, DW_OP_div));
    assert_int_equal(value, 3);
    assert_true(EVALUATE(&value, DW_OP_lit5, DW_OP_lit1, DW_OP_bra, 1, 0, DW_OP_neg));
    assert_int_equal(value, 5);
}

UNIT_TEST(unwind_expressions_that_cannot_be_evaluated)
{
    uint64_t value;
    assert_false(EVALUATE(&value, DW_OP_breg3, 0));
    assert_false(EVALUATE(&value, DW_OP_breg7, 9, DW_OP_deref));
    assert_false(EVALUATE(&value, DW_OP_lit1, DW_OP_lit0, DW_OP_div));
    assert_false(EVALUATE(&value, DW_OP_lit1, DW_OP_plus));
    assert_false(EVALUATE(&value, DW_OP_skip, 0xfd, 0xff));
    assert_false(EVALUATE(&value, DW_OP_lit1, DW_OP_skip, 0xfc, 0xff));
}

UNIT_TEST(unwind_ends_on_a_stack_of_noise)
{
    SCOPED(process_deinit) struct process process;
    process_init(&process);
    struct loaded_code libc = find_libc(&process);
    SCOPED(rule_cache_deinit) struct rule_cache rules = {0};
    SCOPED(vec_deinit) native_frame_vec frames = {0};
    enum { ROUNDS = 3000, STACK = 0x10000 };
    uint64_t words[256];
    for (uint64_t round = 0, seed = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < COUNT_OF(words); i++, seed++)
            words[i] = seed % 3 ? libc.start + hash_u64(seed) % (libc.end - libc.start)
                                : STACK + hash_u64(seed) % sizeof words;
        struct unwind_input input = {.arch = HOST,
                                     .registers = {.known = ALL_REGISTERS},
                                     .stacks = {{STACK, words, sizeof words}},
                                     .find_code = address_space_find_code,
                                     .context = process.space};
        memcpy(input.registers.values, words, sizeof input.registers.values);
        input.registers.values[REGISTER_SP] = STACK;
        unwind(&rules, &input, &frames);
    }
    /* Few addresses follow a call, so noise seldom passes for a caller. */
    assert_in_range(frames.count, ROUNDS, ROUNDS + ROUNDS / 20);
}

enum { JIT_CODE = 0x1000, JIT_SIZE = 0x1000 };

static bool find_jit_code_too(void *space, uint64_t address, struct loaded_code *code)
{
    *code = (struct loaded_code){.start = JIT_CODE, .end = JIT_CODE + JIT_SIZE};
    return address - JIT_CODE < JIT_SIZE || address_space_find_code(space, address, code);
}

/* As in a JVM without frame pointers, whose leaf is about to restore the register. */
UNIT_TEST(unwind_does_not_take_a_saved_register_for_a_chain)
{
    SCOPED(process_deinit) struct process process;
    process_init(&process);
    enum { STACK = 0x10000, OUTER_LINK = STACK + 4 * sizeof(uint64_t) };
    uint64_t caller = JIT_CODE + 0x100;
    uint64_t skipped = JIT_CODE + 0x200;
    uint64_t words[] = {OUTER_LINK, caller, 0, skipped, 0, (uintptr_t)__builtin_return_address(0)};
    struct unwind_input input = {.arch = HOST,
                                 .stacks = {{STACK, words, sizeof words}},
                                 .follows_frame_pointers = true,
                                 .find_code = find_jit_code_too,
                                 .context = process.space};
    registers_set(&input.registers, REGISTER_PC, JIT_CODE + 8);
    registers_set(&input.registers, REGISTER_SP, STACK);
    registers_set(&input.registers, REGISTER_FP, OUTER_LINK);
    SCOPED(rule_cache_deinit) struct rule_cache rules = {0};
    SCOPED(vec_deinit) native_frame_vec frames = {0};
    unwind(&rules, &input, &frames);
    assert_in_range(frames.count, 2, 3);
    assert_int_equal(frames.items[1].pc, caller);
    assert_true(frames.count == 2 || frames.items[1].lacks_caller);
}
