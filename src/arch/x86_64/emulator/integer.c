/* The integer instructions that compilers commonly emit. Undefined flags may take any value. */
#include "arch/x86_64/emulator/machine.h"

#define IS(name) ZYDIS_MNEMONIC_##name

bool integer_load(struct emulator *cpu, const struct operand *operand, uint64_t *value)
{
    *value = 0;
    if (operand->kind == MEMORY)
        return operand->size <= sizeof *value &&
               shadow_read(&cpu->memory, value, operand->size, operand_address(cpu, operand));
    if (operand->kind == IMMEDIATE)
        *value = operand->value;
    else if (operand->kind == GENERAL || operand->kind == HIGH_BYTE)
        *value = cut_to(cpu->general[operand->number] >> (operand->kind == HIGH_BYTE ? 8 : 0),
                        operand->size);
    else
        return false;
    return true;
}

bool integer_store(struct emulator *cpu, const struct operand *operand, uint64_t value)
{
    if (operand->kind == MEMORY)
        return operand->size <= sizeof value &&
               shadow_write(&cpu->memory, &value, operand->size, operand_address(cpu, operand));
    if (operand->kind != GENERAL && operand->kind != HIGH_BYTE)
        return false;
    unsigned shift = operand->kind == HIGH_BYTE ? 8 : 0;
    uint64_t kept = operand->size < 4 ? ~(cut_to(UINT64_MAX, operand->size) << shift) : 0;
    uint64_t *whole = &cpu->general[operand->number];
    *whole = (*whole & kept) | cut_to(value, operand->size) << shift;
    return true;
}

bool integer_push(struct emulator *cpu, uint64_t value)
{
    cpu->general[STACK] -= sizeof value;
    return shadow_write(&cpu->memory, &value, sizeof value, cpu->general[STACK]);
}

bool integer_pop(struct emulator *cpu, uint64_t *value)
{
    cpu->general[STACK] += sizeof *value;
    return shadow_read(&cpu->memory, value, sizeof *value, cpu->general[STACK] - sizeof *value);
}

static bool store_register(struct emulator *cpu, uint8_t number, uint8_t size, uint64_t value)
{
    return integer_store(cpu, &(struct operand){.kind = GENERAL, .size = size, .number = number},
                         value);
}

static bool is_negative(uint64_t value, unsigned size)
{
    return signed_of(value, size) < 0;
}

static uint64_t set_flags(struct emulator *cpu, uint64_t result, unsigned size, bool carry,
                          bool overflow)
{
    cpu->flags = (carry ? CARRY : 0) | (overflow ? OVERFLOW : 0) |
                 (cut_to(result, size) ? 0 : ZERO) | (is_negative(result, size) ? SIGN : 0) |
                 (__builtin_parity(result & 0xff) ? 0 : PARITY);
    return result;
}

static uint64_t logical(struct emulator *cpu, uint64_t result, unsigned size)
{
    return set_flags(cpu, result, size, false, false);
}

static void set_carry(struct emulator *cpu, bool carry)
{
    cpu->flags = (cpu->flags & ~CARRY) | (carry ? CARRY : 0);
}

static uint64_t add(struct emulator *cpu, uint64_t a, uint64_t b, bool carry, unsigned size)
{
    uint64_t sum = a + b + carry;
    return set_flags(cpu, sum, size, is_negative((a & b) | ((a | b) & ~sum), size),
                     is_negative((a ^ sum) & (b ^ sum), size));
}

static uint64_t subtract(struct emulator *cpu, uint64_t a, uint64_t b, bool borrow, unsigned size)
{
    uint64_t difference = add(cpu, a, ~b, !borrow, size);
    cpu->flags ^= CARRY;
    return difference;
}

static unsigned shift_count(uint64_t count, unsigned size)
{
    return count & (size == 8 ? 63 : 31);
}

static uint64_t rotate_left(uint64_t value, unsigned count, unsigned size)
{
    count %= 8 * size;
    return count ? value << count | value >> (8 * size - count) : value;
}

/* The overflow flag is defined only for a count of 1. */
static uint64_t shift(struct emulator *cpu, unsigned mnemonic, uint64_t value, unsigned count,
                      unsigned size)
{
    if (!count)
        return value;
    if (mnemonic == IS(SHL))
        return set_flags(cpu, value << count, size, is_negative(value << (count - 1), size),
                         is_negative(value ^ value << 1, size));
    if (mnemonic == IS(SHR))
        return set_flags(cpu, value >> count, size, value >> (count - 1) & 1,
                         is_negative(value, size));
    if (mnemonic == IS(SAR))
        return set_flags(cpu, signed_of(value, size) >> count, size,
                         signed_of(value, size) >> (count - 1) & 1, false);
    uint64_t result = rotate_left(value, mnemonic == IS(ROL) ? count : -count, size);
    uint64_t left = mnemonic == IS(ROL) ? value : result;
    cpu->flags = (cpu->flags & ~OVERFLOW) | (is_negative(left ^ left << 1, size) ? OVERFLOW : 0);
    set_carry(cpu, mnemonic == IS(ROL) ? result & 1 : is_negative(result, size));
    return result;
}

