/* AArch64's `struct arch`, with the short, fixed sequences of instructions that it recognises. */
#include <elf.h>

#include "arch/aarch64/code.h"
#include "arch/code_walk.h"
#include "base/text.h"

enum { STEP = A64_INSTRUCTION_SIZE };
enum { CALL_EXIT = 93, CALL_RT_SIGRETURN = 139, CALL_CLONE = 220, CALL_CLONE3 = 435 };

#define NOP 0xd503201fU
#define BTI_C 0xd503245fU
#define MOVE_X19_TO_X0 0xaa1303e0U

/* Every linker's stub has: adrp x16, page; ldr x17, [x16, offset] */
static void find_stubs_in(const struct elf_file *file, const struct elf_section *section,
                          plt_stub_vec *stubs)
{
    struct cursor code = elf_file_section_bytes(file, section);
    uint64_t end = section->address + cursor_left(&code);
    size_t first = stubs->count;
    for (uint64_t at = section->address, page; at + STEP < end; at += STEP) {
        uint32_t word = a64_word_at(file, at), load = a64_word_at(file, at + STEP);
        if (!a64_is_page_address(word, at, &page) || (load & 0xffc003ff) != 0xf9400211)
            continue;
        uint64_t start = a64_word_at(file, at - STEP) == BTI_C ? at - STEP : at;
        if (stubs->count > first)
            vec_last(stubs)->size = start - vec_last(stubs)->address;
        vec_push(stubs, (struct plt_stub){.address = start,
                                          .size = end - start,
                                          .slot = page + a64_field(load, 10, 12) * sizeof page});
    }
}

static void find_plt_stubs(const struct elf_file *file, plt_stub_vec *stubs)
{
    vec_for_each (section, &file->sections)
        if (text_starts_with(section->name, ".plt") || text_equals(section->name, ".iplt"))
            find_stubs_in(file, section, stubs);
}

/* An adrp makes the page, and an add soon after it the rest. */
static bool follows_page_of(const struct elf_file *file, uint64_t address, uint64_t data)
{
    enum { FARTHEST = 64 * STEP };
    uint32_t base = a64_field(a64_word_at(file, address), 5, 5);
    for (uint64_t at = address - STEP, page; address - at <= FARTHEST; at -= STEP) {
        uint32_t word = a64_word_at(file, at);
        if (a64_is_page_address(word, at, &page) && a64_field(word, 0, 5) == base)
            return page == (data & ~UINT64_C(0xfff));
    }
    return false;
}

static void find_references(const struct elf_file *file, uint64_t data, u64_vec *found)
{
    uint32_t add = 0x91000000 | (data & 0xfff) << 10;
    vec_for_each (section, &file->sections) {
        struct cursor code = elf_file_section_bytes(file, section);
        for (size_t at = 0; section->flags & SHF_EXECINSTR && at < cursor_left(&code); at += STEP)
            if ((a64_word(code.next + at, cursor_left(&code) - at) & 0xfffffc00) == add &&
                follows_page_of(file, section->address + at, data))
                vec_push(found, section->address + at);
    }
}

static bool follows_call(const struct elf_file *file, uint64_t address)
{
    struct cursor code = elf_file_bytes_at(file, address - STEP);
    struct instruction call;
    return address % STEP == 0 && a64_decode(code.next, cursor_left(&code), 0, &call) &&
           call.flow == FLOW_CALL;
}

/* mov x8, #number */
static bool names_call(const struct elf_file *file, uint64_t address, uint32_t number)
{
    return (a64_word_at(file, address) & 0x7fffffff) ==
           (0x52800000 | number << 5 | A64_CALL_NUMBER);
}

static bool makes_call(const struct elf_file *file, uint64_t address, uint32_t number)
{
    return names_call(file, address, number) && a64_word_at(file, address + STEP) == A64_SVC;
}

/* glibc's __startcontext, and musl's __clone. */
static bool is_context_end(const struct elf_file *file, uint64_t address)
{
    uint32_t first = a64_word_at(file, address);
    uint64_t padding = first == NOP || first == BTI_C ? STEP : 0;
    return (a64_word_at(file, address + padding) == MOVE_X19_TO_X0 &&
            !follows_call(file, address)) ||
           makes_call(file, address, CALL_EXIT);
}

static bool follows_clone(const struct elf_file *file, uint64_t address)
{
    return makes_call(file, address - 2 * STEP, CALL_CLONE) ||
           makes_call(file, address - 2 * STEP, CALL_CLONE3);
}

static bool find_signal_return(const struct elf_file *file, uint64_t address, struct frame_row *row)
{
    if (!makes_call(file, address, CALL_RT_SIGRETURN) &&
        !makes_call(file, address - STEP, CALL_RT_SIGRETURN) &&
        !makes_call(file, address - 2 * STEP, CALL_RT_SIGRETURN))
        return false;
    /* The stack pointer is at a siginfo_t and a ucontext_t, whose registers are in this order. */
    enum { SAVED_REGISTERS_OFFSET = 312 };
    *row = (struct frame_row){.cfa = {.kind = RECOVER_IS_REGISTER, .base = A64_SP},
                              .is_signal_frame = true};
    for (int64_t i = 0; i < A64_REGISTER_COUNT; i++)
        row->registers[i] =
            (struct recovery){.kind = RECOVER_AT_CFA, .offset = SAVED_REGISTERS_OFFSET + 8 * i};
    return true;
}

/* The C library's functions that call main and a thread's function are the ones that do. */
static bool ends_thread(const struct code_stretch *function)
{
    bool exits = false;
    struct code_walk walk = code_walk_over(function->file, function->start, function->end);
    while (code_walk_step(&walk)) {
        if (walk.instruction.flow == FLOW_RETURN)
            return false;
        exits |= names_call(function->file, walk.address, CALL_EXIT);
    }
    return exits;
}

static const uint8_t perf_registers[A64_REGISTER_COUNT] = {
    0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
    17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32,
};

/* Those that Linux can be built for. 52 bits are given only to a program that asks. */
static const uint8_t address_widths[] = {48, 47, 42, 39, 36, 0};

const struct arch arch_aarch64 = {
    .name = "aarch64",
    .machine = EM_AARCH64,
    .word_size = 8,
    .pc = A64_PC,
    .sp = A64_SP,
    .fp = A64_FP,
    .result = A64_X0,
    .return_column = A64_LR,
    .kept_by_calls = A64_PRESERVED | REGISTER_BIT(A64_SP) | REGISTER_BIT(A64_PC),
    .direct_call_length = STEP,
    .address_widths = address_widths,
    .perf_registers = perf_registers,
    .perf_register_count = COUNT_OF(perf_registers),
    .decode = a64_decode,
    .prepare_format = a64_prepare_format,
    .format = a64_format,
    .find_plt_stubs = find_plt_stubs,
    .find_references = find_references,
    .follows_call = follows_call,
    .is_context_end = is_context_end,
    .follows_clone = follows_clone,
    .find_signal_return = find_signal_return,
    .correct_leaf_row = a64_correct_leaf_row,
    .analyse = a64_analyse,
    .frame_size = a64_frame_size,
    .ends_thread = ends_thread,
    .find_frame_edge = a64_find_frame_edge,
    .go_row = a64_go_row,
    .find_go_target = a64_find_go_target,
};
