#include "sys/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/containers/hash.h"
#include "base/text.h"
#include "sys/folder.h"

enum {
    TASK_FLAG_EXITING = 0x4,
    TASK_FLAG_NO_EXEC_YET = 0x40,
    TASK_FLAG_KERNEL_THREAD = 0x00200000
};

/* Fields of /proc/PID/stat, counted from 1. */
enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_USER_TIME = 14,
    STAT_CHILDREN_USER_TIME = 16,
    STAT_CHILDREN_KERNEL_TIME = 17,
    STAT_START_TIME = 22,
    STAT_CODE_START = 26,
    STAT_STACK_START = 28,
    STAT_PENDING_SIGNALS = 31,
    STAT_BLOCKED_SIGNALS = 32,
    STAT_IGNORED_SIGNALS = 33,
    STAT_CAUGHT_SIGNALS = 34,
    STAT_CPU = 39,
};

struct error *proc_error_gone(pid_t pid)
{
    struct error *error =
        error_new("there is no process or thread %d; find a running one with ps or pgrep", pid);
    error->system_error = ESRCH;
    return error;
}

static struct error *explain(int failure, pid_t pid, const char *path)
{
    if (!failure)
        return NULL;
    if (failure == ENOENT || failure == ESRCH)
        return proc_error_gone(pid);
    struct error *error = error_system(failure, "cannot read %s", path);
    if (failure == EACCES || failure == EPERM)
        return error_remedy(error, "run as that process's user, or with sudo");
    return error;
}

struct error *proc_check_own(void)
{
    char id[16] = "";
    struct stat link;
    /* The link leads nowhere if this process is not in that namespace at all. */
    if (lstat("/proc/self", &link) ||
        (readlink("/proc/self", id, sizeof id - 1) > 0 && strtol(id, NULL, 10) == getpid()))
        return NULL;
    return error_new("/proc belongs to another PID namespace; add --mount-proc to unshare, or "
                     "--pid to nsenter");
}

struct error *proc_read(pid_t pid, const char *name, struct buffer *content)
{
    SCOPED_FREE char *path = xasprintf("/proc/%d/%s", pid, name);
    return explain(folder_read(AT_FDCWD, path, content), pid, path);
}

static int list_ids(const char *path, u32_vec *ids)
{
    SCOPED(name_list_deinit) name_list names = {0};
    int failure = folder_list(AT_FDCWD, path, "[0-9]*", &names);
    vec_for_each (name, &names)
        vec_push(ids, strtoul(*name, NULL, 10));
    if (names.count)
        qsort(ids->items + ids->count - names.count, names.count, sizeof *ids->items, compare_u32);
    return failure;
}

pid_t proc_last_id(void)
{
    int64_t id = read_number_file("/proc/sys/kernel/ns_last_pid", 0);
    SCOPED_FREE char *load = id ? NULL : folder_read_line("/proc/loadavg");
    const char *last = load ? strrchr(load, ' ') : NULL;
    return (pid_t)(last ? strtol(last, NULL, 10) : id);
}

void proc_list_processes(u32_vec *pids)
{
    list_ids("/proc", pids);
}

struct error *proc_list_threads(pid_t pid, u32_vec *tids)
{
    SCOPED_FREE char *path = xasprintf("/proc/%d/task", pid);
    return explain(list_ids(path, tids), pid, path);
}

void proc_list_children(pid_t pid, pid_t tid, u32_vec *pids)
{
    SCOPED_FREE char *list = folder_read_line("/proc/%d/task/%d/children", pid, tid);
    for (char *next = list; next && (pid = strtol(next, &next, 10)) > 0;)
        vec_push(pids, pid);
}

void proc_list_children_of_all_threads(pid_t pid, u32_vec *pids)
{
    SCOPED(vec_deinit) u32_vec tids = {0};
    error_destroy(proc_list_threads(pid, &tids));
    vec_for_each (tid, &tids)
        proc_list_children(pid, (pid_t)*tid, pids);
}

struct error *proc_parse_ids(const char *text, u32_vec *ids)
{
    SCOPED_FREE char *copy = xstrdup(text);
    char *rest = copy;
    /* pidof and pgrep put spaces and newlines between them. */
    for (const char *word; (word = strsep(&rest, ", \n"));) {
        uint64_t id;
        if (!text_to_u64(word, &id) || !id || id > INT32_MAX)
            return error_usage("'%s' is not a process or thread id; write them like 12,34", word);
        if (!proc_is_alive((pid_t)id))
            return proc_error_gone((pid_t)id);
        if (!u32_vec_contains(ids, id))
            vec_push(ids, id);
    }
    return NULL;
}

/* The last of a status line's first `most` numbers, or 0. */
static uint64_t status_number(const char *status, const char *label, size_t most)
{
    const char *next = strstr(status, label);
    uint64_t value = 0;
    if (next)
        next += strlen(label);
    for (; next && most && *next == '\t'; most--)
        value = strtoull(next, (char **)&next, 10);
    return value;
}

