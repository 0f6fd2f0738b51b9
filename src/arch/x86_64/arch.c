/* x86-64's `struct arch`, with the short, fixed sequences of instructions that it recognises. */
#include <elf.h>
#include <endian.h>

#include "arch/code_walk.h"
#include "arch/x86_64/code.h"
#include "base/text.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"
/* Whether the code starts with the string literal `bytes`. SKIP then passes over them. */
#define SKIP(code, bytes) skip(code, bytes, sizeof(bytes) - 1)
#define CODE_IS(file, address, bytes)                                                              \
    SKIP((struct cursor[]){elf_file_bytes_at(file, address)}, bytes)

static bool skip(struct cursor *code, const char *bytes, size_t size)
{
    return cursor_left(code) >= size && memcmp(code->next, bytes, size) == 0 &&
           cursor_bytes(code, size);
}

static bool find_slot(struct cursor code, struct plt_stub *stub)
{
    SKIP(&code, ENDBR64);
    if (SKIP(&code, "\x41\xbb")) /* mold's mov $index, %r11d */
        cursor_u32(&code);
    SKIP(&code, "\xf2");          /* bnd */
    if (!SKIP(&code, "\xff\x25")) /* jmp *slot(%rip) */
        return false;
    int32_t displacement = cursor_u32(&code);
    stub->slot = stub->address + cursor_offset(&code) + displacement;
    return !code.failed;
}

static size_t stub_size(const struct elf_section *section, struct cursor code)
{
    /* A stub that is never bound lazily may be a bare jump, padded with a two-byte nop. */
    cursor_skip(&code, 6);
    return section->entry_size == 8 || SKIP(&code, "\x66\x90") ? 8 : 16;
}

/* The order and the layout of the stubs differ from linker to linker. */
static void find_plt_stubs(const struct elf_file *file, plt_stub_vec *stubs)
{
    vec_for_each (section, &file->sections) {
        if (!text_starts_with(section->name, ".plt") && !text_equals(section->name, ".iplt"))
            continue;
        struct cursor code = elf_file_section_bytes(file, section);
        size_t size = stub_size(section, code);
        while (cursor_left(&code) >= size) {
            struct plt_stub stub = {.address = section->address + cursor_offset(&code),
                                    .size = size};
            if (find_slot(cursor_slice(&code, size), &stub))
                vec_push(stubs, stub);
        }
    }
}

/* It looks at every byte, which is far quicker than decoding. Addresses are little-endian. */
static void find_references_in(struct cursor code, uint64_t start, uint64_t data, u64_vec *found)
{
    enum { LEA = 0x8d, BASE_BITS = 0xc7, FROM_PC = 0x05, MOVE = 0xb8, REGISTER_BITS = 0x07 };
    const uint8_t *bytes = code.next;
    for (size_t at = 2, size = cursor_left(&code); at + sizeof(uint32_t) <= size; at++) {
        uint32_t operand;
        memcpy(&operand, bytes + at, sizeof operand);
        operand = le32toh(operand);
        if (UNLIKELY(operand == (uint32_t)(data - (start + at + sizeof operand))) &&
            bytes[at - 2] == LEA && (bytes[at - 1] & BASE_BITS) == FROM_PC)
            vec_push(found, start + at - 2);
        else if (UNLIKELY(operand == data) && (bytes[at - 1] & ~REGISTER_BITS) == MOVE)
            vec_push(found, start + at - 1);
    }
}

static void find_references(const struct elf_file *file, uint64_t data, u64_vec *found)
{
    vec_for_each (section, &file->sections)
        if (section->flags & SHF_EXECINSTR)
            find_references_in(elf_file_section_bytes(file, section), section->address, data,
                               found);
}

static bool follows_call(const struct elf_file *file, uint64_t address)
{
    enum { DIRECT_CALL = 0xe8, INDIRECT_CALL = 0xff, LONGEST_CALL = 7 };
    /* Prefixes aside, which do not move the end. */
    for (unsigned length = 2; length <= LONGEST_CALL; length++) {
        struct cursor code = elf_file_bytes_at(file, address - length);
        if (cursor_left(&code) < length)
            continue;
        struct instruction call;
        if ((length == 5 && *code.next == DIRECT_CALL) ||
            (*code.next == INDIRECT_CALL && x86_decode(code.next, length, 0, &call) &&
             call.flow == FLOW_CALL && call.length == length))
            return true;
    }
    return false;
}

static bool is_context_end(const struct elf_file *file, uint64_t address)
{
    /* musl's __clone: mov %eax, %edi; xor %eax, %eax; mov $SYS_exit, %al; syscall */
    if (CODE_IS(file, address, "\x89\xc7\x31\xc0\xb0\x3c\x0f\x05"))
        return true;
    if (CODE_IS(file, address, ENDBR64))
        address += 4;
    return CODE_IS(file, address, "\x48\x89\xdc"); /* glibc's __start_context: mov %rbx, %rsp */
}

static bool follows_clone(const struct elf_file *file, uint64_t address)
{
    /* musl's mov %rcx, (%rsi), or mov $SYS_clone or $SYS_clone3, %eax; then syscall */
    return CODE_IS(file, address - 5, "\x48\x89\x0e\x0f\x05") ||
           CODE_IS(file, address - 7, "\xb8\x38\0\0\0\x0f\x05") ||
           CODE_IS(file, address - 7, "\xb8\xb3\x01\0\0\x0f\x05");
}

