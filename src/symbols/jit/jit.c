#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs/file.h"
#include "base/text.h"
#include "object/elf_symbols.h"
#include "symbols/binary_content.h"
#include "symbols/jit/unflushed.h"
#include "sys/proc.h"

/* How often a stack through unknown code has GDB's interface read again. */
#define SEARCH_INTERVAL (2 * NS_PER_MS)

static void close_descriptor(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static void close_files(struct jit_sources *jit)
{
    close_descriptor(&jit->tmp_fd);
    close_descriptor(&jit->dump_fd);
    jitdump_deinit(&jit->dump);
    jit->dump = (struct jitdump){0};
    jit->objects.lists.count = 0;
    jit->inner_pid = 0;
    jit->surveyed = jit->dump_inode = 0;
}

void jit_sources_destroy(struct jit_sources *jit)
{
    if (!jit)
        return;
    close_files(jit);
    jit_table_deinit(&jit->table);
    jit_table_deinit(&jit->from_map);
    gdb_jit_deinit(&jit->objects);
    free(jit);
}

static struct jit_sources *sources_of(struct binary *binary)
{
    struct binary_content *content = binary->content;
    if (!content->jit) {
        content->jit = xmalloc(sizeof *content->jit);
        *content->jit = (struct jit_sources){.tmp_fd = -1, .dump_fd = -1};
    }
    return content->jit;
}

void jit_release(struct binary *binary)
{
    close_files(sources_of(binary));
}

struct binary *jit_binary_of(struct binary_store *store, int32_t pid)
{
    return binary_store_get(store, &(struct mapping_description){.pid = pid, .executable = true});
}

int32_t jit_pid(const struct binary *binary)
{
    return binary->content->pid;
}

struct jit_table *jit_table_of(struct binary *binary)
{
    return &sources_of(binary)->table;
}

enum jit_runtime jit_runtime_of(const struct binary *binary)
{
    return binary->content->jit ? binary->content->jit->runtime : JIT_UNKNOWN;
}

void jit_set_runtime(struct binary *binary, enum jit_runtime runtime)
{
    sources_of(binary)->runtime = runtime;
}

/* A link is not followed, since anyone may plant one in /tmp. */
static int open_unless_link(const struct binary *binary, const char *path)
{
    SCOPED_USER_LOAN(&binary->content->user, LOAN_FILES);
    struct stat named, opened;
    int fd = lstat(path, &named) == 0 && S_ISREG(named.st_mode) ? open_regular_file(path) : -1;
    if (fd >= 0 && (fstat(fd, &opened) != 0 || !is_same_file(&opened, &named)))
        close_descriptor(&fd);
    return fd;
}

static int open_recorded(const struct binary *binary, const char *path)
{
    SCOPED_FREE char *under = xasprintf("%s/%s", binary->content->store->options.symfs ?: "", path);
    int fd = open_unless_link(binary, under);
    return fd < 0 ? open_unless_link(binary, path) : fd;
}

static void put_code(void *table, const struct jit_code *code)
{
    jit_table_put(table, code);
}

struct recorded_dump {
    struct jitdump dump;
    struct jit_table *table;
    bool is_monotonic, lost_names;
};

static void take_recorded_code(void *context, const struct jit_code *code)
{
    struct recorded_dump *reading = context;
    if (reading->is_monotonic && !reading->dump.counts_cycles)
        jit_table_queue(reading->table, code);
    else
        reading->lost_names |= !jit_table_put_undated(reading->table, code);
}

void jit_read_dump(struct binary *binary, const struct mapping_description *dump,
                   bool samples_are_monotonic)
{
    struct jit_sources *jit = sources_of(binary);
    const struct binary_store_options *options = &binary->content->store->options;
    SCOPED_FD int fd = options->opens_no_user_code ? -1 : open_recorded(binary, dump->path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_ino == jit->dump_inode)
        return;
    jit->dump_inode = status.st_ino;
    struct recorded_dump reading = {.dump = {.sink = take_recorded_code, .context = &reading},
                                    .table = &jit->table,
                                    .is_monotonic = samples_are_monotonic};
    jitdump_read(&reading.dump, fd, NEVER);
    if (reading.dump.is_damaged || reading.dump.is_cut)
        observer_note(options->observer,
                      "%s is %s at offset %" PRIu64 ", so the JIT code after that has no names",
                      dump->path, reading.dump.is_damaged ? "damaged" : "cut short",
                      reading.dump.bytes_read);
    if (reading.lost_names)
        observer_note(options->observer,
                      "%s is on another clock than the samples, so memory that the JIT reused has "
                      "no names; record with corecut, or with perf record -k mono",
                      dump->path);
    jitdump_deinit(&reading.dump);
}

static void find_user(struct binary_content *content)
{
    struct user now;
    bool is_there = process_user_find(content->pid, &now);
    if (is_there || !content->jit->inner_pid) {
        user_deinit(&content->user);
        content->user = now;
    }
}

void jit_meet_process(struct binary *binary)
{
    struct jit_sources *jit = sources_of(binary);
    if (jit->inner_pid)
        return;
    find_user(binary->content);
    struct proc_status status;
    bool is_there = succeeds(proc_read_status(jit_pid(binary), &status));
    jit->inner_pid = is_there ? status.inner_pid : jit_pid(binary);
}

static void put_observed(void *context, const struct jit_code *code)
{
    struct jit_sources *jit = context;
    jit_table_put_between(&jit->table, code, jit->earliest, jit->latest);
}

static void put_dumped(void *context, const struct jit_code *code)
{
    struct jit_sources *jit = context;
    if (jit->dump.counts_cycles)
        put_observed(jit, code);
    else
        jit_table_put(&jit->table, code);
}

/* 0 if the file does not define it. */
static uint64_t symbol_in(const struct binary *binary, const char *name)
{
    struct symbol symbol;
    const struct elf_file *file = binary->content->file;
    bool is_found = file && file->is_64_bit && elf_find_symbol(file, name, &symbol);
    if (file)
        elf_file_release_pages(file);
    return is_found ? symbol.start : 0;
}

static uint64_t address_in_process(const struct mapping *mapping, uint64_t own_address)
{
    uint64_t bias;
    return own_address && elf_file_code_bias(mapping->binary->content->file, mapping->start,
                                             mapping->end, mapping->file_offset, &bias)
               ? own_address + bias
               : 0;
}

static void note_descriptor(struct gdb_jit *objects, const struct mapping *mapping)
{
    struct binary_content *content = mapping->binary->content;
    if (!content->sought_jit_descriptor)
        content->jit_descriptor = symbol_in(mapping->binary, GDB_JIT_DESCRIPTOR);
    content->sought_jit_descriptor = true;
    uint64_t address = address_in_process(mapping, content->jit_descriptor);
    vec_for_each (list, &objects->lists)
        if (list->address == address)
            return;
    if (address)
        vec_push(&objects->lists, (struct gdb_jit_list){.address = address});
}

/* overlayfs may number its layers in the upper bits of an inode. */
static int open_if_mapped(const struct binary *binary, const char *path, uint64_t inode)
{
    struct stat status;
    int fd = open_unless_link(binary, path);
    if (fd >= 0 && (fstat(fd, &status) != 0 || (uint32_t)status.st_ino != (uint32_t)inode))
        close_descriptor(&fd);
    return fd;
}

static void open_live_dump(struct binary *binary, const struct address_space *space,
                           const struct binary *dump)
{
    struct jit_sources *jit = binary->content->jit;
    find_user(binary->content);
    close_descriptor(&jit->dump_fd);
    jitdump_deinit(&jit->dump);
    jit->dump = (struct jitdump){.sink = put_dumped, .context = jit};
    jit->dump_inode = dump->content->inode;
    jit->dump_stream = 0;
    SCOPED_FREE char *inside = xasprintf("/proc/%d/root%s", jit_pid(binary), dump->path);
    jit->dump_fd = open_if_mapped(binary, inside, jit->dump_inode);
    if (jit->dump_fd < 0)
        jit->dump_fd = open_if_mapped(binary, dump->path, jit->dump_inode);
    struct target_memory memory = memory_of_process(jit_pid(binary));
    vec_for_each (mapping, &space->mappings) {
        const char *name = mapping->binary->name;
        if (jit->dump_stream ||
            !(text_starts_with(name, "libc.so") || text_starts_with(name, "libc-")))
            continue;
        uint64_t list = address_in_process(mapping, symbol_in(mapping->binary, "_IO_list_all"));
        jit->dump_stream = unflushed_find_stream(&memory, list, jit->dump_fd);
    }
}

void jit_survey(struct binary *binary, const struct address_space *space)
{
    struct jit_sources *jit = sources_of(binary);
    /* Versions only rise. Forked children come here too, each with a version of its own. */
    if (jit->surveyed >= space->version || !jit->inner_pid)
        return;
    jit->surveyed = space->version;
    const struct binary *dump = NULL;
    vec_for_each (mapping, &space->mappings) {
        if (mapping->binary->kind != BINARY_FILE || !mapping->executable)
            continue;
        jit->runtime = jit_runtime_in(mapping->binary->name) ?: jit->runtime;
        dump = dump ?: names_jitdump(mapping->binary->path) ? mapping->binary : NULL;
        note_descriptor(&jit->objects, mapping);
    }
    if (dump && dump->content->inode != jit->dump_inode)
        open_live_dump(binary, space, dump);
}

static void update_objects(struct binary *binary, uint64_t now)
{
    struct jit_sources *jit = binary->content->jit;
    struct target_memory memory = memory_of_process(jit_pid(binary));
    size_t retired = jit->objects.retired.count;
    gdb_jit_update(&jit->objects, &memory, jit->objects_updated_at, put_code, &jit->table);
    jit->objects_updated_at = now;
    binary->content->store->openings += jit->objects.retired.count - retired;
}

void jit_find_code(struct binary *binary, const struct address_space *space, uint64_t address,
                   struct loaded_code *code)
{
    struct jit_sources *jit = sources_of(binary);
    jit_survey(binary, space);
    uint64_t now = jit->objects.lists.count ? monotonic_ns() : 0;
    if (now > jit->objects_updated_at + SEARCH_INTERVAL)
        update_objects(binary, now);
    gdb_jit_find_code(&jit->objects, address, code);
}

static void update_dump(struct binary *binary, uint64_t until)
{
    struct jit_sources *jit = binary->content->jit;
    if (jit->dump.is_damaged)
        return;
    jitdump_read(&jit->dump, jit->dump_fd, until);
    if (jit->dump.is_damaged)
        observer_note(binary->content->store->options.observer,
                      "the jitdump of process %d is damaged at offset %" PRIu64
                      ", so the JIT code after that has no names",
                      jit_pid(binary), jit->dump.bytes_read);
    struct target_memory memory = memory_of_process(jit_pid(binary));
    SCOPED(buffer_deinit) struct buffer bytes = {0};
    uint64_t offset;
    if (jit->dump_stream &&
        unflushed_read(&memory, jit->dump_stream, jit->dump_fd, &offset, &bytes))
        jitdump_read_unwritten(&jit->dump, offset, bytes.data, bytes.size, until);
}

/* False if there is no such map. */
static bool update_map_at(struct binary *binary, const char *path)
{
    struct jit_sources *jit = binary->content->jit;
    struct stat status;
    if (lstat(path, &status) != 0)
        return false;
    uint64_t modified = status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
    if (jit->map_state == hash_pair(modified, status.st_size))
        return true;
    jit->map_state = hash_pair(modified, status.st_size);
    /* The last line was written then, and no other more than one update earlier. */
    uint64_t now = monotonic_ns();
    uint64_t age = clock_ns(CLOCK_REALTIME) - modified;
    jit->latest = now - MIN(age, now - jit->earliest);
    find_user(binary->content);
    SCOPED_FD int fd = open_unless_link(binary, path);
    if (fd >= 0)
        perf_map_read(&jit->map, fd, true, put_observed, jit);
    return true;
}

static void update_map(struct binary *binary)
{
    struct jit_sources *jit = binary->content->jit;
    if (jit->tmp_fd < 0) {
        SCOPED_FREE char *folder = xasprintf("/proc/%d/root/tmp", jit_pid(binary));
        SCOPED_USER_LOAN(&binary->content->user, LOAN_FILES);
        jit->tmp_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    }
    SCOPED_FREE char *inside =
        xasprintf("/proc/self/fd/%d/perf-%d.map", jit->tmp_fd, jit->inner_pid);
    if (!update_map_at(binary, inside) && jit->inner_pid == jit_pid(binary))
        update_map_at(binary, binary->path);
}

void jit_update(struct binary *binary, uint64_t until)
{
    struct jit_sources *jit = sources_of(binary);
    if (!jit->inner_pid)
        return;
    jit->earliest = jit->updated_at;
    jit->latest = jit->updated_at = monotonic_ns();
    update_objects(binary, jit->updated_at);
    if (jit->dump_fd >= 0)
        update_dump(binary, until);
    /* A map tells the same without times. .NET 10 gives up on its jitdump, and writes only that. */
    if (jit->dump_fd < 0 || jit->dump.is_damaged || jit->dump.is_cut)
        update_map(binary);
}

struct jit_function *jit_function_at(struct binary *binary, uint64_t address)
{
    struct binary_content *content = binary->content;
    struct jit_sources *jit = sources_of(binary);
    struct jit_function *found = jit_table_find(&jit->table, address);
    if (found)
        return found;
    if (content->store->options.is_live) {
        /* A listener chooses its own moments. */
        if (!jit->table.listener.added)
            jit_update(binary, NEVER);
        gdb_jit_find_function(&jit->objects, address, put_code, &jit->table);
        return jit_table_find(&jit->table, address);
    }
    if (!content->has_read_symbols) {
        SCOPED_FD int fd = open_recorded(binary, binary->path);
        if (fd >= 0)
            perf_map_read(&jit->map, fd, false, put_code, &jit->from_map);
        content->has_read_symbols = true;
    }
    return jit_table_find(&jit->from_map, address);
}
