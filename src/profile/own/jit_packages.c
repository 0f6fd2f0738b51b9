/* Whose code a JIT compiler's function is: the user's, a library's or the runtime's own. */
#include "base/text.h"
#include "model/names/jit.h"
#include "profile/own/languages.h"

/* "lodash" of node_modules/lodash/map.js, and "@babel/core". The innermost such folder counts. */
static struct package npm_package(struct packages *packages, const char *file)
{
    static const char folder[] = "node_modules/";
    for (const char *next; (next = strstr(file, folder));)
        file = next + strlen(folder);
    size_t length = strcspn(file, "/");
    if (*file == '@' && file[length])
        length += 1 + strcspn(file + length + 1, "/");
    return package_named(packages, CODE_LIBRARY, file, length);
}

static bool is_java_stub(const struct module *module, const struct function *function,
                         const char *name)
{
    return text_equals(name, "Interpreter") || text_starts_with(name, "StubRoutines") ||
           text_equals(name, "call_stub") || text_ends_with(name, "table stub") ||
           (module->jit_runtime == JIT_JAVA && !function->parameters && !strchr(name, '.'));
}

struct package jit_package_of(struct packages *packages, const struct function *function)
{
    static const char *const v8_stubs[] = {
        "Builtin:", "BytecodeHandler:", "Handler:", "Stub:", "RegExp:", "RegExp.", "Callback:"};
    static const char *const numba_helpers[] = {"cpython.", "cfunc.", "numba.", "NRT_", "nrt_"};
    static const char *const dotnet_libraries[] = {"System.", "Microsoft.", "Internal.", "Interop"};
    const struct catalog *catalog = packages->catalog;
    const struct module *module = &catalog->modules.items[function->module];
    const char *name = catalog_text(catalog, function_bare_name(function));
    const char *file = catalog_text(catalog, function->file);
    if (function->unresolved)
        return (struct package){0};
    if (strstr(file, "node_modules/"))
        return npm_package(packages, file);
    if (text_starts_with(file, "node:") || text_starts_with_any(name, v8_stubs, COUNT_OF(v8_stubs)))
        return package_called(packages, CODE_LIBRARY, "node");
    if (is_java_stub(module, function, name))
        return package_called(packages, CODE_RUNTIME, "libjvm");
    if (text_starts_with(name, "com.sun."))
        return package_called(packages, CODE_LIBRARY, "sun");
    if (module->jit_runtime == JIT_NUMBA &&
        text_starts_with_any(name, numba_helpers, COUNT_OF(numba_helpers)))
        return package_called(packages, CODE_LIBRARY, "numba");
    if (module->jit_runtime != JIT_DOTNET)
        return (struct package){0};
    if (text_starts_with_any(name, dotnet_libraries, COUNT_OF(dotnet_libraries)))
        return package_named(packages, CODE_LIBRARY, name, strcspn(name, ".+"));
    return !function->parameters || strstr(name, "IL_STUB")
               ? package_called(packages, CODE_RUNTIME, "libcoreclr")
               : (struct package){0};
}
