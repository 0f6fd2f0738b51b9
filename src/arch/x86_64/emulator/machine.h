/* The emulated processor, and instructions in the form in which it runs them. */
#pragma once

#include <Zydis/Zydis.h>

#include "arch/emulator.h"
#include "arch/shadow_memory.h"

enum { CARRY = 0x1, PARITY = 0x4, ZERO = 0x40, SIGN = 0x80, OVERFLOW = 0x800 };
/* Registers go by their numbers in machine code. The one after the last is always 0. */
enum { ACCUMULATOR, COUNTER, DATA, STACK = 4, FRAME, NO_REGISTER = 16 };
enum { XMM_SIZE = 16, YMM_SIZE = 32, VECTOR_COUNT = 16, MOST_OPERANDS = 4 };

struct operand {
    enum { OTHER_OPERAND, GENERAL, HIGH_BYTE, VECTOR, MEMORY, IMMEDIATE } kind : 8;
    uint8_t size;
    uint8_t number; /* of the register, or of an address's base */
    uint8_t index, scale;
    bool is_thread_local;
    uint64_t value; /* an immediate, or an address's displacement */
};

struct operation {
    uint8_t code[HOST_LONGEST_INSTRUCTION];
    enum { UNSUPPORTED, BRANCH, INTEGER, MOVE_IF, SET_IF, SIMD } family : 8;
    uint64_t address;
    struct instruction instruction;
    uint16_t mnemonic;
    uint8_t condition, count;
    const struct simd_rule *rule; /* NULL if its result cannot be worked out */
    bool is_vex;
    bool may_be_skipped; /* it changes only its first operand: a vector register, or memory */
    struct operand operands[MOST_OPERANDS];
};

union vector {
    uint8_t bytes[YMM_SIZE];
    uint32_t words[YMM_SIZE / 4];
    uint64_t quads[YMM_SIZE / 8];
    float as_float;
    double as_double;
};

struct emulator {
    uint64_t pc, flags, thread_pointer, general[NO_REGISTER + 1];
    union vector vectors[VECTOR_COUNT];
    uint8_t known_bytes[VECTOR_COUNT]; /* the low ones of each vector */
    bool has_usual_rounding;
    struct shadow_memory memory;
    struct operation decoded[1 << 13]; /* by a hash of the address */
};

static inline uint64_t cut_to(uint64_t value, unsigned size)
{
    return value & UINT64_MAX >> (64 - 8 * size);
}

static inline int64_t signed_of(uint64_t value, unsigned size)
{
    return (int64_t)(value << (64 - 8 * size)) >> (64 - 8 * size);
}

static inline uint64_t operand_address(const struct emulator *cpu, const struct operand *operand)
{
    return operand->value + cpu->general[operand->number] +
           cpu->general[operand->index] * operand->scale +
           (operand->is_thread_local ? cpu->thread_pointer : 0);
}

/* operation.c. NULL if the code cannot be read. */
const struct operation *operation_at_pc(struct emulator *cpu);

/* integer.c. These return false if the emulator cannot go on. */
bool integer_load(struct emulator *cpu, const struct operand *operand, uint64_t *value);
bool integer_store(struct emulator *cpu, const struct operand *operand, uint64_t value);
bool integer_push(struct emulator *cpu, uint64_t value);
bool integer_pop(struct emulator *cpu, uint64_t *value);
bool integer_run(struct emulator *cpu, const struct operation *operation);

/* simd.c */
const struct simd_rule *simd_rule_of(ZydisMnemonic mnemonic);
bool simd_run(struct emulator *cpu, const struct operation *operation);
