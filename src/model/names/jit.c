/*
 *     JS:*walk /app/tree.js:12:5                     V8; the sign tells the tier
 *     int32 [app] Shop.Cart::Sum(int32)[OptimizedTier1]    .NET
 *     _ZN4shop4cart3sumB2v1B38c8tJ...Ed              numba
 */
#include "model/names/jit.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/text.h"
#include "model/names/java.h"

enum { ADVICE_PERCENT = 10 };

static const struct {
    const char *name, *label, *for_names, *for_stacks;
} runtimes[JIT_RUNTIME_COUNT] = {
    [JIT_UNKNOWN] = {.name = "JIT",
                     .label = "JIT code",
                     .for_names = "a flag that writes a jitdump or a perf map"},
    [JIT_NODE] = {.name = "Node",
                  .label = "JavaScript",
                  .for_names = "--perf-prof --interpreted-frames-native-stack"},
    [JIT_JAVA] = {.name = "Java",
                  .label = "Java code",
                  .for_names = "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
                  .for_stacks = "-XX:+PreserveFramePointer"},
    [JIT_DOTNET] = {.name = ".NET", .label = ".NET code", .for_names = "DOTNET_PerfMapEnabled=1"},
    [JIT_NUMBA] = {.name = "numba",
                   .label = "numba kernels",
                   .for_names = "corecut record, and an unstripped llvmlite"},
};

bool jit_write_advice(struct buffer *out, enum jit_runtime runtime, struct jit_flaws flaws)
{
    const char *for_stacks = runtimes[runtime].for_stacks;
    bool lacks_names = flaws.unnamed >= ADVICE_PERCENT;
    bool lacks_stacks = flaws.truncated >= ADVICE_PERCENT && for_stacks;
    if (!lacks_names && !lacks_stacks)
        return false;
    buffer_printf(out, "%.0f%% is in %s code that %s. Run it with",
                  lacks_names ? flaws.unnamed : flaws.truncated, runtimes[runtime].name,
                  !lacks_stacks  ? "has no names"
                  : !lacks_names ? "cuts stacks short"
                                 : "has no names and cuts stacks short");
    if (lacks_stacks)
        buffer_printf(out, " %s", for_stacks);
    if (lacks_names)
        buffer_printf(out, " %s", runtimes[runtime].for_names);
    return true;
}

const char *jit_code_label(enum jit_runtime runtime)
{
    return runtimes[runtime].label;
}

bool module_is_jit(const struct catalog *catalog, module_id module)
{
    const char *name = catalog_module_name(catalog, module);
    /* The text of perf script has the name of the map instead. */
    return text_starts_with(name, JIT_MODULE_PREFIX) ||
           (text_starts_with(name, "perf-") && text_ends_with(name, ".map"));
}

enum jit_runtime jit_runtime_in(const char *file_name)
{
    if (text_equals(file_name, "node") || text_equals(file_name, "nodejs") ||
        text_starts_with(file_name, "libnode.so"))
        return JIT_NODE;
    return text_equals(file_name, "libjvm.so")        ? JIT_JAVA
           : text_equals(file_name, "libcoreclr.so")  ? JIT_DOTNET
           : text_equals(file_name, "libllvmlite.so") ? JIT_NUMBA
                                                      : JIT_UNKNOWN;
}

struct script_function {
    const char *name, *path;
    int name_length, path_length;
    uint32_t line, column;
};

/* Takes ":12" off the end, if it is there. */
static uint32_t cut_number(const char *start, const char **end)
{
    const char *digits = *end;
    while (digits > start && isdigit((unsigned char)digits[-1]))
        digits--;
    if (digits == *end || digits == start || digits[-1] != ':')
        return 0;
    *end = digits - 1;
    return strtoul(digits, NULL, 10);
}

static bool parse_javascript(const char *symbol, struct script_function *found)
{
    static const char *const tags[] = {
        "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"};
    if (!text_starts_with_any(symbol, tags, COUNT_OF(tags)) || strchr(symbol, ':')[1] == ':')
        return false;
    const char *name = strchr(symbol, ':') + 1;
    name += strspn(name, "~^+*'");
    const char *end = strchr(name, 0);
    uint32_t last = cut_number(name, &end);
    uint32_t before = cut_number(name, &end);
    /* Both a name, as in "get size", and a path may have spaces. */
    const char *space = !last ? NULL
                              : strstr(name, " /") ?: strstr(name, " file:")
                                                   ?: memrchr(name, ' ', end - name);
    const char *path = space ? space + 1 : end;
    path += text_starts_with(path, "file:///") ? strlen("file://") : 0;
    *found = (struct script_function){.name = name,
                                      .name_length = (space ?: end) - name,
                                      .path = path,
                                      .path_length = end - path,
                                      .line = before ?: last,
                                      .column = before ? last : 0};
    return true;
}

