/* The registers that unwinding follows, by their DWARF numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { REGISTER_COUNT = 33 }; /* the most that any processor in arch/ has */

#define REGISTER_BIT(number) (UINT64_C(1) << (number))

struct registers {
    uint64_t values[REGISTER_COUNT];
    uint64_t known; /* a bit for each */
};

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= REGISTER_BIT(number);
}

static inline bool registers_have(const struct registers *registers, uint64_t number)
{
    return number < REGISTER_COUNT && registers->known >> number & 1;
}