uint64_t proc_tick_ns(void)
{
    return NS_PER_SECOND / sysconf(_SC_CLK_TCK);
}

static struct error *read_stat(pid_t pid, pid_t tid, struct proc_stat *stat)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    SCOPED_FREE char *path = xasprintf("task/%d/stat", tid);
    TRY(proc_read(pid, path, &text));
    /* A name may hold any byte, so it ends at the last parenthesis. */
    const char *name = strchr(buffer_string(&text), '(');
    char *end = name ? strrchr(name, ')') : NULL;
    if (!end || strlen(end) < strlen(") R "))
        return proc_error_gone(pid);
    char *next = end + strlen(") R");
    uint64_t fields[STAT_CPU + 1];
    for (size_t i = STAT_STATE + 1; i < COUNT_OF(fields); i++)
        fields[i] = strtoull(next, &next, 10);
    uint64_t tick = proc_tick_ns();
    *stat = (struct proc_stat){
        .state = end[2],
        .is_kernel_thread = fields[STAT_FLAGS] & TASK_FLAG_KERNEL_THREAD,
        .is_exiting = fields[STAT_FLAGS] & TASK_FLAG_EXITING,
        .ignores_traps = fields[STAT_IGNORED_SIGNALS] >> (SIGTRAP - 1) & 1,
        .is_fork = fields[STAT_FLAGS] & TASK_FLAG_NO_EXEC_YET,
        .pending_signals = fields[STAT_PENDING_SIGNALS],
        .blocked_signals = fields[STAT_BLOCKED_SIGNALS],
        .caught_signals = fields[STAT_CAUGHT_SIGNALS],
        .cpu = (int)fields[STAT_CPU],
        .parent_pid = (pid_t)fields[STAT_PARENT],
        .user_ns = fields[STAT_USER_TIME] * tick,
        .children_ns = (fields[STAT_CHILDREN_USER_TIME] + fields[STAT_CHILDREN_KERNEL_TIME]) * tick,
        .start_ns = fields[STAT_START_TIME] * tick,
        .stack_start = fields[STAT_STACK_START],
        .image = hash_bytes(&fields[STAT_CODE_START],
                            (STAT_STACK_START + 1 - STAT_CODE_START) * sizeof *fields),
    };
    snprintf(stat->comm, sizeof stat->comm, "%.*s", (int)(end - name - 1), name + 1);
    return NULL;
}

bool proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *stat)
{
    return succeeds(read_stat(pid, tid, stat));
}

