/*
 * The vector instructions on which branches commonly depend: moves, scalar arithmetic, and those of
 * the C library's string functions. Any other leaves its result unknown, which seldom matters.
 */
#include <math.h>

#include "arch/x86_64/emulator/machine.h"

enum action {
    MOVE,
    MOVE_SCALAR,
    JOIN_LOW_HALVES,
    BROADCAST,
    SIGN_BITS,
    CLEAR_HIGH_HALVES,
    /* On each lane. */
    AND,
    AND_NOT,
    OR,
    XOR,
    EQUAL,
    LEAST,
    SUM,
    /* On the first lane, in floating point. */
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    MINIMUM,
    MAXIMUM,
    ROOT,
    ORDER,
    FROM_INTEGER,
    TO_INTEGER,
    TO_OTHER_SIZE,
};

struct simd_rule {
    uint16_t legacy, vex;
    uint8_t action, lane_size;
};

#define RULE(name, what, size)                                                                     \
    {                                                                                              \
        .legacy = ZYDIS_MNEMONIC_##name, .vex = ZYDIS_MNEMONIC_V##name, .action = (what),          \
        .lane_size = (size)                                                                        \
    }
#define SCALAR(name, what) RULE(name##SS, what, 4), RULE(name##SD, what, 8)
#define BITWISE(name, what) RULE(name##PS, what, 8), RULE(name##PD, what, 8), RULE(P##name, what, 8)

static const struct simd_rule rules[] = {
    RULE(MOVAPS, MOVE, YMM_SIZE),
    RULE(MOVAPD, MOVE, YMM_SIZE),
    RULE(MOVUPS, MOVE, YMM_SIZE),
    RULE(MOVUPD, MOVE, YMM_SIZE),
    RULE(MOVDQA, MOVE, YMM_SIZE),
    RULE(MOVDQU, MOVE, YMM_SIZE),
    RULE(MOVD, MOVE, 4),
    RULE(MOVQ, MOVE, 8),
    SCALAR(MOV, MOVE_SCALAR),
    RULE(PUNPCKLQDQ, JOIN_LOW_HALVES, 8),
    RULE(UNPCKLPD, JOIN_LOW_HALVES, 8),
    RULE(MOVLHPS, JOIN_LOW_HALVES, 8),
    RULE(MOVHPS, JOIN_LOW_HALVES, 8),
    RULE(PMOVMSKB, SIGN_BITS, 1),
    BITWISE(AND, AND),
    BITWISE(ANDN, AND_NOT),
    BITWISE(OR, OR),
    BITWISE(XOR, XOR),
    RULE(PCMPEQB, EQUAL, 1),
    RULE(PCMPEQD, EQUAL, 4),
    RULE(PMINUB, LEAST, 1),
    RULE(PADDD, SUM, 4),
    RULE(PADDQ, SUM, 8),
    SCALAR(ADD, ADD),
    SCALAR(SUB, SUBTRACT),
    SCALAR(MUL, MULTIPLY),
    SCALAR(DIV, DIVIDE),
    SCALAR(MIN, MINIMUM),
    SCALAR(MAX, MAXIMUM),
    SCALAR(SQRT, ROOT),
    SCALAR(COMI, ORDER),
    SCALAR(UCOMI, ORDER),
    SCALAR(CVTSI2, FROM_INTEGER),
    RULE(CVTTSS2SI, TO_INTEGER, 4),
    RULE(CVTTSD2SI, TO_INTEGER, 8),
    RULE(CVTSS2SD, TO_OTHER_SIZE, 4),
    RULE(CVTSD2SS, TO_OTHER_SIZE, 8),
    {.vex = ZYDIS_MNEMONIC_VPBROADCASTB, .action = BROADCAST, .lane_size = 1},
    {.vex = ZYDIS_MNEMONIC_VZEROUPPER, .action = CLEAR_HIGH_HALVES},
};

