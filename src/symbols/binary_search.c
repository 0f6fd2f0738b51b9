/* Finds the very file that was mapped. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fs/file.h"
#include "base/text.h"
#include "model/names/installed_path.h"
#include "object/debuginfod.h"
#include "object/elf_file.h"
#include "symbols/binary_content.h"
#include "sys/privileges.h"
#include "sys/proc.h"
#include "target/memory.h"

char *path_under(const char *root, const char *path)
{
    size_t length = strlen(path) - (text_ends_with(path, " (deleted)") ? strlen(" (deleted)") : 0);
    return xasprintf("%s%s%.*s", root, *root && *path != '/' ? "/" : "", (int)length, path);
}

/* overlayfs may number the layers in the upper bits. */
static bool same_inode(uint64_t left, uint64_t right)
{
    return (uint32_t)left == (uint32_t)right;
}

/* Why `file` may not be what was mapped, or NULL. */
static const char *doubt_about(const struct binary *binary, const struct elf_file *file)
{
    const struct binary_content *content = binary->content;
    const struct binary_store_options *options = &content->store->options;
    if (binary->build_id.size)
        return build_id_equals(&binary->build_id, &file->build_id) ? NULL : "is another build";
    if (options->symfs)
        return NULL;
    if (content->inode ? !same_inode(content->inode, file->inode)
                       : binary_store_expected(content->store, binary->path).is_ambiguous)
        return "is not the file that was mapped";
    if (options->recorded_before && file->modified_ns > options->recorded_before)
        return "has changed since the recording";
    if (binary->kind == BINARY_KERNEL_MODULE && !is_running_kernel(content->store))
        return "may belong to another kernel";
    return NULL;
}

static struct elf_file *search_by_id(const struct binary *binary)
{
    const struct debug_search *search = &binary->content->store->search;
    /* Before version 4.8, perf kept the file itself where the folder is now. */
    const char *entries[] = {binary->kind == BINARY_VDSO ? "vdso" : "elf", ""};
    struct elf_file *file = NULL;
    for (size_t i = 0; binary->build_id.size && search->cache && !file && i < COUNT_OF(entries);
         i++) {
        SCOPED_FREE char *path = debug_cache_path(search->cache, &binary->build_id, entries[i]);
        file = elf_file_open_matching(path, &binary->build_id);
    }
    if (!file && search->use_servers)
        file = debuginfod_fetch(DEBUGINFOD_EXECUTABLE, &binary->build_id, binary->path);
    return file;
}

/* This process has no copy of a 32-bit one's. */
static struct elf_file *read_vdso_of_process(const struct binary *binary)
{
    enum { LARGEST_VDSO = 1 << 20 };
    const struct binary_content *content = binary->content;
    struct target_memory memory = memory_of_process(content->pid);
    size_t size = MIN(content->size, LARGEST_VDSO);
    SCOPED_FREE void *image = xmalloc(size + 1);
    struct elf_file *file = NULL;
    if (memory_read(&memory, image, size, content->start))
        error_destroy(elf_file_open_memory(image, size, binary->path, &file));
    return file;
}

static struct elf_file *search_vdso(const struct binary *binary)
{
    const struct binary_content *content = binary->content;
    bool is_32_bit = content->inode;
    if (is_32_bit && content->store->options.is_live)
        return read_vdso_of_process(binary);
    struct elf_file *own = is_32_bit ? NULL : elf_file_open_vdso();
    if (own && (binary->build_id.size ? build_id_equals(&binary->build_id, &own->build_id)
                                      : is_running_kernel(content->store)))
        return own;
    elf_file_destroy(own);
    return is_32_bit ? NULL : search_by_id(binary);
}

/* A missing file is common, and the report says so. One past a limit would be a riddle. */
static struct elf_file *open_any(const char *path, const struct observer *observer)
{
    struct elf_file *file = NULL;
    bool is_packed = text_ends_with(path, ".ko.xz") || text_ends_with(path, ".ko.zst");
    struct error *error = is_packed ? packed_elf_open(path, &file) : elf_file_open(path, &file);
    if (error && error->system_error == EFBIG)
        observer_note(observer, "%s, so its symbols are not used", error->message);
    error_destroy(error);
    return file;
}

struct elf_file *search_recorded_file(struct binary *binary)
{
    if (binary->kind == BINARY_VDSO)
        return search_vdso(binary);
    const struct binary_store_options *options = &binary->content->store->options;
    SCOPED_USER_LOAN(&binary->content->user, LOAN_FILES);
    SCOPED_FREE char *path = path_under(options->symfs ?: "", binary->path);
    struct elf_file *file = open_any(path, options->observer);
    const char *doubt = file ? doubt_about(binary, file) : NULL;
    if (file && !doubt)
        return file;
    elf_file_destroy(file);
    file = search_by_id(binary);
    binary->content->has_changed = doubt && !file;
    if (binary->content->has_changed && !binary->content->embedded.functions.count)
        observer_note(options->observer,
                      "%s %s, so its symbols are not used; --symfs DIR finds the right one under "
                      "DIR",
                      path, doubt);
    return file;
}

static bool links_to(const char *link, const char *path)
{
    char target[PATH_MAX] = "";
    if (readlink(link, target, sizeof target - 1) < 0)
        return false;
    SCOPED_FREE char *linked = path_under("", target);
    return text_equals(linked, path);
}

/* The kernel's own link to a mapping needs no proof, which overlayfs's inodes may not give. */
static struct elf_file *if_mapped(const struct binary *binary, struct elf_file *file,
                                  bool is_proven)
{
    if (!file || (is_proven && !binary->build_id.size) || !doubt_about(binary, file))
        return file;
    elf_file_destroy(file);
    return NULL;
}

