#include "push/queue_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/fs/folder_walk.h"
#include "base/text.h"
#include "sys/folder.h"

/* So many pushes to one destination can run side by side, each with a folder of its own. */
enum { MOST_SLOTS = 256 };

void queue_folder_deinit(struct queue_folder *folder)
{
    free(folder->path);
    scoped_close(&folder->fd);
    scoped_close(&folder->lock_fd);
    *folder = (struct queue_folder){.fd = -1, .lock_fd = -1};
}

/* What is in the folder is sent with our credentials, so nobody else may put things there. */
static struct error *open_at(struct queue_folder *folder, char *path)
{
    queue_folder_deinit(folder);
    folder->path = path;
    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/';)
        path[--end] = '\0';
    SCOPED_FD int parent = -1;
    TRY(folder_walk_to_parent(path, MISSING_FOLDERS_ARE_MADE, &parent));
    const char *name = text_base_name(path);
    mkdirat(parent, name, 0700);
    struct stat status;
    folder->fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder->fd < 0 || fstat(folder->fd, &status))
        return error_system(errno, "cannot open the queue %s", path);
    if (status.st_uid != geteuid() || status.st_mode & S_IWOTH ||
        (status.st_mode & S_IWGRP && status.st_gid != getegid()))
        return error_new("the queue %s is open to other users", path);
    folder->lock_fd =
        openat(folder->fd, "lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (folder->lock_fd < 0)
        return error_system(errno, "cannot write to the queue %s", path);
    /* Unlike flock's, this lock does not pass to the processes that we fork. */
    if (fcntl(folder->lock_fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
        return NULL;
    struct error *error = error_new("another corecut push is using the queue %s", path);
    error->system_error = EBUSY;
    return error;
}

static bool is_own_folder(const char *path)
{
    struct stat status;
    return path && *path == '/' && stat(path, &status) == 0 && status.st_uid == geteuid();
}

/* Under sudo the variables may still be the user's, whose folders root should stay out of. */
static char *default_prefix(void)
{
    const char *service_state = secure_getenv("STATE_DIRECTORY");
    const char *user_state = secure_getenv("XDG_STATE_HOME");
    const char *home = secure_getenv("HOME");
    if (is_own_folder(service_state))
        return xasprintf("%s/queue", service_state);
    if (is_own_folder(user_state))
        return xasprintf("%s/corecut/queue", user_state);
    if (!is_own_folder(home)) {
        const struct passwd *account = getpwuid(geteuid());
        home = account ? account->pw_dir : NULL;
    }
    if (is_own_folder(home) && access(home, W_OK) == 0)
        return xasprintf("%s/.local/state/corecut/queue", home);
    return xasprintf("/var/tmp/corecut-%u-queue", geteuid());
}

/* After pushes that ran side by side, the next may be alone, and must send what they all left. */
static void adopt_later_slots(const struct queue_folder *folder, const char *stem, unsigned slot)
{
    while (++slot <= MOST_SLOTS) {
        SCOPED_FREE char *path = xasprintf("%s-%u", stem, slot);
        if (access(path, F_OK))
            return;
        SCOPED(queue_folder_deinit) struct queue_folder other = {.fd = -1, .lock_fd = -1};
        SCOPED(name_list_deinit) name_list names = {0};
        if (succeeds(open_at(&other, xstrdup(path))))
            folder_list(other.fd, ".", "*.parcel", &names);
        vec_for_each (name, &names)
            renameat2(other.fd, *name, folder->fd, *name, RENAME_NOREPLACE);
    }
}

static struct error *open_default(struct queue_folder *folder, const char *destination)
{
    SCOPED_FREE char *prefix = default_prefix();
    unsigned long name = crc32(0, (const Bytef *)destination, strlen(destination));
    SCOPED_FREE char *stem = xasprintf("%s-%08lx", prefix, name);
    for (unsigned slot = 1;; slot++) {
        struct error *error = open_at(folder, xasprintf("%s-%u", stem, slot));
        folder->slot = slot;
        if (!error)
            adopt_later_slots(folder, stem, slot);
        if (!error || error->system_error != EBUSY || slot == MOST_SLOTS)
            return error;
        error_destroy(error);
    }
}

struct error *queue_folder_open(struct queue_folder *folder, const struct queue_options *options)
{
    *folder = (struct queue_folder){.fd = -1, .lock_fd = -1};
    return error_remedy(options->folder ? open_at(folder, xstrdup(options->folder))
                                        : open_default(folder, options->destination),
                        "name a folder of its own with --queue");
}