static __uint128_t multiply(struct emulator *cpu, bool is_signed, uint64_t a, uint64_t b,
                            unsigned size)
{
    __int128 signed_product = (__int128)signed_of(a, size) * signed_of(b, size);
    __uint128_t product =
        is_signed ? (__uint128_t)signed_product : (__uint128_t)cut_to(a, size) * b;
    bool overflows =
        is_signed ? signed_product != signed_of(product, size) : product >> 8 * size != 0;
    set_flags(cpu, product, size, overflows, overflows);
    return product;
}

static bool store_pair(struct emulator *cpu, uint64_t low, uint64_t high, unsigned size)
{
    return size > 1 && store_register(cpu, ACCUMULATOR, size, low) &&
           store_register(cpu, DATA, size, high);
}

/* Fails where the processor would raise an exception, and for a signed dividend of two words. */
static bool divide(struct emulator *cpu, bool is_signed, uint64_t divisor, unsigned size)
{
    uint64_t low = cut_to(cpu->general[ACCUMULATOR], size);
    uint64_t high = cut_to(cpu->general[DATA], size);
    if (!is_signed) {
        __uint128_t dividend = (__uint128_t)high << 8 * size | low;
        return high < divisor && store_pair(cpu, dividend / divisor, dividend % divisor, size);
    }
    int64_t above = signed_of(low, size);
    int64_t below = signed_of(divisor, size);
    return below && below != -1 && signed_of(high, size) == above >> 63 &&
           store_pair(cpu, above / below, above % below, size);
}

/* These read no operand, or not their first. */
static bool run_move(struct emulator *cpu, const struct operation *operation, bool *is_move)
{
    const struct operand *first = operation->operands;
    uint64_t value = cpu->general[ACCUMULATOR];
    switch (operation->mnemonic) {
    case IS(NOP):
    case IS(ENDBR64):
    case IS(PREFETCHT0):
    case IS(PREFETCHT1):
    case IS(PREFETCHT2):
    case IS(PREFETCHNTA):
    case IS(PREFETCHW):
        return true;
    case IS(MOV):
    case IS(MOVZX):
        return integer_load(cpu, first + 1, &value) && integer_store(cpu, first, value);
    case IS(MOVSX):
    case IS(MOVSXD):
        return integer_load(cpu, first + 1, &value) &&
               integer_store(cpu, first, signed_of(value, first[1].size));
    case IS(MOVBE):
        return integer_load(cpu, first + 1, &value) &&
               integer_store(cpu, first, __builtin_bswap64(value) >> (64 - 8 * first->size));
    case IS(LEA):
        return integer_store(cpu, first, operand_address(cpu, first + 1));
    case IS(LEAVE):
        cpu->general[STACK] = cpu->general[FRAME];
        return integer_pop(cpu, &cpu->general[FRAME]);
    case IS(POP):
        return integer_pop(cpu, &value) && integer_store(cpu, first, value);
    case IS(CWDE):
        return store_register(cpu, ACCUMULATOR, 4, signed_of(value, 2));
    case IS(CDQE):
        return store_register(cpu, ACCUMULATOR, 8, signed_of(value, 4));
    case IS(CDQ):
        return store_register(cpu, DATA, 4, signed_of(value, 4) >> 63);
    case IS(CQO):
        return store_register(cpu, DATA, 8, signed_of(value, 8) >> 63);
    default:
        return *is_move = false;
    }
}