static bool find_signal_return(const struct elf_file *file, uint64_t address, struct frame_row *row)
{
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    static const char trampoline[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05";
    if (!CODE_IS(file, address, trampoline) && !CODE_IS(file, address - 7, trampoline) &&
        !CODE_IS(file, address - 9, trampoline))
        return false;
    /* The stack pointer is at a ucontext_t. */
    enum { SAVED_REGISTERS_OFFSET = 40 };
    static const uint8_t order[X86_REGISTER_COUNT] = {
        DWARF_R8,  DWARF_R9,  DWARF_R10, DWARF_R11, DWARF_R12, DWARF_R13,
        DWARF_R14, DWARF_R15, DWARF_RDI, DWARF_RSI, DWARF_RBP, DWARF_RBX,
        DWARF_RDX, DWARF_RAX, DWARF_RCX, DWARF_RSP, DWARF_RIP,
    };
    *row = (struct frame_row){.cfa = {.kind = RECOVER_IS_REGISTER, .base = DWARF_RSP},
                              .is_signal_frame = true};
    for (int64_t i = 0; i < X86_REGISTER_COUNT; i++)
        row->registers[order[i]] =
            (struct recovery){.kind = RECOVER_AT_CFA, .offset = SAVED_REGISTERS_OFFSET + 8 * i};
    return true;
}

/* The C library's functions that call main and a thread's function are the ones that do. */
static bool ends_thread(const struct code_stretch *function)
{
    enum { MOVE = 0xb8, REGISTER_BITS = 0x07, MOVE_LENGTH = 5 };
    bool is_64_bit = function->file->is_64_bit;
    uint32_t exit_call = is_64_bit ? 60 : 1;
    bool names_exit = false, calls_kernel = false;
    struct code_walk walk = code_walk_over(function->file, function->start, function->end);
    walk.arch = is_64_bit ? &arch_x86_64 : arch_x86_64.narrow;
    for (struct cursor code = walk.code; code_walk_step(&walk); code = walk.code) {
        if (walk.instruction.flow == FLOW_RETURN)
            return false;
        /* syscall, or call *%gs:0x10 */
        calls_kernel |= SKIP(&code, "\x0f\x05") || SKIP(&code, "\x65\xff\x15\x10\0\0\0");
        names_exit |= walk.instruction.length == MOVE_LENGTH &&
                      (cursor_u8(&code) & ~REGISTER_BITS) == MOVE && cursor_u32(&code) == exit_call;
    }
    return names_exit && calls_kernel;
}

enum { I386_ESP = 4, I386_EBP, I386_ESI, I386_EDI, I386_EIP, I386_EBX = 3 };

static bool is_nowhere(const struct elf_file *file UNUSED, uint64_t address UNUSED)
{
    return false;
}

/* Go keeps no frame pointers there. */
static bool i386_go_row(const struct code_stretch *function UNUSED, uint32_t frame_size,
                        bool interrupts UNUSED, struct frame_row *row)
{
    *row = (struct frame_row){
        .cfa = {.kind = RECOVER_IS_REGISTER, .base = I386_ESP, .offset = frame_size + INT64_C(4)},
        .registers[I386_EIP] = {.kind = RECOVER_AT_CFA, .offset = -4}};
    return true;
}

/* Calls are encoded as on x86-64. Signals return through the vDSO, which describes itself. */
static const struct arch arch_i386 = {
    .name = "i386",
    .machine = EM_386,
    .word_size = 4,
    .pc = I386_EIP,
    .sp = I386_ESP,
    .fp = I386_EBP,
    .return_column = I386_EIP,
    .kept_by_calls = 1U << I386_EBX | 1U << I386_ESP | 1U << I386_EBP | 1U << I386_ESI |
                     1U << I386_EDI | 1U << I386_EIP,
    .call_size = 4,
    .direct_call_length = 5,
    .wide_registers = (const uint8_t[]){DWARF_RAX, DWARF_RCX, DWARF_RDX, DWARF_RBX, DWARF_RSP,
                                        DWARF_RBP, DWARF_RSI, DWARF_RDI, DWARF_RIP},
    .decode = i386_decode,
    .follows_call = follows_call,
    .is_context_end = is_nowhere,
    .follows_clone = is_nowhere,
    .ends_thread = ends_thread,
    .go_row = i386_go_row,
};

enum { X = REGISTER_COUNT }; /* the flags and the segment registers */
static const uint8_t perf_registers[] = {
    DWARF_RAX, DWARF_RBX, DWARF_RCX, DWARF_RDX, DWARF_RSI, DWARF_RDI, DWARF_RBP, DWARF_RSP,
    DWARF_RIP, X,         X,         X,         X,         X,         X,         X,
    DWARF_R8,  DWARF_R9,  DWARF_R10, DWARF_R11, DWARF_R12, DWARF_R13, DWARF_R14, DWARF_R15,
};

const struct arch arch_x86_64 = {
    .name = "x86_64",
    .machine = EM_X86_64,
    .word_size = 8,
    .pc = DWARF_RIP,
    .sp = DWARF_RSP,
    .fp = DWARF_RBP,
    .result = DWARF_RAX,
    .return_column = DWARF_RIP,
    .kept_by_calls = X86_PRESERVED | 1U << DWARF_RSP | 1U << DWARF_RIP,
    .call_size = 8,
    .direct_call_length = 5,
    .has_pgo = true,
    .perf_registers = perf_registers,
    .perf_register_count = COUNT_OF(perf_registers),
    .narrow = &arch_i386,
    .decode = x86_decode,
    .format = x86_format,
    .find_plt_stubs = find_plt_stubs,
    .find_references = find_references,
    .follows_call = follows_call,
    .is_context_end = is_context_end,
    .follows_clone = follows_clone,
    .find_signal_return = find_signal_return,
    .analyse = x86_analyse,
    .frame_size = x86_frame_size,
    .find_frame_edge = x86_find_frame_edge,
    .ends_thread = ends_thread,
    .go_row = x86_go_row,
    .find_go_target = x86_find_go_target,
};
