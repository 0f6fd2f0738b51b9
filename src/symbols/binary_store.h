/* Keeps one binary for each distinct thing that is mapped, and knows where to look for files. */
#pragma once

#include "base/embedded.h"
#include "base/observer.h"
#include "symbols/binary.h"

/* Strings are borrowed. Zeroes suit reading a recording on this machine. */
struct binary_store_options {
    /* The processes are running: files are opened at once, as each process sees them. */
    bool is_live;
    bool opens_no_user_code, asks_no_servers;
    bool uses_recorded_rights; /* see struct input_options */
    const char *symfs, *kallsyms, *vmlinux;
    /* The recording's `uname -r`, which decides on kallsyms when the kernel has no build id. */
    const char *kernel_release;
    /* Unix time in ns, or 0. A file changed later is used only if a build id vouches for it. */
    uint64_t recorded_before;
    const struct observer *observer; /* hears of files that are passed over */
};

/* An MMAP or MMAP2 record, or a line of /proc/PID/maps. Zero what is unknown. */
struct mapping_description {
    int32_t pid;
    uint64_t start, end, file_offset;
    /* For the kernel, "[kernel.kallsyms]_text", with that symbol's address as `file_offset`. */
    const char *path;
    struct build_id build_id;
    uint64_t device, inode;
    bool executable, in_kernel;
};

struct binary_store;

struct binary_store *binary_store_create(const struct binary_store_options *options);
/* Accepts NULL. */
void binary_store_destroy(struct binary_store *store);
/* For a recording that tells these only after the store was made. Copies the text. */
void binary_store_set_kernel_release(struct binary_store *store, const char *release);
/*
 * Says that all processes of a live store stem from this one. Those that end unseen then count as
 * its user, and not as nobody. Root's rights are never passed on so: a child may have given them
 * up.
 */
void binary_store_set_ancestor(struct binary_store *store, int32_t pid);
/* Gives the content of an agent that the processes have from a memory file, which needs root to
 * open. */
void binary_store_set_agent(struct binary_store *store, const struct embedded_file *agent);
/*
 * For two stores that read one recording on two threads. The one that leads starts unpacking the
 * DWARF of each binary that it unwinds through, and the other takes it. `ahead` must outlive both.
 */
void binary_store_share_dwarf(struct binary_store *store, struct dwarf_ahead *ahead, bool leads);
/* From a recording's table of build ids: for the mappings of `path` that bring none. */
void binary_store_expect(struct binary_store *store, const char *path, const struct build_id *id);
/* Gives back the pages of the files read so far, most of which are not needed again. */
void binary_store_release_pages(const struct binary_store *store);
/* Never NULL. */
struct binary *binary_store_get(struct binary_store *store,
                                const struct mapping_description *mapping);

/* Whether a mapping's path stands for anonymous memory. */
bool is_without_file(const char *path);

/* The running kernel's build id, or that of its module "ext4" or "[ext4]". May be unknown. */
struct build_id running_kernel_build_id(const char *module_or_null);
/* A symbol's address in the running kernel, such as that of _text. 0 if it is hidden. */
uint64_t running_kernel_symbol(const char *name);
