/* Places in code, from coarse to fine: a module holds functions, and a function holds frames. */
#pragma once

#include <stdbool.h>

#include "base/containers/intern.h"

typedef uint32_t module_id;
typedef uint32_t function_id;
typedef uint32_t frame_id;

enum layer {
    LAYER_NATIVE,
    LAYER_KERNEL,
    LAYER_PYTHON,
    LAYER_MARKER, /* no code: [truncated], [gap] */
};

/* A native function's part in running Python, which decides whether the mixed view shows it. */
enum role {
    ROLE_NONE,
    ROLE_EVALUATOR,
    ROLE_PLUMBING,
};

/* A binary, the kernel, a kernel module or a Python source file. */
struct module {
    string_id path;     /* as recorded */
    string_id name;     /* as a report's "Shared Object" */
    string_id build_id; /* in hex, or empty */
    /* A Python file's path from the folder that it was imported from, if the input states it. */
    string_id import_name;
    uint32_t jit_runtime; /* of JIT memory: enum jit_runtime */
};

struct function {
    string_id name;      /* demangled and whole, with what tells it from its namesakes */
    string_id bare_name; /* without that; 0 if there is none */
    module_id module;
    uint8_t layer;   /* enum layer */
    uint8_t role;    /* enum role; follows from the name unless the reader sets it */
    bool inlined;    /* gets Children but no Self */
    bool unresolved; /* the name is made from an address */
    /* These three tell apart functions of one name in one module, and are 0 where not needed. */
    string_id parameters; /* of a C++ function: "(int, char) const" */
    string_id unit;       /* the source file of a static function */
    uint64_t identity;    /* a first line, an address or a hash */
    /* The rest is no part of what makes a function distinct, and is 0 where unknown. */
    uint64_t start, size; /* in the module's own addresses */
    string_id file;
    uint32_t first_line;
    string_id instance; /* an address or a hash to show, where nothing better tells it apart */
    /* In Cython's code: a body's wrapper, which spells its name; a Python function's own body. */
    string_id cython_symbol;
    /* A row's [x] marker where the layer does not imply it: 'g', 'u' or 'H' for guests. */
    char level;
};

struct frame {
    function_id function;
    string_id file;
    uint32_t line;
    /* The module's own address (an ELF virtual address) where known, else as recorded, or 0. */
    uint64_t address;
};

static inline string_id function_bare_name(const struct function *function)
{
    return function->bare_name ?: function->name;
}

/* The x of a row's [x]. */
char function_level(const struct function *function);
enum role role_of_name(const char *name);
