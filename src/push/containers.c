#include "push/containers.h"

#include "base/alloc.h"
#include "sys/cgroup.h"
#include "sys/proc.h"

/* Reused pids can make a circle of parents. */
enum { MOST_ANCESTORS = 64 };

void containers_deinit(struct containers *containers)
{
    string_table_deinit(&containers->ids);
    map_deinit(&containers->by_pid);
}

void containers_note(struct containers *containers, int32_t pid)
{
    SCOPED(buffer_deinit) struct buffer cgroups = {0};
    error_destroy(proc_read(pid, "cgroup", &cgroups));
    char id[CONTAINER_ID_SIZE];
    /* Under version 1, an ending process is shown in the root group. */
    if (container_id_in(buffer_string(&cgroups), id) || (cgroups.size && proc_is_alive(pid)))
        map_insert(&containers->by_pid, pid)->value = string_intern(&containers->ids, id);
}

const char *containers_find(struct containers *containers, const struct map *parents, int32_t pid)
{
    string_id id = 0;
    int32_t ancestor = pid;
    for (size_t step = 0; ancestor > 0 && step < MOST_ANCESTORS; step++) {
        if (!map_find(&containers->by_pid, ancestor))
            containers_note(containers, ancestor);
        const struct map_entry *known = map_find(&containers->by_pid, ancestor);
        if (known) {
            id = known->value;
            break;
        }
        const struct map_entry *parent = map_find(parents, ancestor);
        ancestor = parent ? (int32_t)parent->value : 0;
    }
    map_insert(&containers->by_pid, pid)->value = id;
    return string_text(&containers->ids, id);
}
