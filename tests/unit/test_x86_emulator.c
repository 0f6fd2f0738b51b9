/* The emulator against the processor itself, on random instructions with random operands. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/reg.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/x86_64/emulator/machine.h"
#include "unit.h"

enum {
    TRIALS = 400000,
    MOST_OF_A_KIND = 150,
    DATA_SIZE = 1024,
    ALL_FLAGS = CARRY | PARITY | ZERO | SIGN | OVERFLOW
};

/* Shared with the child that runs the instructions. */
struct stage {
    uint8_t code[64];
    uint64_t data[DATA_SIZE / 8];
};

static uint64_t chance(uint64_t choices)
{
    static uint64_t state = 88172645463325252U;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return choices ? state % choices : state;
}

static uint64_t some_value(const struct stage *stage)
{
    union vector number = {0};
    switch (chance(8)) {
    case 0:
        return chance(0);
    case 1:
        return chance(5) - 2;
    case 2:
        return (UINT64_C(1) << (8 * (1 << chance(4)) - 1)) + chance(3) - 1;
    case 3:
        return chance(70);
    case 4:
        number.as_double = ((double)chance(2000) - 1000) / 7;
        return number.quads[0];
    case 5:
        number.as_float = ((float)chance(2000) - 1000) / 7;
        return number.quads[0];
    default:
        return (uintptr_t)stage->data + DATA_SIZE / 2 + 16 * chance(4);
    }
}

static void write_instruction(uint8_t *code)
{
    static const uint8_t prefixes[] = {0x66, 0x66, 0xf2, 0xf3, 0x64};
    for (size_t i = 0; i < HOST_LONGEST_INSTRUCTION; i++)
        code[i] = chance(0);
    if (chance(3) == 0) {
        /* VEX, mostly without a second source, which many instructions must not have. */
        code[0] = 0xc4;
        code[1] = (code[1] & 0xe0) | (1 + chance(5) % 3);
        code[2] |= chance(2) ? 0x78 : 0;
        return;
    }
    if (chance(2))
        *code++ = prefixes[chance(COUNT_OF(prefixes))];
    if (chance(2))
        *code++ = 0x40 + chance(16);
    if (chance(2))
        *code++ = 0x0f;
}

static void set_state(pid_t child, struct stage *stage, struct thread_registers registers)
{
    enum { CONTROL_WORD = 3, FIRST_VECTOR_WORD = 20 }; /* as fxsave lays them out */
    uint64_t *saved = registers.saved;
    for (size_t i = R15; i <= RDI; i++)
        saved[i] = some_value(stage);
    for (size_t i = 0; i < COUNT_OF(stage->data); i++)
        stage->data[i] = some_value(stage);
    saved[RIP] = (uintptr_t)stage->code;
    saved[RSP] = (uintptr_t)stage->data + DATA_SIZE / 2;
    saved[FS_BASE] = 16;
    saved[ORIG_RAX] = UINT64_MAX;
    saved[EFLAGS] = chance(0) & ALL_FLAGS;
    assert_int_equal(ptrace(PTRACE_SETREGS, child, 0, saved), 0);
    uint64_t vectors[64] = {[0] = 0x37f, [CONTROL_WORD] = 0x1f80};
    memcpy(vectors + FIRST_VECTOR_WORD, stage->data + chance(64), (size_t)VECTOR_COUNT * XMM_SIZE);
    assert_int_equal(ptrace(PTRACE_SETFPREGS, child, 0, vectors), 0);
}

static void start(struct emulator *emulator, pid_t child)
{
    struct thread_registers registers;
    assert_true(thread_read_registers(child, &registers));
    emulator_start(emulator, child, &registers);
}

/* What differs, or NULL. */
static const char *difference(struct emulator *ours, const struct emulator *real,
                              const struct stage *stage, uint64_t flags)
{
    if (ours->pc != real->pc || memcmp(ours->general, real->general, sizeof ours->general) != 0)
        return "registers";
    if ((ours->flags ^ real->flags) & flags)
        return "flags";
    for (size_t i = 0; i < VECTOR_COUNT; i++)
        if (memcmp(ours->vectors[i].bytes, real->vectors[i].bytes, ours->known_bytes[i]) != 0)
            return "vectors";
    for (const uint64_t *word = stage->data; word < stage->data + COUNT_OF(stage->data); word++) {
        uint64_t value;
        if (shadow_read(&ours->memory, &value, sizeof value, (uintptr_t)word) && value != *word)
            return "memory";
    }
    return NULL;
}

static pid_t start_child(void)
{
    pid_t child = fork();
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        raise(SIGSTOP);
        _exit(0);
    }
    assert_int_equal(waitpid(child, NULL, 0), child);
    return child;
}

UNIT_TEST(x86_emulator_does_what_the_processor_does)
{
    struct stage *stage = mmap(NULL, sizeof *stage, PROT_READ | PROT_WRITE | PROT_EXEC,
                               MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = start_child();
    struct thread_registers first_registers;
    assert_true(thread_read_registers(child, &first_registers));
    struct emulator *ours = emulator_create();
    struct emulator *real = emulator_create();
    static unsigned tried[ZYDIS_MNEMONIC_MAX_VALUE + 1];
    static unsigned compared[ZYDIS_MNEMONIC_MAX_VALUE + 1];
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        write_instruction(stage->code);
        ZydisDecodedInstruction decoded;
        /* Intel and AMD disagree on branches with a size prefix, which no compiler emits. */
        if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, stage->code,
                                                      HOST_LONGEST_INSTRUCTION, &decoded)) ||
            (decoded.meta.branch_type && decoded.attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) ||
            tried[decoded.mnemonic]++ >= MOST_OF_A_KIND)
            continue;
        set_state(child, stage, first_registers);
        start(ours, child);
        struct emulated_step step;
        if (!emulator_step(ours, &step))
            continue;
        int status;
        assert_int_equal(ptrace(PTRACE_SINGLESTEP, child, 0, 0), 0);
        assert_int_equal(waitpid(child, &status, 0), child);
        if (WSTOPSIG(status) != SIGTRAP)
            continue;
        start(real, child);
        const char *what = difference(ours, real, stage, ALL_FLAGS & ~decoded.cpu_flags->undefined);
        if (what)
            fail_msg("%s gives other %s in trial %u", ZydisMnemonicGetString(decoded.mnemonic),
                     what, trial);
        compared[decoded.mnemonic]++;
    }
    static const ZydisMnemonic common[] = {
        ZYDIS_MNEMONIC_ADD,  ZYDIS_MNEMONIC_SAR,   ZYDIS_MNEMONIC_IMUL,    ZYDIS_MNEMONIC_JLE,
        ZYDIS_MNEMONIC_CALL, ZYDIS_MNEMONIC_CMOVB, ZYDIS_MNEMONIC_UCOMISD, ZYDIS_MNEMONIC_PMOVMSKB};
    for (size_t i = 0; i < COUNT_OF(common); i++)
        assert_in_range(compared[common[i]], 10, MOST_OF_A_KIND);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    emulator_destroy(ours);
    emulator_destroy(real);
    munmap(stage, sizeof *stage);
}
