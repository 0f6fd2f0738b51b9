/* For a host without an emulator, where the thread itself is run to every branch. */
#include "arch/emulator.h"

struct emulator *emulator_create(void)
{
    return NULL;
}

void emulator_destroy(struct emulator *emulator UNUSED)
{
}

void emulator_start(struct emulator *emulator UNUSED, pid_t tid UNUSED,
                    const struct thread_registers *registers UNUSED)
{
}

bool emulator_step(struct emulator *emulator UNUSED, struct emulated_step *step UNUSED)
{
    return false;
}
