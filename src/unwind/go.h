/* What the unwinder knows of Go's runtime. */
#pragma once

#include "arch/arch.h"
#include "object/go/go_table.h"

enum go_role {
    GO_PLAIN,
    GO_INTERRUPTS, /* a signal handler has made it look as if the interrupted code had called it */
    GO_SCHEDULES,  /* the thread has let go of its goroutine */
    GO_SWITCHES,   /* it may have changed stacks, and will come back */
    GO_CALLS_BACK, /* from C on the thread's stack to Go on the goroutine's */
    GO_GROWS,      /* morestack */
    GO_LEAVES,     /* it changes stacks for good, and is then the root */
    GO_ROOT,
};

enum go_role go_role_of(const struct go_function *function);
/* For `file` when it is loaded `bias` above its own addresses. */
struct go_target go_target_of(const struct elf_file *file, uint64_t bias);
