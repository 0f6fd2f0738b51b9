#include "object/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/limits.h"
#include "base/text.h"

/* libiberty gives up at 1,024 characters unless told otherwise. It recurses by the character. */
enum { LONGEST_MANGLED_NAME = 4096 };

typedef int demangler(const char *name, int options, demangle_callbackref callback, void *context);

struct output {
    struct buffer text;
    jmp_buf too_long; /* back references let a short name expand exponentially */
};

static void collect(const char *text, size_t length, void *context)
{
    struct output *output = context;
    if (output->text.size > LIMIT_NAME_LENGTH)
        longjmp(output->too_long, 1);
    buffer_add(&output->text, text, length);
}

static bool run_demangler(demangler *run, const char *name, int options, struct output *output)
{
    output->text.size = 0;
    if (setjmp(output->too_long))
        return false;
    return run(name, options, collect, output);
}

static bool add_demangled(struct buffer *out, const char *name, size_t length)
{
    if (!is_mangled(name) || length > LONGEST_MANGLED_NAME)
        return false;
    char bare[LONGEST_MANGLED_NAME + 1];
    memcpy(bare, name, length);
    bare[length] = '\0';
    struct output output = {0};
    /* Rust's older scheme is valid C++ too, so it has the first try. */
    bool may_be_rust = !text_starts_with(bare, "_Z") || strstr(bare, "17h");
    bool done =
        (may_be_rust && run_demangler(rust_demangle_callback, bare, DMGL_NO_OPTS, &output)) ||
        run_demangler(cplus_demangle_v3_callback, bare, DMGL_NO_RECURSE_LIMIT, &output);
    if (done)
        buffer_add(out, output.text.data, output.text.size);
    buffer_deinit(&output.text);
    return done;
}

void demangle(struct buffer *out, const char *name)
{
    if (!add_demangled(out, name, strcspn(name, "@")))
        buffer_add_string(out, name);
    else if (text_ends_with(name, "@plt"))
        buffer_add_string(out, "@plt");
}

const char *rust_hash_in(const char *name)
{
    static const char start[] = "17h";
    size_t length = strlen(name), wanted = strlen(start) + RUST_HASH_DIGITS + strlen("E");
    bool has_hash = text_starts_with(name, "_ZN") && length > wanted && name[length - 1] == 'E' &&
                    text_starts_with(name + length - wanted, start);
    return has_hash ? name + length - wanted + strlen("17") : NULL;
}

bool demangle_with_parameters(struct buffer *out, const char *name)
{
    if (!text_starts_with(name, "_Z") || strlen(name) > LONGEST_MANGLED_NAME)
        return false;
    struct output output = {.text = *out};
    bool done =
        run_demangler(cplus_demangle_v3_callback, name,
                      DMGL_NO_RECURSE_LIMIT | DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, &output);
    *out = output.text;
    return done;
}

static bool starts_clone_suffix(const char *text)
{
    /* Those with a dot have a number after it, unlike Go's runtime.clone or main.part. */
    static const char *const kinds[] = {
        "cold",  "constprop.", "isra.",   "llvm.",       "localalias", "lto_priv.",
        "part.", "warm",       "__uniq.", "specialized", "clone.",     "__part.",
    };
    size_t length = strcspn(text, ".");
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcspn(kinds[i], ".") == length && text_starts_with(text, kinds[i]))
            return true;
    return false;
}

/* Without @GLIBC_2.2.5 or the like. Names from JITs and texts use @ in other ways. */
static size_t length_without_version(const char *name)
{
    const char *sign = *name && !strchr(name, ' ') ? strchr(name + 1, '@') : NULL;
    bool is_version = sign && (sign[1] == '@' || (sign[1] >= 'A' && sign[1] <= 'Z'));
    return is_version ? (size_t)(sign - name) : strlen(name);
}

size_t length_without_clone_suffix(const char *name)
{
    size_t length = length_without_version(name);
    /* A suffix must run to the end, since Go has names such as main.part.Run. */
    size_t kept = length;
    for (size_t end = length; end > 1;) {
        const char *dot = memrchr(name + 1, '.', end - 1);
        if (!dot)
            break;
        if (starts_clone_suffix(dot + 1))
            kept = dot - name;
        else if (dot + 1 + strspn(dot + 1, "0123456789") != name + end)
            break;
        end = dot - name;
    }
    return kept;
}
