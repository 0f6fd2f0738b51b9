#include "target/process_tree.h"

#include <unistd.h>

#include "base/alloc.h"
#include "sys/proc.h"

struct tree_member {
    pid_t pid, parent_pid;
    uint64_t started; /* tells it from a later process with the same number */
    clockid_t clock;
    uint64_t cpu_time, reaped_time; /* its own, and that of the children that it has reaped */
    size_t root;                    /* the index of the member from which it was found */
};

/* One reading of the whole tree. */
struct walk {
    struct process_tree tree;
    struct map seen; /* by pid */
};

void process_tree_deinit(struct process_tree *tree)
{
    vec_deinit(&tree->members);
}

uint64_t command_cpu_time(const struct child *command)
{
    return timeval_ns(command->usage.ru_utime) + timeval_ns(command->usage.ru_stime);
}

static bool read_member(pid_t pid, struct tree_member *member)
{
    struct proc_stat status;
    clockid_t clock;
    if (!proc_read_stat(pid, pid, &status) || clock_getcpuclockid(pid, &clock) != 0)
        return false;
    *member = (struct tree_member){.pid = pid,
                                   .parent_pid = status.parent_pid,
                                   .started = status.start_ns,
                                   .clock = clock,
                                   .cpu_time = clock_ns(clock),
                                   .reaped_time = status.children_ns};
    return true;
}

static void add_member(struct walk *walk, pid_t pid, size_t root)
{
    struct tree_member member;
    if (pid == getpid() || map_find(&walk->seen, pid) || !read_member(pid, &member))
        return;
    member.root = root;
    map_insert(&walk->seen, pid);
    vec_push(&walk->tree.members, member);
}

static void add_children(struct walk *walk, pid_t pid, size_t root)
{
    SCOPED(vec_deinit) u32_vec children = {0};
    proc_list_children_of_all_threads(pid, &children);
    vec_for_each (child, &children)
        add_member(walk, *child, root);
}

/* A parent is read before its children, so one that it reaps meanwhile is not counted twice. */
static void add_subtree(struct walk *walk, pid_t pid)
{
    size_t root = walk->tree.members.count;
    add_member(walk, pid, root);
    for (size_t next = root; next < walk->tree.members.count; next++)
        add_children(walk, walk->tree.members.items[next].pid, root);
}

static bool still_exists(const struct tree_member *member)
{
    struct tree_member now;
    return read_member(member->pid, &now) && now.started == member->started;
}

uint64_t process_tree_cpu_time(struct process_tree *tree, const struct child *command,
                               const struct map *known)
{
    struct walk walk = {.tree.departed_time = tree->departed_time};
    if (!command->ended)
        add_subtree(&walk, command->pid);
    SCOPED(map_deinit) struct map last_seen = {0};
    vec_for_each (member, &tree->members)
        map_insert(&last_seen, member->pid);
    vec_for_each (member, &tree->members) {
        const struct tree_member *root = &tree->members.items[member->root];
        if (still_exists(member))
            add_subtree(&walk, member->pid);
        else if (root->pid != command->pid && !map_find(&last_seen, root->parent_pid) &&
                 !still_exists(root))
            walk.tree.departed_time += member->cpu_time + member->reaped_time;
    }
    map_for_each (entry, known)
        add_subtree(&walk, entry->key);
    map_deinit(&walk.seen);
    process_tree_deinit(tree);
    *tree = walk.tree;
    uint64_t total = tree->departed_time + command_cpu_time(command);
    vec_for_each (member, &tree->members)
        total += member->cpu_time + member->reaped_time;
    return total;
}

void process_tree_follow_orphans(struct process_tree *tree, const struct child *command)
{
    vec_for_each (member, &tree->members)
        if (tree->members.items[member->root].pid != command->pid)
            member->cpu_time = clock_ns(member->clock) ?: member->cpu_time;
}
