/*
 * Kernels that BPF can freeze. With hardened usercopy, reading a task's memory takes a lock that
 * the interrupted code may hold. That is so from Linux 5.19, and was fixed in 6.1.36, 6.3.10
 * and 6.4.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* An error that names this kernel, if it is one of those. */
struct error *bpf_hazard_check(void) MUST_CHECK;

/* `release` is uname's, and `details` is where a distribution states the true patch level. */
bool bpf_hazard_is_in_version(const char *release, const char *details);

/* Before Linux 6.1.55 and 6.6, AArch64 leaves a thread on a breakpoint that has a BPF program. */
struct error *bpf_hazard_check_breakpoints(void) MUST_CHECK;
bool bpf_hazard_stalls_breakpoints(const char *release, const char *details);
