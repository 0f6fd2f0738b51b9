/*
 * The libraries of native code. An installed binary is one library. The user's own binary also
 * holds others' code, which its namespace, its crate or its source file gives away.
 */
#include <ctype.h>

#include "base/text.h"
#include "model/names/installed_path.h"
#include "model/names/jit.h"
#include "model/names/python_file.h"
#include "model/names/short_name.h"
#include "profile/own/languages.h"

#define CXX_LIBRARY "libstdc++"
#define RUST_LIBRARY "std"

static const char c_runtime_libraries[] =
    " libc libm libmvec libpthread libdl librt ld libgcc_s libffi [vdso] [vsyscall] [unknown] ";
/* For a static binary, and for a text that names no libraries. */
static const char c_runtime_functions[] =
    " frame_dummy register_tm_clones deregister_tm_clones __do_global_dtors_aux _start "
    "_init _fini start_thread clone clone3 malloc calloc realloc free cfree sysmalloc "
    "malloc_consolidate unlink_chunk memcpy memmove memset memcmp memchr strlen strcmp qsort "
    "qsort_r msort_with_tmp read write open close mmap munmap brk syscall exit printf snprintf ";
static const char *const c_runtime_prefixes[] = {
    "__libc_", "__GI_",      "_IO_",       "_int_",      "_dl_",
    "__mem",   "__str",      "__pthread_", "pthread_",   "__vdso_",
    "__clone", "__vfprintf", "__printf",   "__ieee754_", "_Unwind_",
};
static const char cxx_namespaces[] = " std __gnu_cxx __cxxabiv1 __pstl ";
static const char well_known_namespaces[] =
    " absl boost Catch cv Eigen fmt folly google grpc nanobind nlohmann pybind11 rapidjson re2 "
    "simdjson spdlog tbb testing ";
static const char rust_standard_crates[] =
    " std core alloc hashbrown compiler_builtins panic_unwind std_detect __rustc ";
/* The runtimes of Java, Go and JavaScript, whose names have dots. */
static const char managed_runtimes[] = " java javax jdk sun kotlin scala runtime syscall ";

/* "libz" of libz.so.1.3, and "libc" of libc-2.28.so. */
static struct package library_of_binary(struct packages *packages, const char *path)
{
    const char *base = text_base_name(path);
    const char *in_package = python_library_name(path);
    if (in_package || strstr(base, ".cpython-") || strstr(base, ".abi3."))
        return python_library_package(packages, in_package ?: base);
    if (names_python_interpreter(base))
        return package_called(packages, CODE_RUNTIME, INTERPRETER_PACKAGE);
    size_t length = (strstr(base, ".so") ?: strchr(base, 0)) - base;
    for (size_t at = 1; base[length] && at < length; at++)
        if (base[at] == '-' &&
            (isdigit((unsigned char)base[at + 1]) || text_starts_with(base, "ld-")))
            length = at;
    bool is_runtime = is_listed_word(c_runtime_libraries, base, length);
    return package_named(packages, is_runtime ? CODE_RUNTIME : CODE_LIBRARY, base, length);
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

/* The next word that starts a path, as "a" and "c" do in "<a::B as c::D>::e". NULL if none does. */
static const char *next_crate(const char *name, const char *from, size_t *length)
{
    for (const char *at = from; *at; at += *length ?: 1) {
        *length = word_length(at);
        if (*length && text_starts_with(at + *length, "::") && (at == name || at[-1] != ':'))
            return at;
    }
    return NULL;
}

/* A program is named after its crate, and a workspace's other crates mostly start with that name.
 */
static bool is_named_after(const char *binary, const char *crate, size_t length)
{
    if (text_starts_with(binary, "lib") && strstr(binary, ".so"))
        binary += strlen("lib");
    size_t stem = strcspn(binary, "-_.");
    return stem && stem <= length && strncmp(binary, crate, stem) == 0 &&
           (stem == length || crate[stem] == '_');
}

static bool shows_rust(const struct catalog *catalog, const struct function *function,
                       const char *name)
{
    return *catalog_text(catalog, function->instance) == 'h' ||
           text_starts_with(name, "std::rt::") || text_starts_with(name, "std::sys::") ||
           text_starts_with(name, "core::ops::") || text_starts_with(name, "core::ptr::") ||
           (*name == '<' && strstr(name, " as "));
}

void native_survey(struct packages *packages, const struct function *function)
{
    struct catalog *catalog = packages->catalog;
    const char *name = catalog_text(catalog, function_bare_name(function));
    go_survey(packages, function);
    if (function->parameters || !strstr(name, "::"))
        return;
    if (shows_rust(catalog, function, name))
        map_insert(&packages->rust_modules, function->module);
    size_t length = word_length(name);
    const char *file = catalog_text(catalog, function->file);
    if (length && (text_equals(name + length, "::main") ||
                   (text_ends_with(file, ".rs") && !source_is_installed(file))))
        map_insert(&packages->own_crates, string_intern_bytes(&catalog->strings, name, length));
}

static struct package crate_package(struct packages *packages, const struct function *function,
                                    const char *crate, size_t length)
{
    if (is_listed_word(rust_standard_crates, crate, length))
        return package_called(packages, CODE_LIBRARY, RUST_LIBRARY);
    struct package package = package_named(packages, CODE_LIBRARY, crate, length);
    if (map_find(&packages->own_crates, package.name) ||
        is_named_after(catalog_module_name(packages->catalog, function->module), crate, length))
        package.kind = CODE_OWN;
    return package;
}

/* In <Type as Trait>::method, the code is written where the type or the trait is. */
static struct package rust_package(struct packages *packages, const struct function *function,
                                   const char *name)
{
    size_t length;
    const char *crate = next_crate(name, name, &length);
    if (!crate)
        return package_called(packages, CODE_LIBRARY, RUST_LIBRARY);
    struct package package = crate_package(packages, function, crate, length);
    const char *cast = *name == '<' ? strstr(name, " as ") : NULL;
    const char *trait = cast ? next_crate(name, cast, &length) : NULL;
    if (!trait || package.kind == CODE_OWN)
        return package;
    struct package of_trait = crate_package(packages, function, trait, length);
    bool is_standard = text_equals(catalog_text(packages->catalog, package.name), RUST_LIBRARY);
    return of_trait.kind == CODE_OWN || is_standard ? of_trait : package;
}

static bool is_c_runtime(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(c_runtime_prefixes); i++)
        if (text_starts_with(name, c_runtime_prefixes[i]))
            return true;
    return text_ends_with(name, "@plt") || is_listed_word(c_runtime_functions, name, strlen(name));
}

