#include "record/write/perf_symbols.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/host.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/fs/file.h"
#include "base/text.h"
#include "object/debug_file.h"
#include "sys/folder.h"
#include "sys/users.h"

enum { MOST_CACHED_FILES = 500, MOST_CACHED_BYTES = 64 * 1000 * 1000 };

enum section { SECTION_TEXT = 1, SECTION_NOTE, SECTION_SYMBOLS, SECTION_STRINGS, SECTION_COUNT };

/* The names of the sections lead the one string table. */
static const char section_names[] = "\0.text\0.note.gnu.build-id\0.symtab\0.strtab";

struct image_head {
    Elf64_Ehdr file;
    Elf64_Phdr segment;
    Elf64_Shdr sections[SECTION_COUNT];
    struct {
        Elf64_Nhdr header;
        char owner[4];
        uint8_t id[BUILD_ID_MAX];
    } note;
};

static void add_symbol(struct perf_symbols *symbols, uint64_t address, uint64_t size,
                       const char *name)
{
    Elf64_Sym symbol = {.st_name = symbols->strings.size,
                        .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                        .st_other = STV_DEFAULT,
                        .st_shndx = SECTION_TEXT,
                        .st_value = address - SYNTHETIC_BASE,
                        .st_size = size};
    buffer_add(&symbols->symbols, &symbol, sizeof symbol);
    buffer_add(&symbols->strings, name, strlen(name) + 1);
}

void perf_symbols_init(struct perf_symbols *symbols)
{
    *symbols = (struct perf_symbols){.id.size = BUILD_ID_MAX};
    uint64_t fallback[] = {clock_ns(CLOCK_REALTIME), getpid()};
    if (getrandom(symbols->id.bytes, BUILD_ID_MAX, GRND_NONBLOCK) != BUILD_ID_MAX)
        memcpy(symbols->id.bytes, fallback, sizeof fallback);
    buffer_add_repeated(&symbols->symbols, 0, sizeof(Elf64_Sym));
    buffer_add(&symbols->strings, section_names, sizeof section_names);
    add_symbol(symbols, ADDRESS_TRUNCATED - 8, 16, "[truncated]");
    add_symbol(symbols, ADDRESS_GAP - 8, 16, "[gap]");
    add_symbol(symbols, ADDRESS_NO_CPU - 8, 16, "[no free CPU]");
    add_symbol(symbols, ADDRESS_GREENLET - 8, 16, "[greenlet]");
    add_symbol(symbols, ADDRESS_FIRST_RUN, MOST_RUNS, RUN_NAME_FOR_PERF);
}

void perf_symbols_deinit(struct perf_symbols *symbols)
{
    buffer_deinit(&symbols->symbols);
    buffer_deinit(&symbols->strings);
}

void perf_symbols_add(struct perf_symbols *symbols, const struct embedded_python_function *function)
{
    SCOPED_FREE char *name = xasprintf("%s (%s)", function->name, text_base_name(function->file));
    /* perf prints names as they are. */
    for (char *next = name; *next; next++)
        *next = (unsigned char)*next < ' ' ? '?' : *next;
    add_symbol(symbols, synthetic_address(function->number, 0), SYNTHETIC_LINE_LIMIT, name);
}

static struct embedded_binary describe_library(const struct perf_symbols *symbols)
{
    struct embedded_binary library = {.path = PERF_SYMBOLS_NAME, .build_id_size = BUILD_ID_MAX};
    memcpy(library.build_id, symbols->id.bytes, BUILD_ID_MAX);
    return library;
}

struct written_mapping perf_symbols_mapping(struct perf_symbols *symbols)
{
    symbols->is_needed = true;
    return (struct written_mapping){.start = SYNTHETIC_BASE,
                                    .end = SYNTHETIC_BASE + SYNTHETIC_SIZE,
                                    .binary = describe_library(symbols),
                                    .executable = true};
}

void perf_symbols_add_build_id(const struct perf_symbols *symbols, struct perfdata_writer *file)
{
    struct embedded_binary library = describe_library(symbols);
    if (symbols->is_needed)
        perfdata_writer_add_build_id(file, &library);
}

static void write_image(const struct perf_symbols *symbols, struct buffer *out)
{
    struct image_head head = {
        .file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                             EV_CURRENT},
                 .e_type = ET_DYN,
                 .e_machine = HOST_MACHINE,
                 .e_version = EV_CURRENT,
                 .e_phoff = offsetof(struct image_head, segment),
                 .e_shoff = offsetof(struct image_head, sections),
                 .e_ehsize = sizeof head.file,
                 .e_phentsize = sizeof head.segment,
                 .e_phnum = 1,
                 .e_shentsize = sizeof *head.sections,
                 .e_shnum = SECTION_COUNT,
                 .e_shstrndx = SECTION_STRINGS},
        .segment = {.p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_memsz = SYNTHETIC_SIZE},
        .sections[SECTION_TEXT] = {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR},
        .sections[SECTION_NOTE] = {.sh_type = SHT_NOTE,
                                   .sh_offset = offsetof(struct image_head, note),
                                   .sh_size = sizeof head.note,
                                   .sh_addralign = 4},
        .sections[SECTION_SYMBOLS] = {.sh_type = SHT_SYMTAB,
                                      .sh_offset = sizeof head,
                                      .sh_size = symbols->symbols.size,
                                      .sh_link = SECTION_STRINGS,
                                      .sh_info = 1,
                                      .sh_addralign = 8,
                                      .sh_entsize = sizeof(Elf64_Sym)},
        .sections[SECTION_STRINGS] = {.sh_type = SHT_STRTAB,
                                      .sh_offset = sizeof head + symbols->symbols.size,
                                      .sh_size = symbols->strings.size},
        .note = {.header = {.n_namesz = sizeof head.note.owner,
                            .n_descsz = BUILD_ID_MAX,
                            .n_type = NT_GNU_BUILD_ID},
                 .owner = "GNU"},
    };
    memcpy(head.note.id, symbols->id.bytes, BUILD_ID_MAX);
    for (size_t i = 0, name = 0; i < SECTION_COUNT; i++, name += strlen(section_names + name) + 1)
        head.sections[i].sh_name = name;
    buffer_add(out, &head, sizeof head);
    buffer_add(out, symbols->symbols.data, symbols->symbols.size);
    buffer_add(out, symbols->strings.data, symbols->strings.size);
}

