#include "sys/bpf_hazard.h"

#include <bpf/btf.h>
#include <sys/utsname.h>

#include "base/alloc.h"
#include "sys/folder.h"

struct version {
    unsigned long major, minor, patch;
};

static struct version parse_version(const char *text)
{
    unsigned long parts[3] = {0};
    for (size_t i = 0; i < COUNT_OF(parts) && (!i || *text++ == '.'); i++)
        parts[i] = strtoul(text, (char **)&text, 10);
    return (struct version){.major = parts[0], .minor = parts[1], .patch = parts[2]};
}

/* Debian and Ubuntu call every patch level 0, as in 6.1.0-9-amd64. */
static struct version true_version(const char *release, const char *details)
{
    struct version version = parse_version(release);
    for (const char *word = details; !version.patch && (word = strchr(word, ' '));) {
        struct version named = parse_version(++word);
        if (named.major == version.major && named.minor == version.minor)
            version.patch = named.patch;
    }
    return version;
}

bool bpf_hazard_is_in_version(const char *release, const char *details)
{
    struct version version = true_version(release, details);
    if (version.major != 6)
        return version.major == 5 && version.minor >= 19;
    return version.minor == 0 || (version.minor == 1 && version.patch < 36) || version.minor == 2 ||
           (version.minor == 3 && version.patch < 10);
}

/* Only a kernel with hardened usercopy has this function. */
static bool may_harden_usercopy(void)
{
    struct btf *types = btf__load_vmlinux_btf();
    bool may = !types || btf__find_by_name_kind(types, "__check_object_size", BTF_KIND_FUNC) > 0;
    btf__free(types);
    return may;
}

bool bpf_hazard_stalls_breakpoints(const char *release, const char *details)
{
    struct version version = true_version(release, details);
    if (version.major != 6)
        return version.major < 6;
    return version.minor == 1 ? version.patch < 55 : version.minor < 6;
}

static bool is_this_kernel(bool (*is_meant)(const char *, const char *), struct utsname *kernel)
{
    uname(kernel);
    SCOPED_FREE char *signature = folder_read_line("/proc/version_signature");
    return is_meant(kernel->release, signature ? signature : kernel->version);
}

struct error *bpf_hazard_check_breakpoints(void)
{
    struct utsname kernel = {0};
    if (!is_this_kernel(bpf_hazard_stalls_breakpoints, &kernel))
        return NULL;
    return error_new("with BPF, a breakpoint hangs its thread on Linux %s; update the kernel, or "
                     "use --method perf",
                     kernel.release);
}

struct error *bpf_hazard_check(void)
{
    struct utsname kernel = {0};
    if (!is_this_kernel(bpf_hazard_is_in_version, &kernel) || !may_harden_usercopy())
        return NULL;
    return error_new("BPF can freeze Linux %s; update the kernel, or insist with --method bpf",
                     kernel.release);
}