static uint64_t status_signals(const char *text, const char *label)
{
    const char *line = strstr(text, label);
    return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

struct error *proc_read_status(pid_t tid, struct proc_status *status)
{
    SCOPED(buffer_deinit) struct buffer content = {0};
    TRY(proc_read(tid, "status", &content));
    const char *text = buffer_string(&content);
    *status = (struct proc_status){
        .pid = status_number(text, "\nTgid:", 1),
        .inner_pid = status_number(text, "\nNStgid:", SIZE_MAX),
        .inner_tid = status_number(text, "\nNSpid:", SIZE_MAX) ?: (uint64_t)tid,
        .tracer_pid = status_number(text, "\nTracerPid:", 1),
        .uid = status_number(text, "\nUid:", 2),
        .voluntary_switches = status_number(text, "\nvoluntary_ctxt_switches:", 1),
        .involuntary_switches = status_number(text, "\nnonvoluntary_ctxt_switches:", 1),
        .deliverable_signals =
            (status_signals(text, "\nSigPnd:") | status_signals(text, "\nShdPnd:")) &
            ~status_signals(text, "\nSigBlk:"),
        .handled_signals = status_signals(text, "\nSigCgt:"),
    };
    if (!status->inner_pid)
        status->inner_pid = status->pid;
    return read_stat(tid, tid, &status->stat);
}

bool proc_read_comm(pid_t tid, char comm[COMM_SIZE])
{
    SCOPED(buffer_deinit) struct buffer content = {0};
    error_destroy(proc_read(tid, "comm", &content));
    int length = content.size ? (int)content.size - 1 : 0;
    snprintf(comm, COMM_SIZE, "%.*s", length, buffer_string(&content));
    return content.size;
}

bool proc_is_running_code(pid_t tid)
{
    struct proc_stat stat;
    return proc_read_stat(tid, tid, &stat) && !stat.is_exiting;
}

bool proc_is_alive(pid_t tid)
{
    struct proc_status status;
    struct error *error = proc_read_status(tid, &status);
    if (error) {
        bool is_only_hidden = error->system_error != ESRCH;
        error_destroy(error);
        return is_only_hidden;
    }
    if (status.stat.state != 'Z' && status.stat.state != 'X')
        return true;
    /* A main thread that has exited stays a zombie while the others run on. */
    SCOPED(vec_deinit) u32_vec threads = {0};
    error_destroy(proc_list_threads(tid, &threads));
    return status.pid == tid && threads.count > 1;
}

bool proc_any_is_alive(const u32_vec *tids)
{
    vec_for_each (tid, tids)
        if (proc_is_alive((pid_t)*tid))
            return true;
    return false;
}

int proc_read_call(pid_t pid, pid_t tid, struct proc_call *call)
{
    SCOPED(buffer_deinit) struct buffer line = {0};
    SCOPED_FREE char *path = xasprintf("/proc/%d/task/%d/syscall", pid, tid);
    int failure = folder_read(AT_FDCWD, path, &line);
    char *next = (char *)buffer_string(&line);
    if (failure || text_starts_with(next, "running"))
        return failure ?: EBUSY;
    *call = (struct proc_call){.number = strtoll(next, &next, 10)};
    for (size_t i = 0; call->number >= 0 && i < COUNT_OF(call->arguments); i++)
        call->arguments[i] = strtoull(next, &next, 16);
    call->sp = strtoull(next, &next, 16);
    call->pc = strtoull(next, &next, 16);
    return call->sp && call->pc ? 0 : ESRCH;
}

/* Reads a number and passes the separator after it. */
static uint64_t take_field(char **text, int base)
{
    uint64_t value = strtoull(*text, text, base);
    *text += **text != '\0';
    return value;
}

static bool parse_mapping(char *line, struct proc_mapping *mapping)
{
    static const char deleted[] = " (deleted)";
    mapping->start = take_field(&line, 16);
    mapping->end = take_field(&line, 16);
    if (strlen(line) < sizeof "rwxp")
        return false;
    mapping->readable = line[0] == 'r';
    mapping->writable = line[1] == 'w';
    mapping->executable = line[2] == 'x';
    mapping->shared = line[3] == 's';
    line += sizeof "rwxp";
    mapping->file_offset = take_field(&line, 16);
    mapping->major = take_field(&line, 16);
    mapping->minor = take_field(&line, 16);
    mapping->inode = take_field(&line, 10);
    line += strspn(line, " ");
    mapping->deleted = text_ends_with(line, deleted);
    if (mapping->deleted)
        line[strlen(line) - strlen(deleted)] = '\0';
    mapping->path = line;
    return true;
}

struct error *proc_read_maps(pid_t pid, struct proc_maps *maps)
{
    maps->mappings.count = maps->text.size = 0;
    TRY(proc_read(pid, "maps", &maps->text));
    char *rest = (char *)buffer_string(&maps->text);
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct proc_mapping mapping;
        if (parse_mapping(line, &mapping))
            vec_push(&maps->mappings, mapping);
    }
    return NULL;
}

void proc_maps_deinit(struct proc_maps *maps)
{
    vec_deinit(&maps->mappings);
    buffer_deinit(&maps->text);
}

struct proc_namespace proc_namespace_of(pid_t pid, const char *kind)
{
    SCOPED_FREE char *path =
        pid ? xasprintf("/proc/%d/ns/%s", pid, kind) : xasprintf("/proc/self/ns/%s", kind);
    struct stat status;
    if (stat(path, &status))
        return (struct proc_namespace){0};
    return (struct proc_namespace){.device = status.st_dev, .inode = status.st_ino};
}

int64_t read_number_file(const char *path, int64_t otherwise)
{
    SCOPED_FREE char *line = folder_read_line("%s", path);
    char *end = line;
    int64_t value = line ? strtoll(line, &end, 10) : 0;
    return end == line ? otherwise : value;
}

struct proc_memory proc_read_memory(pid_t pid)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    if (!succeeds(proc_read(pid, "statm", &text)))
        return (struct proc_memory){0};
    char *rest = strchrnul(buffer_string(&text), ' ');
    uint64_t resident = strtoull(rest, &rest, 10) * getpagesize();
    uint64_t shared = strtoull(rest, NULL, 10) * getpagesize();
    return (struct proc_memory){.resident = resident,
                                .anonymous = resident - MIN(shared, resident)};
}

bool proc_count_touched(pid_t pid, uint64_t start, uint64_t size, uint64_t *bytes)
{
    const uint64_t longest_gap = (UINT64_C(4) << 30) / getpagesize();
    const uint64_t present_or_swapped = UINT64_C(3) << 62;
    SCOPED_FREE char *path = xasprintf("/proc/%d/pagemap", pid);
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    uint64_t entries[4096];
    uint64_t page = start / getpagesize();
    uint64_t end = page + size / getpagesize();
    *bytes = 0;
    for (uint64_t last_touched = page; page < end && page - last_touched < longest_gap;) {
        ssize_t got = pread(fd, entries, MIN(end - page, COUNT_OF(entries)) * sizeof *entries,
                            (off_t)(page * sizeof *entries));
        if (got < (ssize_t)sizeof *entries)
            return fd >= 0;
        for (size_t i = 0; i < got / sizeof *entries; i++, page++) {
            if (entries[i] & present_or_swapped) {
                *bytes += getpagesize();
                last_touched = page;
            }
        }
    }
    return true;
}