/* The process controls where its paths lead, so they are followed with its rights. */
static struct elf_file *open_as_process(const struct binary *binary, const char *path)
{
    SCOPED_USER_LOAN(&binary->content->user, LOAN_FILES);
    return if_mapped(binary, elf_file_open_matching(path, &binary->build_id), false);
}

static bool may_only_execute(const struct user *user, const struct stat *file)
{
    mode_t mode = file->st_mode;
    return user->uid != 0 && user->uid != file->st_uid &&
           ((mode & (S_IROTH | S_IXOTH)) == S_IXOTH || (mode & (S_IRGRP | S_IXGRP)) == S_IXGRP);
}

/* With our own rights, for a process that has ended or given up those with which it mapped it. */
static struct elf_file *read_as_recorder(const struct binary *binary, int fd, const char *way,
                                         bool is_proven)
{
    struct stat status;
    struct elf_file *file = NULL;
    bool is_privileged = geteuid() == 0 || file_overrides_held();
    if (fd < 0 || fstat(fd, &status) != 0 ||
        (is_privileged && may_only_execute(&binary->content->user, &status)))
        return NULL;
    error_destroy(elf_file_open_fd(fd, way, &file));
    return if_mapped(binary, file, is_proven);
}

/* Through one of the kernel's links. Unless `path` is NULL, the file must be called that. */
static struct elf_file *open_by_link(const struct binary *binary, const char *link,
                                     const char *path, bool is_proven)
{
    SCOPED_FD int fd = open_regular_file(link);
    SCOPED_FREE char *opened = xasprintf("/proc/self/fd/%d", fd);
    return path && !links_to(opened, path) ? NULL : read_as_recorder(binary, fd, link, is_proven);
}

/*
 * In a mount namespace of its own, a process can give a file any path, inode number and build id.
 * Only the device with the inode shows that this is the file that it had open.
 */
static struct elf_file *open_by_identity(const struct binary *binary,
                                         const struct mapping_description *mapping,
                                         const char *path)
{
    SCOPED_FD int fd = open_regular_file(path);
    struct stat status;
    bool is_same = fstat(fd, &status) == 0 && status.st_dev == mapping->device &&
                   status.st_ino == mapping->inode;
    return is_same ? read_as_recorder(binary, fd, path, true) : NULL;
}

static char *link_to_mapping(const struct mapping_description *mapping)
{
    return xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mapping->pid, mapping->start,
                     mapping->end);
}

/* It was deleted or replaced, or the process has another view of the file system. */
static void search_through_process(struct binary *binary, const struct mapping_description *mapping,
                                   const char *path)
{
    struct binary_content *content = binary->content;
    SCOPED_FREE char *root = xasprintf("/proc/%d/root", mapping->pid);
    SCOPED_FREE char *inside = path_under(root, path);
    SCOPED_FREE char *program = xasprintf("/proc/%d/exe", mapping->pid);
    SCOPED_FREE char *link = link_to_mapping(mapping);
    content->file = open_as_process(binary, inside)
                        ?: open_by_link(binary, link, NULL, links_to(link, path))
                           ?: open_by_link(binary, program, path, false);
    if (content->file && !content->debug_file) {
        SCOPED_USER_LOAN(&content->user, LOAN_FILES);
        content->debug_file =
            debug_file_find(&(struct debug_search){.root = root}, content->file, path);
        content->sought_debug_file = content->debug_file;
    }
}

static bool still_maps(const struct mapping_description *mapping, const char *path)
{
    SCOPED_FREE char *link = link_to_mapping(mapping);
    if (links_to(link, path))
        return true;
    /* The mapping may have been split since. */
    SCOPED(proc_maps_deinit) struct proc_maps maps = {0};
    error_destroy(proc_read_maps(mapping->pid, &maps));
    vec_for_each (line, &maps.mappings)
        if (line->start < mapping->end && mapping->start < line->end &&
            text_equals(line->path, path))
            return true;
    return false;
}

/* A process that is root now may have got there by an exec, or have the pid of one that ended. */
static void find_user(struct binary_content *content, const struct mapping_description *mapping,
                      const char *path)
{
    user_deinit(&content->user);
    if (process_user_find(mapping->pid, &content->user) &&
        (content->user.uid != 0 || still_maps(mapping, path)))
        return;
    user_deinit(&content->user);
    content->user = user_copy_rights(&content->store->stand_in);
}

/* The process may have another agent too, or one from another version, so the code must match. */
static struct elf_file *open_own_agent(const struct binary *binary,
                                       const struct mapping_description *mapping)
{
    const struct embedded_file *agent = binary->content->store->agent;
    if (!agent || !names_agent(binary->path) || mapping->file_offset >= agent->size)
        return NULL;
    struct target_memory memory = memory_of_process(mapping->pid);
    size_t size = MIN(mapping->end - mapping->start, agent->size - mapping->file_offset);
    SCOPED_FREE void *code = xmalloc(size + 1);
    struct elf_file *file = NULL;
    if (memory_read(&memory, code, size, mapping->start) &&
        memcmp(code, agent->data + mapping->file_offset, size) == 0)
        error_destroy(elf_file_open_memory(agent->data, agent->size, binary->path, &file));
    return file;
}

void search_live_file(struct binary *binary, const struct mapping_description *mapping)
{
    struct binary_content *content = binary->content;
    SCOPED_FREE char *path = path_under("", binary->path);
    find_user(content, mapping, path);
    content->file = open_as_process(binary, path);
    content->sought_file = true;
    if (!content->file)
        search_through_process(binary, mapping, path);
    if (!content->file)
        content->file = open_by_identity(binary, mapping, path) ?: open_own_agent(binary, mapping);
}
