/* The DWARF expressions that call frame information may hold. */
#include <dwarf.h>

#include "unwind/machine.h"

enum { DEPTH_LIMIT = 32, STEP_LIMIT = 1024 };

struct evaluation {
    struct machine *machine;
    struct cursor code; /* failing it ends the evaluation */
    uint64_t stack[DEPTH_LIMIT];
    size_t depth;
};

static void push(struct evaluation *state, uint64_t value)
{
    if (state->depth < DEPTH_LIMIT)
        state->stack[state->depth++] = value;
    else
        cursor_fail(&state->code);
}

static uint64_t peek(struct evaluation *state, size_t from_top)
{
    if (from_top < state->depth)
        return state->stack[state->depth - 1 - from_top];
    cursor_fail(&state->code);
    return 0;
}

static uint64_t pop(struct evaluation *state)
{
    uint64_t top = peek(state, 0);
    state->depth -= state->depth > 0;
    return top;
}

static uint64_t register_plus_offset(struct evaluation *state, uint64_t number)
{
    if (registers_have(&state->machine->registers, number))
        return state->machine->registers.values[number] + cursor_sleb128(&state->code);
    cursor_fail(&state->code);
    return 0;
}

static uint64_t load(struct evaluation *state, size_t size)
{
    uint64_t value = 0;
    if (size > sizeof value || !machine_read(state->machine, pop(state), &value, size))
        cursor_fail(&state->code);
    return value;
}

static uint64_t combine(struct evaluation *state, uint8_t opcode)
{
    uint64_t right = pop(state);
    uint64_t left = pop(state);
    int order = COMPARE((int64_t)left, (int64_t)right);
    switch (opcode) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return (int64_t)left >> MIN(right, 63);
    case DW_OP_eq:
        return order == 0;
    case DW_OP_ne:
        return order != 0;
    case DW_OP_lt:
        return order < 0;
    case DW_OP_le:
        return order <= 0;
    case DW_OP_gt:
        return order > 0;
    case DW_OP_ge:
        return order >= 0;
    default:
        break;
    }
    if (opcode == DW_OP_mod && right)
        return left % right;
    if (opcode == DW_OP_div && right)
        return right == UINT64_MAX ? -left : (uint64_t)((int64_t)left / (int64_t)right);
    cursor_fail(&state->code);
    return 0;
}

/* What an operation that pushes one value pushes. */
static uint64_t compute(struct evaluation *state, uint8_t opcode)
{
    struct cursor *code = &state->code;
    if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31)
        return opcode - DW_OP_lit0;
    if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31)
        return register_plus_offset(state, opcode - DW_OP_breg0);
    switch (opcode) {
    case DW_OP_bregx:
        return register_plus_offset(state, cursor_uleb128(code));
    case DW_OP_const1u:
        return cursor_u8(code);
    case DW_OP_const1s:
        return (cursor_u8(code) ^ UINT64_C(0x80)) - 0x80;
    case DW_OP_const2u:
        return cursor_u16(code);
    case DW_OP_const2s:
        return (int16_t)cursor_u16(code);
    case DW_OP_const4u:
        return cursor_u32(code);
    case DW_OP_const4s:
        return (int32_t)cursor_u32(code);
    case DW_OP_const8u:
    case DW_OP_const8s:
        return cursor_u64(code);
    case DW_OP_constu:
        return cursor_uleb128(code);
    case DW_OP_consts:
        return cursor_sleb128(code);
    case DW_OP_dup:
        return peek(state, 0);
    case DW_OP_over:
        return peek(state, 1);
    case DW_OP_pick:
        return peek(state, cursor_u8(code));
    case DW_OP_deref:
        return load(state, state->machine->arch->word_size);
    case DW_OP_deref_size:
        return load(state, cursor_u8(code));
    case DW_OP_plus_uconst:
        return pop(state) + cursor_uleb128(code);
    case DW_OP_neg:
        return -pop(state);
    case DW_OP_not:
        return ~pop(state);
    case DW_OP_abs:
        return (int64_t)peek(state, 0) < 0 ? -pop(state) : pop(state);
    default:
        return combine(state, opcode);
    }
}

/* Moves the top of the stack below the `count` - 1 entries under it. */
static void rotate(struct evaluation *state, size_t count)
{
    uint64_t top = peek(state, 0);
    peek(state, count - 1);
    if (state->code.failed)
        return;
    uint64_t *bottom = state->stack + state->depth - count;
    memmove(bottom + 1, bottom, (count - 1) * sizeof *bottom);
    *bottom = top;
}

static void run_operation(struct evaluation *state)
{
    uint8_t opcode = cursor_u8(&state->code);
    if (opcode == DW_OP_skip || opcode == DW_OP_bra) {
        int16_t distance = cursor_u16(&state->code);
        if (opcode == DW_OP_skip || pop(state))
            cursor_seek(&state->code, cursor_offset(&state->code) + distance);
    } else if (opcode == DW_OP_swap || opcode == DW_OP_rot) {
        rotate(state, opcode == DW_OP_swap ? 2 : 3);
    } else if (opcode == DW_OP_drop) {
        pop(state);
    } else if (opcode != DW_OP_nop) {
        push(state, compute(state, opcode));
    }
}

bool machine_evaluate(struct machine *machine, struct cursor expression, const uint64_t *pushed,
                      uint64_t *result)
{
    struct evaluation state = {.machine = machine, .code = expression};
    if (pushed)
        push(&state, *pushed);
    for (unsigned steps = 0; cursor_left(&state.code); steps++) {
        if (steps == STEP_LIMIT)
            return false;
        run_operation(&state);
    }
    *result = pop(&state);
    return !state.code.failed;
}
