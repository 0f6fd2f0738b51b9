#include "arch/arch.h"

#include <elf.h>

#include "arch/aarch64/code.h"
#include "arch/host.h"
#include "arch/x86_64/code.h"

static const struct arch *const arches[] = {&arch_x86_64, &arch_aarch64};

const struct arch *arch_of(uint16_t machine)
{
    for (size_t i = 0; i < COUNT_OF(arches); i++)
        if (arches[i]->machine == machine)
            return arches[i];
    return NULL;
}

const struct arch *arch_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(arches); i++)
        if (strcmp(arches[i]->name, name) == 0)
            return arches[i];
    return *name ? NULL : arch_of(HOST_MACHINE);
}

struct registers registers_from_perf(const struct arch *arch, uint64_t mask, const void *values)
{
    struct registers registers = {0};
    for (size_t bit = 0; bit < arch->perf_register_count; bit++) {
        if (!(mask >> bit & 1))
            continue;
        uint64_t value;
        memcpy(&value, values, sizeof value);
        values = (const char *)values + sizeof value;
        if (arch->perf_registers[bit] < REGISTER_COUNT)
            registers_set(&registers, arch->perf_registers[bit], value);
    }
    return registers;
}
