/* Reads AArch64's code. `struct arch` says what each function does. */
#pragma once

#include "arch/aarch64/registers.h"
#include "arch/arch.h"

extern const struct arch arch_aarch64;

/* The field of `width` bits that starts at bit `first`. */
static inline uint32_t a64_field(uint32_t word, unsigned first, unsigned width)
{
    return word >> first & ((1U << width) - 1);
}

static inline int64_t a64_signed_field(uint32_t word, unsigned first, unsigned width)
{
    int64_t sign = INT64_C(1) << (width - 1);
    return (a64_field(word, first, width) ^ sign) - sign;
}

/* Instructions are little-endian in every file. 0, which is none, where the code ends. */
uint32_t a64_word(const void *code, size_t size);
uint32_t a64_word_at(const struct elf_file *file, uint64_t address);
/* Whether it is an adrp. If so, `*page` gets the address that it makes. */
bool a64_is_page_address(uint32_t word, uint64_t address, uint64_t *page);

bool a64_decode(const void *code, size_t size, uint64_t address, struct instruction *instruction);
struct error *a64_prepare_format(void);
void a64_format(struct buffer *out, const void *code, size_t size, uint64_t address,
                enum assembly_syntax syntax);
bool a64_analyse(const struct code_stretch *stretch, uint64_t address, bool is_return_address,
                 struct frame_row *row);
void a64_correct_leaf_row(const struct code_stretch *function, uint64_t address,
                          struct frame_row *row);
uint64_t a64_frame_size(const struct code_stretch *function, uint64_t address);
bool a64_find_frame_edge(struct cursor code, bool fp_is_sp, struct frame_edge *edge);
bool a64_go_row(const struct code_stretch *function, uint32_t frame_size, bool interrupts,
                struct frame_row *row);
struct go_target a64_find_go_target(const struct code_stretch *systemstack);
