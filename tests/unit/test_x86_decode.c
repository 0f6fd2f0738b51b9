#include "arch/x86_64/code.h"
#include "unit.h"

#define DECODED(bytes) decoded(bytes, sizeof(bytes) - 1)

static struct instruction decoded(const char *code, size_t size)
{
    struct instruction instruction;
    assert_true(x86_decode(code, size, 0x1000, &instruction));
    assert_int_equal(instruction.length, size);
    return instruction;
}

UNIT_TEST(x86_tells_where_control_goes)
{
    assert_int_equal(DECODED("\x48\x01\xd8").flow, FLOW_NEXT);
    assert_int_equal(DECODED("\xc3").flow, FLOW_RETURN);
    assert_int_equal(DECODED("\x0f\x05").flow, FLOW_SYSTEM);
    assert_int_equal(DECODED("\xcc").flow, FLOW_SYSTEM);
    assert_int_equal(DECODED("\xeb\xfe").target, 0x1000);
    assert_int_equal(DECODED("\xe8\x10\0\0\0").target, 0x1015);
    assert_true(DECODED("\xff\xd0").indirect);
    assert_int_equal(DECODED("\xff\x25\x10\0\0\0").operand, 0x1016);
    assert_true(DECODED("\x9c").moves_flags);
    assert_true(DECODED("\xf3\xa4").repeats);
    assert_false(DECODED("\xf3\xc3").repeats);
}

UNIT_TEST(x86_evaluates_conditions)
{
    uint8_t not_equal = DECODED("\x75\x02").condition;
    uint8_t greater = DECODED("\x0f\x8f\0\0\0\0").condition;
    assert_true(x86_condition_holds(not_equal, 0));
    assert_false(x86_condition_holds(not_equal, 0x40));
    assert_true(x86_condition_holds(greater, 0x880));
    assert_false(x86_condition_holds(greater, 0x80));
    assert_int_equal(DECODED("\xe3\x02").condition, X86_NO_CONDITION);
}

UNIT_TEST(x86_prints_instructions_and_refuses_cut_ones)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    x86_format(&text, "\x48\x01\xd8", 3, 0, SYNTAX_ATT);
    x86_format(&text, "\xe8\x10", 2, 0, SYNTAX_ATT);
    assert_string_equal(buffer_string(&text), "add %rbx, %rax(bad)");
}

#define RETURN_HEIGHT(bytes, fp_is_sp) return_height(bytes, sizeof(bytes) - 1, fp_is_sp)

/* -1 where the frame pointer is the function's own. */
static int return_height(const char *code, size_t size, bool fp_is_sp)
{
    struct frame_edge edge;
    return x86_find_frame_edge(cursor_over(code, size, false), fp_is_sp, &edge)
               ? (int)edge.return_height
               : -1;
}

#define PUSH_FP "\x55"
#define POP_FP "\x5d"
#define SET_FP "\x48\x89\xe5"
#define LOWER_SP_24 "\x48\x83\xec\x18"
#define STORE_FP_AT_16 "\x48\x89\x6c\x24\x10"
#define RAISE_FP_16 "\x48\x83\xc5\x10"
#define POLL_AND_RETURN "\x49\x3b\x67\x10\x77\x01\xc3"

UNIT_TEST(x86_finds_the_return_address_at_the_edges_of_jit_code)
{
    assert_int_equal(RETURN_HEIGHT(PUSH_FP SET_FP LOWER_SP_24, false), 0);
    assert_int_equal(RETURN_HEIGHT(SET_FP LOWER_SP_24, false), 8);
    assert_int_equal(RETURN_HEIGHT(LOWER_SP_24 STORE_FP_AT_16 SET_FP RAISE_FP_16, false), 0);
    assert_int_equal(RETURN_HEIGHT(STORE_FP_AT_16 SET_FP RAISE_FP_16, false), 24);
    assert_int_equal(RETURN_HEIGHT(RAISE_FP_16 POP_FP, true), 24);
    assert_int_equal(RETURN_HEIGHT(PUSH_FP LOWER_SP_24 "\x48\x8d\x6c\x24\x18", false), 0);
    assert_int_equal(RETURN_HEIGHT(POLL_AND_RETURN, false), 0);

    assert_int_equal(RETURN_HEIGHT(POP_FP POLL_AND_RETURN, true), -1);
    assert_int_equal(RETURN_HEIGHT("\xff\xd0" POLL_AND_RETURN, false), -1);            /* a call */
    assert_int_equal(RETURN_HEIGHT("\xeb\x10" PUSH_FP SET_FP LOWER_SP_24, false), -1); /* a jump */
    assert_int_equal(RETURN_HEIGHT("\x50\xc3", false), -1); /* a push, and a return to it */
    assert_int_equal(RETURN_HEIGHT("", false), -1);
}
