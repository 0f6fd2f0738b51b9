/* Each language's rules for telling packages apart. Only packages.c uses them. */
#pragma once

#include "profile/own/packages.h"

/* Each function is surveyed before any is classified. */
void python_survey(struct packages *packages, const struct function *function);
struct package python_package_of(struct packages *packages, const struct function *function);
/* The package of a file in a library folder, from its path there: "numpy/core/_umath.so". */
struct package python_library_package(struct packages *packages, const char *name);

void native_survey(struct packages *packages, const struct function *function);
struct package native_package_of(struct packages *packages, const struct function *function);
/* For a function in JIT memory. The kind is CODE_UNSEEN if nothing particular to JITs tells. */
struct package jit_package_of(struct packages *packages, const struct function *function);
/* The package of the user's own native code: its binary, if that is known. */
struct package own_native_package(struct packages *packages, const struct function *function);

void go_survey(struct packages *packages, const struct function *function);
/* The kind is CODE_UNSEEN for a function that is not Go's. */
struct package go_package_of(struct packages *packages, const struct function *function);

/* Whether the first `length` bytes of `word` are in a list that has a space around each word. */
bool is_listed_word(const char *list, const char *word, size_t length);

static inline struct package package_named(struct packages *packages, enum code_kind kind,
                                           const char *name, size_t length)
{
    return (struct package){.name = string_intern_bytes(&packages->catalog->strings, name, length),
                            .kind = kind};
}

static inline struct package package_called(struct packages *packages, enum code_kind kind,
                                            const char *name)
{
    return package_named(packages, kind, name, strlen(name));
}
