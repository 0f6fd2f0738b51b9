#include "sys/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "sys/proc.h"

/* The perf_event controller is in version 2's hierarchy unless one of version 1 has taken it. */
static char *find_hierarchy(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return NULL;
    char *found = NULL;
    for (const struct mntent *mount; (mount = getmntent(mounts));)
        if ((text_equals(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event")) ||
            (text_equals(mount->mnt_type, "cgroup2") && !found)) {
            free(found);
            found = xstrdup(mount->mnt_dir);
        }
    endmntent(mounts);
    return found;
}

static struct error *explain_failure(const char *path)
{
    return error_system(
        errno, "cannot open the control group %s; /proc/PID/cgroup names a process's group", path);
}

bool cgroup_lies_within(const char *group, const char *outer)
{
    size_t length = text_equals(outer, "/") ? 0 : strlen(outer);
    return text_starts_with(group, outer) && (!group[length] || group[length] == '/');
}

void cgroups_add_outermost(name_list *groups, const char *group)
{
    vec_for_each (known, groups)
        if (cgroup_lies_within(group, *known))
            return;
    size_t kept = 0;
    vec_for_each (known, groups)
        if (cgroup_lies_within(*known, group))
            free(*known);
        else
            groups->items[kept++] = *known;
    groups->count = kept;
    vec_push(groups, xstrdup(group));
}

struct error *cgroups_choose(const char *list, name_list *folders)
{
    SCOPED_FREE char *root = find_hierarchy();
    if (!root)
        return error_new("no control groups are mounted; mount them with "
                         "mount -t cgroup2 none /sys/fs/cgroup");
    SCOPED_FREE char *names = xstrdup(list);
    for (char *rest = names, *name; (name = strsep(&rest, ","));) {
        SCOPED_FREE char *path = cgroup_lies_within(name, root)
                                     ? xstrdup(name)
                                     : xasprintf("%s/%s", root, name + (*name == '/'));
        SCOPED_FREE char *folder = realpath(path, NULL);
        if (!folder)
            return explain_failure(path);
        cgroups_add_outermost(folders, folder);
    }
    return NULL;
}

struct error *cgroup_open(const char *folder, int *fd)
{
    *fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *fd < 0 ? explain_failure(folder) : NULL;
}

/* The file is called cgroup.threads in version 2, and tasks in version 1. */
static void read_threads(const char *folder, u32_vec *tids)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    SCOPED_FD int at = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder_read(at, "cgroup.threads", &text) && folder_read(at, "tasks", &text))
        return;
    char *end;
    for (const char *next = buffer_string(&text);; next = end) {
        uint32_t tid = strtoul(next, &end, 10);
        if (end == next)
            return;
        vec_push(tids, tid);
    }
}

/* Each line is NUMBER:CONTROLLERS:NAME, and that of version 2 has no controllers. */
char *cgroup_name_of(pid_t tid)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    error_destroy(proc_read(tid, "cgroup", &text));
    const char *found = NULL;
    for (char *rest = (char *)buffer_string(&text), *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (strstr(controllers, "perf_event") || (!*controllers && !found)))
            found = line;
    }
    return found ? xstrdup(found) : NULL;
}

char *cgroup_find_folder(const char *name, pid_t tid)
{
    SCOPED_FREE char *root = find_hierarchy();
    if (!root)
        return NULL;
    SCOPED_FREE char *folder = xasprintf("%s%s", root, text_equals(name, "/") ? "" : name);
    SCOPED(vec_deinit) u32_vec tids = {0};
    read_threads(folder, &tids);
    return u32_vec_contains(&tids, tid) ? xstrdup(folder) : NULL;
}

/* Only the root has the first file in version 1, and only it lacks the last in version 2. */
bool cgroup_is_root(const char *folder)
{
    SCOPED_FD int at = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return !faccessat(at, "release_agent", F_OK, 0) ||
           (!faccessat(at, "cgroup.controllers", F_OK, 0) && faccessat(at, "cgroup.type", F_OK, 0));
}

void cgroup_list_threads(const char *folder, u32_vec *tids)
{
    SCOPED(name_list_deinit) name_list waiting = {0};
    vec_push(&waiting, xstrdup(folder));
    while (waiting.count) {
        SCOPED_FREE char *path = waiting.items[--waiting.count];
        SCOPED(name_list_deinit) name_list names = {0};
        if (folder_list(AT_FDCWD, path, "*", &names))
            continue; /* a file, or a group that has gone */
        read_threads(path, tids);
        vec_for_each (name, &names)
            vec_push(&waiting, xasprintf("%s/%s", path, *name));
    }
}

bool container_id_in(const char *cgroups, char id[CONTAINER_ID_SIZE])
{
    *id = '\0';
    for (size_t length; *cgroups; cgroups += MAX(length, 1)) {
        length = strspn(cgroups, "0123456789abcdef");
        if (length == CONTAINER_ID_SIZE - 1) /* the last one is the innermost */
            snprintf(id, CONTAINER_ID_SIZE, "%.*s", (int)length, cgroups);
    }
    return *id;
}
