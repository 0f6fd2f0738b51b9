/* Tells from a program's file what LD_PRELOAD does to it. Also runs inside the agents. */
#pragma once

#include <stdbool.h>

#include "sys/program.h"

/*
 * Goes before an agent's path where nobody can look at the program that will load it. glibc
 * expands $LIB, and the dots lead back to the root. musl, which may be too old for the agent,
 * finds no such file and says nothing.
 */
#define PRELOAD_GLIBC_ONLY "/$LIB/../../../.."

enum preload_effect {
    PRELOAD_LOADS,
    /* It may hand the variable on unchecked: it is static, or in Go, which calls exec without libc,
       or its file tells nothing. */
    PRELOAD_PASSES,
    PRELOAD_HARMS, /* its loader would complain, or refuse to run it */
};

struct preload_verdict {
    enum preload_effect effect;
    const char *obstacle;   /* such as "is statically linked", or NULL if none is known */
    struct program program; /* whose obstacle it is */
};

/* Notes this process's own loader as a suitable one. Not safe after a fork. */
void preload_trust_own_loader(void);
/* Follows "#!". Takes no lock and little stack, so it may run in the child of vfork. */
void preload_judge(const char *command, bool searches_path, struct preload_verdict *verdict);
