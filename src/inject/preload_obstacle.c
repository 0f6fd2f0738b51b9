#include "inject/preload_obstacle.h"

#include <dlfcn.h>
#include <elf.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "arch/host.h"
#include "base/alloc.h"
#include "base/fs/file.h"

#define MAX_SCRIPT_DEPTH 4 /* the kernel's */
#define MAX_SEGMENTS 256
#define MAX_TAGS 64

static struct stat own_loader;

void preload_trust_own_loader(void)
{
    Dl_info loader;
    if (dladdr((void *)getauxval(AT_BASE), &loader))
        stat(loader.dli_fname, &own_loader);
}

/* The file's bytes after the first `text` in it, or NULL. */
static const char *find_after(const char *file, size_t size, const char *text)
{
    const char *found = memmem(file, size, text, strlen(text));
    return found ? found + strlen(text) : NULL;
}

#ifdef __GLIBC__
/* Until 2.33, the loader's usual name was a link to a file such as ld-2.28.so. */
static long minor_version_in_name(const char *path)
{
    char target[128] = "";
    const char *name = readlink(path, target, sizeof target - 1) > 0 ? target : path;
    const char *minor = strstr(name, "ld-2.");
    return minor ? strtol(minor + strlen("ld-2."), NULL, 10) : 0;
}

/* glibc's loader has held the text for its --version since 2.33. */
static const char *glibc_obstacle(const char *path, const char *file, size_t size)
{
    const char *minor = find_after(file, size, " release version 2.");
    bool is_stated = minor && memchr(minor, '.', file + size - minor);
    long version = is_stated ? strtol(minor, NULL, 10) : minor_version_in_name(path);
    return version >= __GLIBC_MINOR__ ? NULL : "uses an older glibc than corecut was built for";
}
#else
#define glibc_obstacle(path, file, size) "uses glibc, and corecut was built for musl"
#endif

static const char *library_obstacle(const char *path UNUSED, const char *file, size_t size)
{
    if (find_after(file, size, "GLIBC_PRIVATE"))
        return glibc_obstacle(path, file, size);
    if (!find_after(file, size, "musl libc"))
        return "has a loader that is not glibc's or musl's";
    /* This is the newest function that the agents call. */
    return find_after(file, size, "gettid") ? NULL : "uses a musl older than 1.2.2";
}

static const char *loader_obstacle(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && is_same_file(&status, &own_loader))
        return NULL;
    SCOPED_FD int fd = open_regular_file(path);
    char *file = fd < 0 || fstat(fd, &status) != 0
                     ? MAP_FAILED
                     : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (file == MAP_FAILED)
        return "has a loader that cannot be read";
    const char *obstacle = library_obstacle(path, file, status.st_size);
    munmap(file, status.st_size);
    return obstacle;
}

/* The loader can be run as a program. Unlike a static one, it has a library's name. */
static bool is_a_loader(int fd, const Elf64_Phdr *dynamic)
{
    Elf64_Dyn tag;
    for (unsigned i = 0; i < MAX_TAGS; i++) {
        if (pread(fd, &tag, sizeof tag, dynamic->p_offset + i * sizeof tag) != sizeof tag ||
            !tag.d_tag)
            break;
        if (tag.d_tag == DT_SONAME)
            return true;
    }
    return false;
}

static bool has_go_note(int fd, const Elf64_Phdr *notes)
{
    static const char type_and_owner[] = "\4\0\0\0Go\0";
    char start[256];
    ssize_t size = pread(fd, start, MIN(notes->p_filesz, sizeof start), notes->p_offset);
    return size > 0 && memmem(start, size, type_and_owner, sizeof type_and_owner);
}

struct linking {
    const char *loader; /* NULL for a static program */
    bool is_go;
};

/* The loader's path takes the place of a script's interpreter in `program`. */
static struct linking read_linking(int fd, const Elf64_Ehdr *header, struct program *program)
{
    struct linking linking = {0};
    for (unsigned i = 0; i < header->e_phnum && i < MAX_SEGMENTS; i++) {
        Elf64_Phdr segment;
        if (pread(fd, &segment, sizeof segment, header->e_phoff + i * sizeof segment) !=
            sizeof segment)
            break;
        if (segment.p_type == PT_INTERP) {
            size_t size = MIN(segment.p_filesz, sizeof program->interpreter - 1);
            bool is_read = pread(fd, program->interpreter, size, segment.p_offset) > 0;
            linking.loader = is_read ? program->interpreter : "";
        } else if (segment.p_type == PT_DYNAMIC && !linking.loader && is_a_loader(fd, &segment)) {
            linking.loader = program->path;
        } else if (segment.p_type == PT_NOTE) {
            linking.is_go |= has_go_note(fd, &segment);
        }
    }
    return linking;
}

static const char *privilege_obstacle(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    if (status.st_mode & S_ISUID && status.st_uid != getuid())
        return "is set-user-ID";
    if (status.st_mode & S_ISGID && status.st_gid != getgid())
        return "is set-group-ID";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities";
    return NULL;
}

static void judge_file(struct preload_verdict *verdict)
{
    Elf64_Ehdr header = {0};
    SCOPED_FD int fd = open_regular_file(verdict->program.path);
    bool is_elf = fd >= 0 && read(fd, &header, sizeof header) > 0 &&
                  memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    struct linking linking = {0};
    const char *harm = NULL;
    if (is_elf && header.e_ident[EI_CLASS] != ELFCLASS64)
        harm = "is a 32-bit program";
    else if (is_elf && header.e_machine != HOST_MACHINE)
        harm = "is for another kind of processor";
    else if (is_elf)
        linking = read_linking(fd, &header, &verdict->program);
    if (linking.loader)
        harm = loader_obstacle(linking.loader);
    verdict->obstacle = harm ?: privilege_obstacle(verdict->program.path);
    if (!verdict->obstacle && is_elf && !linking.loader)
        verdict->obstacle = "is statically linked";
    if (harm)
        verdict->effect = PRELOAD_HARMS;
    else if (linking.loader && !verdict->obstacle && !linking.is_go)
        verdict->effect = PRELOAD_LOADS;
}

void preload_judge(const char *command, bool searches_path, struct preload_verdict *verdict)
{
    struct program *program = &verdict->program;
    verdict->effect = PRELOAD_PASSES;
    verdict->obstacle = NULL;
    for (int depth = 0; depth <= MAX_SCRIPT_DEPTH; depth++) {
        char name[sizeof "./" + NAME_MAX];
        bool is_bare = !strchr(command, '/') && (depth || !searches_path);
        if (depth || is_bare) {
            *stpncpy(stpcpy(name, is_bare ? "./" : ""), command, NAME_MAX) = '\0';
            command = name;
        }
        program_find(command, program);
        if (program->failure)
            return;
        if (!*program->interpreter) {
            judge_file(verdict);
            return;
        }
        command = program->interpreter;
    }
}