/* `a` and `b` are the last two operands. */
static bool run_bit_operation(struct emulator *cpu, const struct operation *operation, uint64_t a,
                              uint64_t b)
{
    const struct operand *first = operation->operands;
    unsigned size = first->size;
    unsigned bits = 8 * size;
    uint64_t bit = UINT64_C(1) << b % bits;
    switch (operation->mnemonic) {
    case IS(BT):
    case IS(BTS):
    case IS(BTR):
    case IS(BTC):
        /* A register's bit number reaches beyond an operand in memory. */
        if (first->kind == MEMORY && first[1].kind != IMMEDIATE)
            return false;
        set_carry(cpu, a & bit);
        return operation->mnemonic == IS(BT) ||
               integer_store(cpu, first,
                             operation->mnemonic == IS(BTS)   ? a | bit
                             : operation->mnemonic == IS(BTR) ? a & ~bit
                                                              : a ^ bit);
    case IS(BSF):
    case IS(BSR):
        logical(cpu, b, size);
        return b && integer_store(cpu, first,
                                  operation->mnemonic == IS(BSF) ? __builtin_ctzll(b)
                                                                 : 63 - __builtin_clzll(b));
    case IS(TZCNT):
        return integer_store(
            cpu, first, set_flags(cpu, b ? (unsigned)__builtin_ctzll(b) : bits, size, !b, false));
    case IS(LZCNT):
        return integer_store(
            cpu, first, set_flags(cpu, b ? __builtin_clzll(b) + bits - 64 : bits, size, !b, false));
    case IS(POPCNT):
        cpu->flags = b ? 0 : ZERO;
        return integer_store(cpu, first, __builtin_popcountll(b));
    case IS(BSWAP):
        return integer_store(cpu, first, __builtin_bswap64(b) >> (64 - bits));
    case IS(ANDN):
        return integer_store(cpu, first, logical(cpu, ~a & b, size));
    case IS(BLSR):
        return integer_store(cpu, first, set_flags(cpu, b & (b - 1), size, !b, false));
    case IS(BLSMSK):
        return integer_store(cpu, first, set_flags(cpu, b ^ (b - 1), size, !b, false));
    case IS(BZHI):
        b &= 0xff;
        return integer_store(cpu, first,
                             set_flags(cpu, b < bits ? a & (bit - 1) : a, size, b >= bits, false));
    case IS(SHLX):
        return integer_store(cpu, first, a << shift_count(b, size));
    case IS(SHRX):
        return integer_store(cpu, first, a >> shift_count(b, size));
    case IS(SARX):
        return integer_store(cpu, first, signed_of(a, size) >> shift_count(b, size));
    case IS(RORX):
        return integer_store(cpu, first, rotate_left(a, -shift_count(b, size), size));
    default:
        return false;
    }
}

static bool run_multiply(struct emulator *cpu, const struct operation *operation, uint64_t a,
                         uint64_t b)
{
    unsigned size = operation->operands->size;
    if (operation->count > 1)
        return integer_store(cpu, operation->operands, multiply(cpu, true, a, b, size));
    __uint128_t product =
        multiply(cpu, operation->mnemonic == IS(IMUL), cpu->general[ACCUMULATOR], b, size);
    return store_pair(cpu, product, product >> 8 * size, size);
}

bool integer_run(struct emulator *cpu, const struct operation *operation)
{
    bool is_move = true;
    bool has_moved = run_move(cpu, operation, &is_move);
    if (is_move || !operation->count)
        return has_moved;
    const struct operand *first = operation->operands;
    const struct operand *last = first + operation->count - 1;
    uint64_t a = 0;
    uint64_t b;
    if (!first->size || !integer_load(cpu, last, &b) ||
        (last > first && !integer_load(cpu, last - 1, &a)))
        return false;
    unsigned size = first->size;
    bool carry = cpu->flags & CARRY;
    switch (operation->mnemonic) {
    case IS(PUSH):
        return integer_push(cpu, b);
    case IS(XCHG):
        return first->kind != MEMORY && last->kind != MEMORY && integer_store(cpu, first, b) &&
               integer_store(cpu, last, a);
    case IS(CMP):
        subtract(cpu, a, b, false, size);
        return true;
    case IS(TEST):
        logical(cpu, a & b, size);
        return true;
    case IS(ADD):
    case IS(ADC):
        return integer_store(cpu, first,
                             add(cpu, a, b, carry && operation->mnemonic == IS(ADC), size));
    case IS(SUB):
    case IS(SBB):
    case IS(NEG):
        return integer_store(cpu, first,
                             subtract(cpu, a, b, carry && operation->mnemonic == IS(SBB), size));
    case IS(INC):
    case IS(DEC):
        b = add(cpu, b, operation->mnemonic == IS(INC) ? 1 : UINT64_MAX, false, size);
        set_carry(cpu, carry);
        return integer_store(cpu, first, b);
    case IS(AND):
        return integer_store(cpu, first, logical(cpu, a & b, size));
    case IS(OR):
        return integer_store(cpu, first, logical(cpu, a | b, size));
    case IS(XOR):
        return integer_store(cpu, first, logical(cpu, a ^ b, size));
    case IS(NOT):
        return integer_store(cpu, first, ~b);
    case IS(SHL):
    case IS(SHR):
    case IS(SAR):
    case IS(ROL):
    case IS(ROR):
        return integer_store(cpu, first,
                             shift(cpu, operation->mnemonic, a, shift_count(b, size), size));
    case IS(MUL):
    case IS(IMUL):
        return run_multiply(cpu, operation, a, b);
    case IS(DIV):
    case IS(IDIV):
        return divide(cpu, operation->mnemonic == IS(IDIV), b, size);
    default:
        return run_bit_operation(cpu, operation, a, b);
    }
}
