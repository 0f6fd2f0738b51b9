/* The processor that corecut runs on, chosen when compiling. Only live capture needs it.
 * x86_64/host.h says what each name means. */
#pragma once

#if defined(__x86_64__) || defined(BPF_FOR_x86_64)
#include "arch/x86_64/host.h"
#elif defined(__aarch64__) || defined(BPF_FOR_aarch64)
#include "arch/aarch64/host.h"
#else
#error "corecut has no port to this processor; arch/arch.h lists what one needs"
#endif

/* Memory that can be read at one address can be read in all of the aligned block of this size. */
#define LEAST_PAGE_SIZE 4096U
/* Whether `pthread` is the pthread_t of the thread that has this thread pointer. */
#define HOST_IS_THREAD(pthread, pointer) ((pointer) - (pthread) <= HOST_THREAD_RECORD_BELOW)