const struct simd_rule *simd_rule_of(ZydisMnemonic mnemonic)
{
    for (const struct simd_rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        if (rule->legacy == mnemonic || rule->vex == mnemonic)
            return rule;
    return NULL;
}

static bool load(struct emulator *cpu, const struct operand *operand, union vector *value)
{
    *value = (union vector){0};
    if (operand->kind == MEMORY)
        return shadow_read(&cpu->memory, value, operand->size, operand_address(cpu, operand));
    if (operand->kind != VECTOR)
        return integer_load(cpu, operand, value->quads);
    memcpy(value, &cpu->vectors[operand->number], operand->size);
    return cpu->known_bytes[operand->number] >= operand->size;
}

static bool store(struct emulator *cpu, const struct operation *operation,
                  const union vector *value)
{
    const struct operand *operand = operation->operands;
    if (operand->kind == MEMORY)
        return shadow_write(&cpu->memory, value, operand->size, operand_address(cpu, operand));
    if (operand->kind != VECTOR)
        return integer_store(cpu, operand, value->quads[0]);
    uint8_t *known = &cpu->known_bytes[operand->number];
    if (operation->is_vex)
        cpu->vectors[operand->number] = (union vector){0};
    memcpy(&cpu->vectors[operand->number], value, operand->size);
    *known = operation->is_vex ? YMM_SIZE : MAX(*known, XMM_SIZE);
    return true;
}

static uint64_t combine(enum action action, uint64_t a, uint64_t b)
{
    switch (action) {
    case AND:
        return a & b;
    case AND_NOT:
        return ~a & b;
    case OR:
        return a | b;
    case XOR:
        return a ^ b;
    case EQUAL:
        return a == b ? UINT64_MAX : 0;
    case LEAST:
        return MIN(a, b);
    default:
        return a + b;
    }
}

static void combine_lanes(const struct simd_rule *rule, union vector *a, const union vector *b)
{
    for (size_t at = 0; at < YMM_SIZE / rule->lane_size; at++) {
        if (rule->lane_size == 1)
            a->bytes[at] = combine(rule->action, a->bytes[at], b->bytes[at]);
        else if (rule->lane_size == 4)
            a->words[at] = combine(rule->action, a->words[at], b->words[at]);
        else
            a->quads[at] = combine(rule->action, a->quads[at], b->quads[at]);
    }
}

static double calculate(enum action action, double a, double b)
{
    switch (action) {
    case ADD:
        return a + b;
    case SUBTRACT:
        return a - b;
    case MULTIPLY:
        return a * b;
    case DIVIDE:
        return a / b;
    case MINIMUM:
        return a < b ? a : b;
    case MAXIMUM:
        return a > b ? a : b;
    case ROOT:
        return sqrt(b);
    default:
        return b;
    }
}

/* For these operations, a float that is worked out as a double comes out exactly the same. */
static bool run_scalar(struct emulator *cpu, const struct operation *operation, union vector *a,
                       const union vector *b)
{
    enum action action = operation->rule->action;
    bool is_float = operation->rule->lane_size == sizeof(float);
    double left = is_float ? a->as_float : a->as_double;
    double right = is_float ? b->as_float : b->as_double;
    if (!cpu->has_usual_rounding)
        return false;
    if (action == ORDER) {
        cpu->flags = isunordered(left, right) ? ZERO | PARITY | CARRY
                     : left < right           ? CARRY
                     : left > right           ? 0
                                              : ZERO;
        return true;
    }
    if (action == TO_INTEGER)
        return fabs(right) < (operation->operands->size == 8 ? 0x1p63 : 0x1p31) &&
               integer_store(cpu, operation->operands, (int64_t)right);
    double result = calculate(action, left, right);
    if (action == FROM_INTEGER) {
        int64_t whole = signed_of(b->quads[0], operation->operands[operation->count - 1].size);
        result = is_float ? (float)whole : (double)whole;
    }
    if (is_float != (action == TO_OTHER_SIZE))
        a->as_float = (float)result;
    else
        a->as_double = result;
    return !isnan(result) && store(cpu, operation, a);
}

static void clear_high_halves(struct emulator *cpu)
{
    for (size_t i = 0; i < VECTOR_COUNT; i++)
        memset(cpu->vectors[i].bytes + XMM_SIZE, 0, XMM_SIZE);
}

static bool run_unary(struct emulator *cpu, const struct operation *operation,
                      const union vector *source)
{
    union vector result = {0};
    if (operation->rule->action == BROADCAST)
        memset(&result, source->bytes[0], sizeof result);
    else if (operation->rule->action != SIGN_BITS)
        memcpy(&result, source, operation->rule->lane_size);
    else
        for (size_t i = 0; i < YMM_SIZE; i++)
            result.words[0] |= (uint32_t)(source->bytes[i] >> 7) << i;
    return store(cpu, operation, &result);
}

/* The inputs are the last two operands, in both encodings. */
static bool follow_rule(struct emulator *cpu, const struct operation *operation)
{
    enum action action = operation->rule->action;
    if (action == CLEAR_HIGH_HALVES) {
        clear_high_halves(cpu);
        return true;
    }
    const struct operand *last = operation->operands + operation->count - 1;
    bool uses_memory = operation->operands->kind == MEMORY || last->kind == MEMORY;
    union vector a = {0};
    union vector b;
    if (action == XOR && !uses_memory && last->number == last[-1].number)
        return store(cpu, operation, &a);
    if (!load(cpu, last, &b))
        return false;
    if (action == MOVE || action == BROADCAST || action == SIGN_BITS ||
        (action == MOVE_SCALAR && uses_memory))
        return run_unary(cpu, operation, &b);
    if (operation->operands->kind == MEMORY || !load(cpu, last - 1, &a))
        return false;
    if (action >= ADD)
        return run_scalar(cpu, operation, &a, &b);
    if (action == MOVE_SCALAR) {
        memcpy(&a, &b, operation->rule->lane_size);
    } else if (action == JOIN_LOW_HALVES) {
        a.quads[1] = b.quads[0];
        a.quads[3] = b.quads[2];
    } else {
        combine_lanes(operation->rule, &a, &b);
    }
    return store(cpu, operation, &a);
}

bool simd_run(struct emulator *cpu, const struct operation *operation)
{
    const struct operand *result = operation->operands;
    if (operation->rule && follow_rule(cpu, operation))
        return true;
    if (!operation->may_be_skipped)
        return false;
    if (result->kind == MEMORY)
        return shadow_write(&cpu->memory, NULL, result->size, operand_address(cpu, result));
    if (result->number < VECTOR_COUNT)
        cpu->known_bytes[result->number] = 0;
    return true;
}