char *javascript_path_in(const char *symbol)
{
    struct script_function found;
    if (!parse_javascript(symbol, &found) || !found.path_length)
        return NULL;
    const char *start = found.name + found.name_length + 1;
    return xstrndup(start, found.path + found.path_length - start);
}

static bool name_javascript(struct string_table *strings, struct function *function,
                            const char *symbol)
{
    struct script_function found;
    if (!parse_javascript(symbol, &found))
        return false;
    function->file = string_intern_bytes(strings, found.path, found.path_length);
    function->first_line = found.line;
    function->identity =
        hash_pair(hash_bytes(found.path, found.path_length), map_key_of(found.line, found.column));
    const char *base = text_base_name(string_text(strings, function->file));
    if (found.line) {
        function->unit = string_intern_printf(strings, "%s:%u", base, found.line);
        function->instance = string_intern_printf(
            strings, "%s:%u:%u", string_text(strings, function->file), found.line, found.column);
    }
    function->name = found.name_length ? string_intern_bytes(strings, found.name, found.name_length)
                     : found.line
                         ? string_intern_printf(strings, "(anonymous %s:%u)", base, found.line)
                         : string_intern(strings, "(anonymous)");
    return true;
}

static bool name_dotnet(struct string_table *strings, struct function *function, const char *symbol)
{
    const char *scope = strstr(symbol, "::");
    const char *assembly = strstr(symbol, " [");
    const char *type = assembly ? strstr(assembly, "] ") : NULL;
    const char *list = scope ? strchr(scope, '(') : NULL;
    const char *end = list ? strrchr(list, ')') : NULL;
    if (!type || !end || type > scope || (end[1] && end[1] != '['))
        return false;
    type += strlen("] ");
    function->name = string_intern_printf(strings, "%.*s.%.*s", (int)(scope - type), type,
                                          (int)(list - scope - 2), scope + 2);
    function->parameters = string_intern_bytes(strings, list, end + 1 - list);
    return true;
}

uint64_t numba_loop_number(const char *symbol)
{
    static const char tag[] = "__numba_parfor_gufunc_0x";
    const char *found = strstr(symbol, tag);
    if (!found)
        return 0;
    found += strlen(tag);
    return hash_bytes(found, strspn(found, "0123456789abcdef")) | 1;
}

/* Adds one part of a mangled name, and passes it. numba writes "<locals>" as _3clocals_3e. */
static bool take_numba_part(struct buffer *name, const char **text)
{
    char *part;
    size_t length = isdigit((unsigned char)**text) ? strtoul(*text, &part, 10) : 0;
    if (!length || strnlen(part, length) < length)
        return false;
    *text = part + length;
    if (name->size)
        buffer_add_char(name, '.');
    if (length > 6 && text_starts_with(part, "_3c") && text_starts_with(*text - 3, "_3e"))
        buffer_printf(name, "<%.*s>", (int)length - 6, part + 3);
    else
        buffer_add(name, part, length);
    return true;
}

/* A function has one row for all its types. Wrappers keep their prefix: "cpython.", "cfunc.". */
static bool name_numba(struct string_table *strings, struct function *function, const char *symbol)
{
    const char *text = strstr(symbol, "_ZN");
    if (!text)
        return false;
    SCOPED(buffer_deinit) struct buffer name = {0};
    if (text_starts_with(symbol, "cfunc."))
        buffer_add_string(&name, "cfunc");
    text += strlen("_ZN");
    do
        text += text_starts_with(text, "8__main__") ? strlen("8__main__") : 0;
    while (take_numba_part(&name, &text));
    /* Its first ABI tag is a version, as in B2v1, which sets it apart from C++. */
    if (!name.size || *text != 'B' || !isdigit((unsigned char)text[1]) || text[2] != 'v')
        return false;
    function->parameters = 0;
    function->name = string_intern(strings, numba_loop_number(symbol) ? "<parallel loop>"
                                                                      : buffer_string(&name));
    return true;
}

bool jit_name_function(struct catalog *catalog, struct function *function, const char *symbol)
{
    return java_name_function(catalog, function, symbol) ||
           name_javascript(&catalog->strings, function, symbol) ||
           name_dotnet(&catalog->strings, function, symbol) ||
           name_numba(&catalog->strings, function, symbol);
}
