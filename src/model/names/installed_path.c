#include "model/names/installed_path.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/macros.h"
#include "base/text.h"
#include "model/names/jit.h"
#include "model/names/python_file.h"

/* A part that starts with ^ must start the path. */
static bool has_any_part(const char *path, const char *const *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (*parts[i] == '^' ? text_starts_with(path, parts[i] + 1) : !!strstr(path, parts[i]))
            return true;
    return false;
}

bool names_python_interpreter(const char *base_name)
{
    if (text_starts_with(base_name, "libpython"))
        return true;
    if (!text_starts_with(base_name, "python"))
        return false;
    const char *rest = base_name + strlen("python");
    rest += strspn(rest, "0123456789.");
    rest += strspn(rest, "dmt");
    return !*rest || *rest == '-' || *rest == ' ';
}

/* Root's recorder writes it to a temporary file, and an ordinary user's lends it as a descriptor.
 */
bool names_agent(const char *path)
{
    return strstr(text_base_name(path), AGENT_BINARY_NAME) ||
           fnmatch("/proc/[0-9]*/fd/[0-9]*", path, FNM_PATHNAME) == 0;
}

/* A library with a version in its name is installed, unless it still lies where it was built. */
static bool is_released_library(const char *path, const char *base)
{
    const char *suffix = strstr(base, ".so");
    if (!suffix)
        return false;
    bool has_version = (suffix[3] == '.' && isdigit((unsigned char)suffix[4])) ||
                       fnmatch("*-*[0-9].*[0-9].so*", base, 0) == 0;
    if (base == path)
        return has_version || strstr(base, ".cpython-") || strstr(base, ".abi3.");
    return has_version && (strstr(path, "/lib/") || strstr(path, "/lib64/")) &&
           !strstr(path, "/build");
}

/* /usr/local/bin and /usr/src are missing, since containers keep their own programs there. */
bool binary_is_installed(const char *path)
{
    static const char *const places[] = {
        "^[",
        "^/bin/",
        "^/sbin/",
        "^/lib/",
        "^/lib32/",
        "^/lib64/",
        "^/usr/bin/",
        "^/usr/sbin/",
        "^/usr/lib",
        "^/usr/share/",
        "^/usr/local/lib",
        "^/usr/local/cuda",
        "^/nix/store/",
        "^/gnu/store/",
        "^/snap/",
        "^/opt/rh/",
        "^/opt/intel/",
        "^/opt/rocm",
        "/.rustup/",
        "/.conan",
        "/vcpkg_installed/",
        "/node_modules/",
        "/.linuxbrew/",
        "/lib/jvm/",
        "/Microsoft.NETCore.App/",
        "/host/fxr/",
        "/dotnet/dotnet",
    };
    const char *base = text_base_name(path);
    return has_any_part(path, places, COUNT_OF(places)) || names_python_interpreter(base) ||
           jit_runtime_in(base) || python_library_name(path) || is_released_library(path, base);
}

bool source_is_installed(const char *path)
{
    static const char *const places[] = {
        "/usr/include/",   "/usr/local/include/", "/usr/lib/",
        "/usr/share/",     "/include/c++/",       "/lib/gcc/",
        "/lib/clang/",     "^/nix/store/",        "^/rustc/",
        "^/rust/deps/",    "/usr/src/rustc-",     "/rustlib/",
        "cargo/registry/", "cargo/git/",          "/_deps/",
        "/third_party/",   "/third-party/",       "/vendor/",
        "/.conan",         "/vcpkg_installed/",   "/site-packages/",
        "/dist-packages/", "/pkg/mod/",           "/usr/local/go/",
    };
    return has_any_part(path, places, COUNT_OF(places));
}
