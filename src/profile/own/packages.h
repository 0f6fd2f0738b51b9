/*
 * Which package or library each function belongs to, and whether it is the user's own code. It
 * goes by the names and paths in the catalog, and never looks at this machine's files.
 */
#pragma once

#include "model/catalog.h"

#define C_LIBRARY "libc"
#define INTERPRETER_PACKAGE "python"
#define KERNEL_PACKAGE "kernel"

enum code_kind {
    CODE_UNSEEN, /* not yet classified; never returned */
    CODE_OWN,
    CODE_LIBRARY, /* the standard library, an installed package or a third party's library */
    CODE_RUNTIME, /* the interpreter, the import system or the C library: it works for its caller */
    CODE_KERNEL,
    CODE_MARK, /* no code: [truncated], [GIL wait] */
};

struct package {
    string_id name; /* "pandas", "libz", "serde_json", "kernel" */
    enum code_kind kind;
};

/* Set the first two members and zero the rest. The catalog may grow between calls. */
struct packages {
    struct catalog *catalog;        /* gains the packages' names */
    const string_vec *own_patterns; /* of --own; may be NULL */

    VEC(struct package) by_function;
    struct map by_python_file;
    struct map frames_plus_one; /* that stand for packages, by their names */
    /* What the catalog's first `functions_surveyed` show of the program as a whole. */
    size_t functions_surveyed;
    bool has_python, has_library_paths, has_own_python_file;
    struct map python_environments; /* the names of folders that hold a lib/python3.N */
    struct map rust_modules, own_crates;
    struct map go_binaries, own_go_modules;
    size_t stacks_surveyed;
    VEC(bool) is_called; /* by function, in those stacks */
    bool has_whole_processes;
    struct buffer scratch;
};

void packages_deinit(struct packages *packages);
/* The part of package_of for a function that is new. */
struct package packages_classify(struct packages *packages, function_id id);

static inline struct package package_of(struct packages *packages, function_id function)
{
    if (LIKELY(function < packages->by_function.count &&
               packages->by_function.items[function].kind))
        return packages->by_function.items[function];
    return packages_classify(packages, function);
}

/* "[task]" or "[task NAME]". Unlike other marks, it does not say where the time goes. */
bool package_is_task(const struct packages *packages, struct package package);

static inline struct package package_of_frame(struct packages *packages, frame_id frame)
{
    return package_of(packages, packages->catalog->frames.items[frame].function);
}

/* The frame that stands for a whole package in the own view: [pandas]. */
frame_id packages_add_frame(struct packages *packages, struct package package);
/* True for a package of Python's standard library, or a popular one. */
bool package_is_well_known(const char *name);
/* Whether a pattern of --own matches any function of the catalog. */
bool packages_match_any(struct packages *packages, const char *pattern);