/* Returns the cache's path, or NULL without a home. Files are then touched as its owner. */
static char *enter_cache(struct user_loan *loan)
{
    SCOPED(user_deinit) struct user user = {0};
    bool is_sudo = invoking_user_find(&user);
    const char *home = is_sudo ? user.home : getenv("HOME");
    const char *chosen = getenv("PERF_BUILDID_DIR");
    struct stat status;
    if (!home || stat(home, &status))
        return NULL;
    /* After su, root may still have a home in which another user can plant links. */
    if (!is_sudo && !(chosen && *chosen))
        user = (struct user){.uid = status.st_uid, .gid = status.st_gid};
    *loan = user_loan_begin(&user, LOAN_FILES);
    return chosen && *chosen ? xstrdup(chosen) : xasprintf("%s/.debug", home);
}

/* perf's own entries are links to folders, and no real library has a segment of this size. */
static bool is_our_library(const char *path, struct stat *status)
{
    SCOPED_FREE char *folder = xstrndup(path, strrchr(path, '/') - path);
    if (lstat(folder, status) != 0 || !S_ISDIR(status->st_mode))
        return false;
    SCOPED_FD int fd = open_regular_file(path);
    struct image_head head;
    return pread(fd, &head, sizeof head, 0) == sizeof head && fstat(fd, status) == 0 &&
           head.file.e_phoff == offsetof(struct image_head, segment) &&
           head.segment.p_memsz == SYNTHETIC_SIZE;
}

/* Cuts `path` to that of the folder. */
static void remove_library(char *path)
{
    unlink(path);
    *strrchr(path, '/') = '\0';
    rmdir(path);
}

struct cached_library {
    char *path;
    uint64_t size, modified_ns;
};

typedef VEC(struct cached_library) cached_library_vec;

static void list_libraries(const char *cache, cached_library_vec *libraries)
{
    SCOPED_FREE char *top = xasprintf("%s/.build-id", cache);
    SCOPED(name_list_deinit) name_list heads = {0};
    folder_list(AT_FDCWD, top, "??", &heads);
    vec_for_each (head, &heads) {
        SCOPED_FREE char *folder = xasprintf("%s/%s", top, *head);
        SCOPED(name_list_deinit) name_list tails = {0};
        folder_list(AT_FDCWD, folder, "*", &tails);
        vec_for_each (tail, &tails) {
            SCOPED_FREE char *path = xasprintf("%s/%s/elf", folder, *tail);
            struct stat status;
            if (is_our_library(path, &status))
                vec_push(libraries,
                         (struct cached_library){.path = xstrdup(path),
                                                 .size = status.st_size,
                                                 .modified_ns = status.st_mtime * NS_PER_SECOND +
                                                                status.st_mtim.tv_nsec});
        }
    }
}

static int compare_newest_first(const void *left_item, const void *right_item)
{
    const struct cached_library *left = left_item, *right = right_item;
    return COMPARE(right->modified_ns, left->modified_ns);
}

/* Deletes the oldest libraries until one more, of `size` bytes, fits under the cap. */
static void make_room(const char *cache, uint64_t size)
{
    SCOPED(vec_deinit) cached_library_vec libraries = {0};
    list_libraries(cache, &libraries);
    vec_sort(&libraries, compare_newest_first);
    size_t count = 1;
    vec_for_each (library, &libraries) {
        size += library->size;
        if (++count > MOST_CACHED_FILES || size > MOST_CACHED_BYTES)
            remove_library(library->path);
        free(library->path);
    }
}

struct error *perf_symbols_install(const struct perf_symbols *symbols)
{
    SCOPED(user_loan_end) struct user_loan loan = {0};
    SCOPED_FREE char *cache = symbols->is_needed ? enter_cache(&loan) : NULL;
    if (!cache)
        return NULL;
    SCOPED(buffer_deinit) struct buffer image = {0};
    write_image(symbols, &image);
    make_room(cache, image.size);
    SCOPED_FREE char *path = debug_cache_path(cache, &symbols->id, "elf");
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0755);
    }
    SCOPED_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int failure = fd < 0 ? errno : write_all(fd, image.data, image.size);
    /* A home that is not meant for writing is no news to its owner. */
    if (!failure || failure == EACCES || failure == EROFS || failure == ENOENT)
        return NULL;
    struct error *error =
        error_system(failure, "cannot write %s, so perf will not name Python frames", path);
    if (fd >= 0)
        remove_library(path);
    return error;
}

void perf_symbols_remove(const struct build_id *id)
{
    SCOPED(user_loan_end) struct user_loan loan = {0};
    SCOPED_FREE char *cache = id->size ? enter_cache(&loan) : NULL;
    SCOPED_FREE char *path = cache ? debug_cache_path(cache, id, "elf") : NULL;
    struct stat status;
    if (path && is_our_library(path, &status))
        remove_library(path);
}
