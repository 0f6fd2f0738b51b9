/* Reads x86-64's code. `struct arch` says what each function does. */
#pragma once

#include "arch/arch.h"
#include "arch/x86_64/registers.h"

/* A conditional jump that tests more than the flags, such as loop or jrcxz. */
#define X86_NO_CONDITION 0xff

extern const struct arch arch_x86_64;

bool x86_decode(const void *code, size_t size, uint64_t address, struct instruction *instruction);
bool i386_decode(const void *code, size_t size, uint64_t address, struct instruction *instruction);
void x86_format(struct buffer *out, const void *code, size_t size, uint64_t address,
                enum assembly_syntax syntax);
bool x86_condition_holds(uint8_t condition, uint64_t flags);
bool x86_analyse(const struct code_stretch *stretch, uint64_t address, bool is_return_address,
                 struct frame_row *row);
bool x86_go_row(const struct code_stretch *function, uint32_t frame_size, bool interrupts,
                struct frame_row *row);
struct go_target x86_find_go_target(const struct code_stretch *systemstack);
uint64_t x86_frame_size(const struct code_stretch *function, uint64_t address);
bool x86_find_frame_edge(struct cursor code, bool fp_is_sp, struct frame_edge *edge);
