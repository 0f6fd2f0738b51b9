#include "record/targets.h"

#include "base/alloc.h"
#include "base/containers/map.h"
#include "sys/proc.h"
#include "target/descendants.h"

/* The processes of -p, and then their descendants. */
static void list_attached(const struct record_options *options, u32_vec *pids)
{
    /* The id of any of its threads names a process. */
    vec_for_each (id, &options->pids) {
        struct proc_status status = {.pid = (pid_t)*id};
        error_destroy(proc_read_status((pid_t)*id, &status));
        vec_push(pids, status.pid);
    }
    if (!options->no_inherit && !options->leaves_out_children)
        descendants_add(pids, NULL);
}

struct error *targets_list_threads(const struct record_options *options, u32_vec *tids)
{
    struct error *first = NULL;
    SCOPED(vec_deinit) u32_vec pids = {0};
    list_attached(options, &pids);
    for (size_t i = 0; i < pids.count; i++) {
        struct error *error = proc_list_threads((pid_t)pids.items[i], tids);
        if (first || i >= options->pids.count)
            error_destroy(error);
        else
            first = error;
    }
    vec_append(tids, options->tids.items, options->tids.count);
    SCOPED(map_deinit) struct map seen = {0};
    size_t kept = 0;
    vec_for_each (tid, tids)
        if (!map_insert(&seen, *tid)->value++)
            tids->items[kept++] = *tid;
    tids->count = kept;
    return first;
}

void targets_list_processes(const struct record_options *options, pid_t command, u32_vec *pids)
{
    if (record_follows_command(options))
        vec_push(pids, command);
    else
        list_attached(options, pids);
}

void targets_note_closed_children(const struct record_options *options)
{
    if (options->no_inherit)
        return;
    SCOPED(vec_deinit) u32_vec pids = {0};
    SCOPED(vec_deinit) u32_vec closed = {0};
    vec_append(&pids, options->pids.items, options->pids.count);
    descendants_add(&pids, &closed);
    descendants_note_closed(&closed, options->observer);
}
