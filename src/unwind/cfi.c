/* Interprets call frame instructions, as section 6.4.2 of DWARF 5 defines them. */
#include <dwarf.h>

#include "unwind/rule.h"

enum { SAVED_ROW_LIMIT = 8, PACKED_OPERAND = 0x3f };

struct interpreter {
    const struct frame_entry *entry;
    uint64_t location;
    struct frame_row row, initial;
    int64_t cfa_offset; /* outlasts an expression, since a later change of register needs it */
    struct saved_row {
        struct frame_row row;
        int64_t cfa_offset;
    } saved[SAVED_ROW_LIMIT];
    size_t saved_count;
};

static void set_rule(struct interpreter *state, uint64_t number, struct recovery rule)
{
    if (number < REGISTER_COUNT)
        state->row.registers[number] = rule;
}

static void restore_rule(struct interpreter *state, uint64_t number)
{
    if (number < REGISTER_COUNT)
        state->row.registers[number] = state->initial.registers[number];
}

static int64_t scaled(const struct interpreter *state, uint64_t factor)
{
    return factor * state->entry->data_alignment;
}

static struct recovery from_cfa(const struct interpreter *state, enum recovery_kind kind,
                                uint64_t factor)
{
    return (struct recovery){.kind = kind, .offset = scaled(state, factor)};
}

static struct recovery read_expression(struct cursor *code, enum recovery_kind kind)
{
    struct cursor bytes = cursor_slice(code, cursor_uleb128(code));
    return (struct recovery){
        .kind = kind, .expression_size = cursor_left(&bytes), .expression = bytes.start};
}

static uint8_t read_base(struct cursor *code)
{
    uint64_t number = cursor_uleb128(code);
    return MIN(number, REGISTER_COUNT);
}

static bool run_cfa_instruction(struct interpreter *state, uint8_t opcode, struct cursor *code)
{
    bool names_base = opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf ||
                      opcode == DW_CFA_def_cfa_register;
    uint8_t base = names_base ? read_base(code) : state->row.cfa.base;
    if (opcode == DW_CFA_def_cfa_expression) {
        state->row.cfa = read_expression(code, RECOVER_IS_EXPRESSION);
        state->row.cfa.base = base;
        return true;
    }
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
        state->cfa_offset = cursor_uleb128(code);
    else if (opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf)
        state->cfa_offset = scaled(state, cursor_sleb128(code));
    else if (opcode != DW_CFA_def_cfa_register)
        return false;
    state->row.cfa =
        (struct recovery){.kind = RECOVER_IS_REGISTER, .base = base, .offset = state->cfa_offset};
    return true;
}

/* An unknown instruction fails `code`. */
static struct recovery read_rule(const struct interpreter *state, uint8_t opcode,
                                 struct cursor *code)
{
    switch (opcode) {
    case DW_CFA_offset_extended:
        return from_cfa(state, RECOVER_AT_CFA, cursor_uleb128(code));
    case DW_CFA_offset_extended_sf:
        return from_cfa(state, RECOVER_AT_CFA, cursor_sleb128(code));
    case DW_CFA_GNU_negative_offset_extended:
        return from_cfa(state, RECOVER_AT_CFA, -cursor_uleb128(code));
    case DW_CFA_val_offset:
        return from_cfa(state, RECOVER_IS_CFA, cursor_uleb128(code));
    case DW_CFA_val_offset_sf:
        return from_cfa(state, RECOVER_IS_CFA, cursor_sleb128(code));
    case DW_CFA_register:
        return (struct recovery){.kind = RECOVER_IS_REGISTER, .base = read_base(code)};
    case DW_CFA_expression:
        return read_expression(code, RECOVER_AT_EXPRESSION);
    case DW_CFA_val_expression:
        return read_expression(code, RECOVER_IS_EXPRESSION);
    case DW_CFA_undefined:
        return (struct recovery){.kind = RECOVER_UNDEFINED};
    case DW_CFA_same_value:
        return (struct recovery){.kind = RECOVER_UNCHANGED};
    default:
        cursor_fail(code);
        return (struct recovery){0};
    }
}

static bool advance(struct interpreter *state, uint64_t steps)
{
    state->location += steps * state->entry->code_alignment;
    return true;
}

static bool run_extended(struct interpreter *state, uint8_t opcode, struct cursor *code)
{
    switch (opcode) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: /* every return address has its signature cleared */
        return true;
    case DW_CFA_advance_loc1:
        return advance(state, cursor_u8(code));
    case DW_CFA_advance_loc2:
        return advance(state, cursor_u16(code));
    case DW_CFA_advance_loc4:
        return advance(state, cursor_u32(code));
    case DW_CFA_GNU_args_size:
        cursor_uleb128(code);
        return true;
    case DW_CFA_restore_extended:
        restore_rule(state, cursor_uleb128(code));
        return true;
    case DW_CFA_remember_state:
        if (state->saved_count == SAVED_ROW_LIMIT)
            return false;
        state->saved[state->saved_count++] =
            (struct saved_row){.row = state->row, .cfa_offset = state->cfa_offset};
        return true;
    case DW_CFA_restore_state:
        if (!state->saved_count)
            return false;
        state->row = state->saved[--state->saved_count].row;
        state->cfa_offset = state->saved[state->saved_count].cfa_offset;
        return true;
    default:
        break;
    }
    if (run_cfa_instruction(state, opcode, code))
        return true;
    uint64_t number = cursor_uleb128(code);
    set_rule(state, number, read_rule(state, opcode, code));
    return true;
}

static bool run(struct interpreter *state, struct cursor code, uint64_t address)
{
    while (cursor_left(&code) && state->location <= address) {
        uint8_t opcode = cursor_u8(&code);
        uint8_t operand = opcode & PACKED_OPERAND;
        if (opcode - operand == DW_CFA_advance_loc)
            advance(state, operand);
        else if (opcode - operand == DW_CFA_offset)
            set_rule(state, operand, from_cfa(state, RECOVER_AT_CFA, cursor_uleb128(&code)));
        else if (opcode - operand == DW_CFA_restore)
            restore_rule(state, operand);
        else if (!run_extended(state, opcode, &code))
            return false;
    }
    return !code.failed;
}

bool cfi_find_row(const struct frame_entry *entry, uint64_t address, struct frame_row *row)
{
    struct interpreter state = {.entry = entry, .location = entry->start};
    if (!run(&state, entry->initial_instructions, address))
        return false;
    state.initial = state.row;
    if (!run(&state, entry->instructions, address))
        return false;
    *row = state.row;
    row->is_signal_frame = entry->is_signal_frame;
    return true;
}