static bool is_interpreter_function(const struct function *function, const char *name)
{
    name += *name == '_';
    return function->role == ROLE_EVALUATOR ||
           (text_starts_with(name, "Py") && (name[2] == '_' || isupper((unsigned char)name[2])) &&
            strchr(name, '_') && !text_starts_with(name, "PyInit_") && !strstr(name, "::"));
}

/* Names such as __random_r are reserved for the C library. Cython and Fortran take some too. */
static bool is_reserved_name(const char *name)
{
    return text_starts_with(name, "__") && !text_starts_with(name, "__pyx") &&
           !text_starts_with(name, "__wrap_") &&
           !name[strspn(name, "_abcdefghijklmnopqrstuvwxyz0123456789")];
}

/* Only a profiler of whole processes sees such a function. */
static bool shows_whole_process(const struct catalog *catalog, const struct function *function)
{
    const char *name = catalog_text(catalog, function->name);
    return function->layer == LAYER_KERNEL || *name == '[' || text_equals(name, "_start") ||
           text_equals(name, "start_thread") || text_starts_with(name, "__libc_start_");
}

/* Such profilers begin a folded stack with the name of the process, which nothing calls. */
static bool names_process(struct packages *packages, const struct function *function)
{
    enum { LONGEST_COMM = 15 };
    const struct catalog *catalog = packages->catalog;
    const char *name = catalog_text(catalog, function->name);
    if (catalog->content & HAS_MODULES || strlen(name) > LONGEST_COMM || text_equals(name, "main"))
        return false;
    vec_extend_to(&packages->is_called, catalog->functions.count);
    while (packages->stacks_surveyed < catalog->stacks.stacks.count) {
        struct stack stack = stack_at(&catalog->stacks, packages->stacks_surveyed++);
        for (size_t at = 0; at + 1 < stack.depth; at++) {
            function_id callee = catalog->frames.items[stack.frames[at]].function;
            if (!packages->is_called.items[callee])
                packages->has_whole_processes |=
                    shows_whole_process(catalog, &catalog->functions.items[callee]);
            packages->is_called.items[callee] = true;
        }
    }
    return packages->has_whole_processes &&
           !packages->is_called.items[function - catalog->functions.items];
}

/* Where a text names no libraries, it has them in place of unknown functions: [libz.so.1]. */
static struct package library_in_brackets(struct packages *packages, const char *name)
{
    if (strstr(name, "kernel.kallsyms"))
        return package_called(packages, CODE_KERNEL, KERNEL_PACKAGE);
    packages->scratch.size = 0;
    buffer_add(&packages->scratch, name + 1, strcspn(name + 1, "]"));
    return library_of_binary(packages, buffer_string(&packages->scratch));
}

