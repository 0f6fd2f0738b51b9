/*
 * What it takes to read a processor's code and stacks. Each one is built into corecut on every
 * host, and is chosen by the file or the recording at hand.
 *
 * A port is a folder that mirrors x86_64/ and aarch64/. To unwind and annotate its recordings:
 *  1. Fill a `struct arch`, and list it in arch.c and its files in meson.build.
 *  2. Raise REGISTER_COUNT to hold its DWARF numbers, and PRESERVED_COUNT in unwind/rule.h.
 *  3. Add the call frame instructions that only it has to unwind/cfi.c.
 * To record on it as well:
 *  4. Write its host.h, and select that in arch/host.h.
 *  5. Write agent.c and ptrace.c, for the headers of those names in this folder.
 */
#pragma once

#include "arch/frame_row.h"
#include "arch/go_target.h"
#include "base/buffer.h"
#include "base/error.h"
#include "object/elf_symbols.h"

/* Where control goes after an instruction. */
enum flow {
    FLOW_NEXT,
    FLOW_JUMP_IF,
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_SYSTEM, /* system calls, traps, far transfers and the start of a transaction */
};

struct instruction {
    uint64_t target;  /* of a direct jump or call */
    uint64_t operand; /* the address of a pc-relative memory operand, or 0 */
    uint8_t length;
    uint8_t flow;      /* enum flow */
    uint8_t condition; /* of FLOW_JUMP_IF, as the processor encodes it */
    bool indirect;     /* a jump or call through a register or memory */
    bool moves_flags;  /* it would show or change a flag that single-stepping sets */
    bool repeats;      /* has a rep prefix */
};

enum assembly_syntax { SYNTAX_ATT, SYNTAX_INTEL }; /* for a processor that has two */

struct code_stretch {
    const struct elf_file *file;
    uint64_t start, end;
    bool may_tail_call; /* a jump out of it goes to another function, not to a part of this one */
};

typedef bool code_test(const struct elf_file *file, uint64_t address);

/*
 * A function's frame while the frame pointer does not point at its link. Where calls push nothing,
 * the return address is then in the link register.
 */
struct frame_edge {
    uint32_t return_height; /* of the return address, above SP */
    bool has_saved_fp;      /* just below that; otherwise the register has the caller's value */
    bool makes_link;        /* where calls push nothing: this is a prologue */
};

/* Registers go by their DWARF numbers, and addresses are the file's own. */
struct arch {
    const char *name; /* as uname and perf.data give it */
    uint16_t machine; /* EM_* */
    unsigned word_size;
    unsigned pc, sp, fp;
    unsigned result;        /* of a system call */
    unsigned return_column; /* of call frame information: the link register, or else `pc` */
    uint64_t kept_by_calls; /* the registers that a callee preserves, with `sp` and `pc` */
    int call_size;          /* the bytes that a call pushes */
    unsigned direct_call_length;
    bool has_pgo; /* compilers have been seen to take its profiles */
    /* Where return addresses are signed: the bits that an address may have, most first, then 0. */
    const uint8_t *address_widths;
    const uint8_t *perf_registers; /* by perf's number; REGISTER_COUNT for one of no use */
    size_t perf_register_count;
    /* The 32-bit processor whose programs this one runs, or NULL. It serves only to unwind. */
    const struct arch *narrow;
    const uint8_t *wide_registers; /* of such a one: the other's number for each, up to `pc` */

    /* False if the bytes at `address` are no instruction. Its length is then the least there is. */
    bool (*decode)(const void *code, size_t size, uint64_t address, struct instruction *decoded);
    struct error *(*prepare_format)(void); /* must succeed before `format`; NULL if not needed */
    /* Appends the instruction's text, or "(bad)". */
    void (*format)(struct buffer *out, const void *code, size_t size, uint64_t address,
                   enum assembly_syntax syntax);
    plt_finder *find_plt_stubs;
    /* Appends the address of each instruction that puts the address `data` in a register. */
    void (*find_references)(const struct elf_file *file, uint64_t data, u64_vec *found);
    code_test *follows_call;   /* a call ends here, as one must for this to be a return address */
    code_test *is_context_end; /* what a coroutine or a thread returns to, with no caller */
    code_test *follows_clone;  /* just after the system call, from which a new thread gets 0 */
    /* Fills `row` if `address` is in the code to which signal handlers return. */
    bool (*find_signal_return)(const struct elf_file *file, uint64_t address,
                               struct frame_row *row);
    /* For compilers whose rows hold only at calls, and not at every instruction. May be NULL. */
    void (*correct_leaf_row)(const struct code_stretch *function, uint64_t address,
                             struct frame_row *row);
    /* Follows the code from `address` to a return, or else from its start, to find its frame. */
    bool (*analyse)(const struct code_stretch *stretch, uint64_t address, bool is_return_address,
                    struct frame_row *row);
    /* From SP to the CFA at `address`, in a function with a frame pointer; 0 if that varies. */
    uint64_t (*frame_size)(const struct code_stretch *function, uint64_t address);

    /* These may be NULL. Whether a function never returns, but ends its thread. */
    bool (*ends_thread)(const struct code_stretch *function);
    /* Whether the code that runs next has yet to make its link, or has already left it. */
    bool (*find_frame_edge)(struct cursor code, bool fp_is_sp, struct frame_edge *edge);
    /*
     * The row of a Go function that has lowered SP by `frame_size`, and that a signal handler has
     * started if it `interrupts`. False for assembly whose frame only `analyse` can tell.
     */
    bool (*go_row)(const struct code_stretch *function, uint32_t frame_size, bool interrupts,
                   struct frame_row *row);
    struct go_target (*find_go_target)(const struct code_stretch *systemstack);
};

/* Both return NULL for a processor that corecut lacks. An empty name stands for the host. */
const struct arch *arch_of(uint16_t machine);
const struct arch *arch_named(const char *name);

/* From PERF_SAMPLE_REGS_USER: a value, perhaps unaligned, for each bit of `mask`. */
struct registers registers_from_perf(const struct arch *arch, uint64_t mask, const void *values);
