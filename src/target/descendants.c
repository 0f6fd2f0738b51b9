#include "target/descendants.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/containers/map.h"
#include "sys/proc.h"

static bool is_closed(pid_t pid)
{
    SCOPED_FREE char *link = xasprintf("/proc/%d/exe", pid);
    char first;
    return proc_is_alive(pid) && readlink(link, &first, 1) < 0 && errno == EACCES;
}

void descendants_add(u32_vec *pids, u32_vec *closed)
{
    SCOPED(map_deinit) struct map seen = {0};
    SCOPED(vec_deinit) u32_vec parents = {0};
    map_insert(&seen, getpid())->value++;
    vec_for_each (pid, pids)
        if (!map_insert(&seen, *pid)->value++)
            vec_push(&parents, *pid);
    for (size_t next = 0; next < parents.count; next++) {
        SCOPED(vec_deinit) u32_vec children = {0};
        proc_list_children_of_all_threads((pid_t)parents.items[next], &children);
        vec_for_each (child, &children) {
            if (map_insert(&seen, *child)->value++)
                continue;
            vec_push(&parents, *child);
            u32_vec *list = is_closed((pid_t)*child) ? closed : pids;
            if (list)
                vec_push(list, *child);
        }
    }
}

void descendants_note_closed(const u32_vec *closed, const struct observer *observer)
{
    if (closed->count == 1)
        observer_note(observer, "leaving out the child %u, which you may not read; use sudo",
                      closed->items[0]);
    else if (closed->count)
        observer_note(observer,
                      "leaving out %zu children that you may not read, such as %u; use sudo",
                      closed->count, closed->items[0]);
}