/* Named after the folder below the one that collects libraries: "zlib" of third_party/zlib/a.c. */
static struct package library_of_source(struct packages *packages, const char *file)
{
    static const char *const collections[] = {"/third_party/", "/third-party/", "/vendor/",
                                              "/_deps/", "/include/"};
    if (strstr(file, "/c++/"))
        return package_called(packages, CODE_LIBRARY, CXX_LIBRARY);
    for (size_t i = 0; i < COUNT_OF(collections); i++) {
        const char *name = strstr(file, collections[i]);
        if (!name)
            continue;
        name += strlen(collections[i]);
        if (strchr(name, '/') && !strstr(name, "-linux-") && !text_starts_with(name, "bits/"))
            return package_named(packages, CODE_LIBRARY, name, strcspn(name, "/"));
    }
    return package_called(packages, CODE_RUNTIME, C_LIBRARY);
}

/* The kind is CODE_UNSEEN if the name gives nothing away. */
static struct package package_by_name(struct packages *packages, const struct function *function)
{
    const char *name = catalog_text(packages->catalog, function_bare_name(function));
    if (is_c_runtime(name))
        return package_called(packages, CODE_RUNTIME, C_LIBRARY);
    if (is_interpreter_function(function, name))
        return package_called(packages, CODE_RUNTIME, INTERPRETER_PACKAGE);
    if (!function->parameters && map_find(&packages->rust_modules, function->module)) {
        if (strstr(name, "::") || text_equals(name, "main") || text_starts_with(name, "__rust") ||
            text_starts_with(name, "__rdl_"))
            return rust_package(packages, function, name);
    }
    name = shortest_name(&packages->scratch, name);
    size_t length = word_length(name);
    bool is_scope = name[length] == ':';
    if ((is_scope && is_listed_word(cxx_namespaces, name, length)) ||
        text_starts_with(name, "operator new") || text_starts_with(name, "operator delete") ||
        text_starts_with(name, "__cxa_"))
        return package_called(packages, CODE_LIBRARY, CXX_LIBRARY);
    if ((is_scope && is_listed_word(well_known_namespaces, name, length)) ||
        (name[length] == '.' && is_listed_word(managed_runtimes, name, length)))
        return package_named(packages, CODE_LIBRARY, name, length);
    return (struct package){0};
}

static bool names_binary(const char *path)
{
    return *path && !text_equals(path, "[unknown]");
}

struct package own_native_package(struct packages *packages, const struct function *function)
{
    const struct module *module = &packages->catalog->modules.items[function->module];
    return names_binary(catalog_text(packages->catalog, module->path))
               ? (struct package){.name = module->name, .kind = CODE_OWN}
               : package_called(packages, CODE_OWN, "[program]");
}

struct package native_package_of(struct packages *packages, const struct function *function)
{
    const struct catalog *catalog = packages->catalog;
    const struct module *module = &catalog->modules.items[function->module];
    const char *path = catalog_text(catalog, module->path);
    const char *name = catalog_text(catalog, function->name);
    bool has_binary = names_binary(path);
    /* The agent has marks such as [process start], and wrappers of the C library's functions. */
    if (names_agent(path))
        return *name == '[' ? package_called(packages, CODE_MARK, name)
                            : package_called(packages, CODE_RUNTIME, C_LIBRARY);
    bool is_jit = module_is_jit(catalog, function->module);
    if (has_binary && binary_is_installed(path) && !is_jit)
        return library_of_binary(packages, path);
    struct package of_jit = is_jit ? jit_package_of(packages, function) : (struct package){0};
    if (of_jit.kind)
        return of_jit;
    if (function->unresolved && !has_binary) {
        /* A text without libraries still has them in the names of stripped code: libz.so.1+0x20. */
        packages->scratch.size = 0;
        buffer_add(&packages->scratch, name, (strstr(name, "+0x") ?: name) - name);
        return library_of_binary(
            packages, packages->scratch.size ? buffer_string(&packages->scratch) : "[unknown]");
    }
    if (!has_binary && *name == '[' && (strstr(name, ".so") || strstr(name, "kernel.kallsyms")))
        return library_in_brackets(packages, name);
    struct package package = go_package_of(packages, function);
    if (!package.kind && !function->unresolved)
        package = package_by_name(packages, function);
    if (package.kind)
        return package;
    const char *file = catalog_text(catalog, function->file);
    if (source_is_installed(file))
        return library_of_source(packages, file);
    /* Among Python frames, native code of unknown origin is seldom the user's. */
    if (!has_binary && packages->has_python)
        return package_called(packages, CODE_RUNTIME, "[native]");
    if (module->jit_runtime)
        return package_called(packages, CODE_OWN, jit_code_label(module->jit_runtime));
    if (has_binary)
        return own_native_package(packages, function);
    if (is_reserved_name(name))
        return package_called(packages, CODE_RUNTIME, C_LIBRARY);
    return names_process(packages, function) ? package_called(packages, CODE_RUNTIME, name)
                                             : own_native_package(packages, function);
}
