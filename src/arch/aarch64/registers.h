/* The DWARF numbers of AArch64's registers, which are also perf's. x0 to x30 are 0 to 30. */
#pragma once

#include "arch/registers.h"

enum { A64_X0, A64_CALL_NUMBER = 8, A64_IP0 = 16, A64_IP1, A64_FIRST_PRESERVED = 19 };
enum { A64_FP = 29, A64_LR, A64_SP, A64_PC, A64_REGISTER_COUNT };

/* Those that a call leaves as they were: x19 to x29. */
#define A64_PRESERVED (REGISTER_BIT(A64_LR) - REGISTER_BIT(A64_FIRST_PRESERVED))

enum { A64_INSTRUCTION_SIZE = 4 };
#define A64_SVC 0xd4000001U /* svc #0, the system call */
