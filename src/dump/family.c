#include "dump/family.h"

#include "base/alloc.h"
#include "sys/proc.h"
#include "target/descendants.h"

void snapshots_add_descendants(snapshot_vec *snapshots, const struct observer *observer)
{
    SCOPED(vec_deinit) u32_vec pids = {0};
    SCOPED(vec_deinit) u32_vec closed = {0};
    vec_push(&pids, snapshots->items->pid);
    descendants_add(&pids, &closed);
    descendants_note_closed(&closed, observer);
    for (size_t i = 1; i < pids.count; i++) {
        pid_t pid = (pid_t)pids.items[i];
        struct snapshot snapshot = {.reads_locals = snapshots->items->reads_locals};
        struct error *error = snapshot_take(&snapshot, pid, observer);
        if (!error) {
            vec_push(snapshots, snapshot);
            continue;
        }
        if (proc_is_alive(pid))
            observer_note(observer, "leaving out the child %d: %s", pid, error->message);
        error_destroy(error);
        snapshot_deinit(&snapshot);
    }
}

void snapshots_deinit(snapshot_vec *snapshots)
{
    vec_for_each (snapshot, snapshots)
        snapshot_deinit(snapshot);
    vec_deinit(snapshots);
}
