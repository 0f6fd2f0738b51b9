#include "inject/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fs/file.h"
#include "inject/attach_target.h"
#include "sys/interrupt.h"
#include "sys/proc.h"
#include "sys/watchdog.h"

#define ASK_EVERY_NS (100 * NS_PER_MS)
#define LOOK_EVERY_NS (2 * NS_PER_MS)
#define SILENT_WAIT_NS (2 * NS_PER_SECOND)

/* It imports nothing new and leaves nothing behind. The import fails by design. */
static const char script_format[] =
    "import _imp, sys\n"
    "try:\n"
    "    _imp.create_dynamic(type(sys.implementation)(name='%s', origin='%s/%s'))\n"
    "except SystemError:\n"
    "    pass\n"
    "except ImportError as error:\n"
    "    if error.path and sys.modules['posix'].access(error.path, 0):\n"
    "        raise\n";

/* One part at a time, since a link in there would lead out of the process's root. */
static int open_folder(pid_t pid, const char *folder)
{
    SCOPED_FREE char *root = xasprintf("/proc/%d/root", pid);
    SCOPED_FREE char *parts = xstrdup(folder);
    int fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    char *rest;
    for (char *part = strtok_r(parts, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        SCOPED_FD int outer = fd;
        fd = openat(outer, part, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return fd;
}

static void close_folder(struct attachment *attachment)
{
    if (attachment->folder)
        close(attachment->folder_fd);
    attachment->folder = NULL;
}

static struct error *choose_folder(struct attachment *attachment, pid_t pid)
{
    static const char *const folders[] = {"/tmp", "/var/tmp", "/dev/shm"};
    close_folder(attachment);
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        int fd = open_folder(pid, folders[i]);
        struct statvfs mount;
        if (fstatvfs(fd, &mount) == 0 && !(mount.f_flag & (ST_NOEXEC | ST_RDONLY)) &&
            faccessat(fd, ".", W_OK, AT_EACCESS) == 0) {
            attachment->folder = folders[i];
            attachment->folder_fd = fd;
            return NULL;
        }
        scoped_close(&fd);
    }
    return error_new("process %d has no folder from which it could load the agent; give it a "
                     "writable /tmp without noexec, or start it under %s",
                     pid, attachment->command);
}

static struct error *join_ipc_namespace(pid_t pid)
{
    if (proc_namespace_of(pid, "ipc").inode == proc_namespace_of(0, "ipc").inode)
        return NULL;
    SCOPED_FREE char *path = xasprintf("/proc/%d/ns/ipc", pid);
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || setns(fd, CLONE_NEWIPC) != 0)
        return error_system(
            errno,
            "cannot share memory with process %d; run corecut with sudo, or inside its container",
            pid);
    return NULL;
}

void attachment_deinit(struct attachment *attachment)
{
    close_folder(attachment);
    remote_exec_deinit(&attachment->exec);
}

static struct error *write_file(const struct attachment *attachment, const char *name,
                                const char *data, size_t size)
{
    SCOPED_FD int fd =
        openat(attachment->folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    int failure = fd < 0 || fchmod(fd, 0444) != 0 ? errno : write_all(fd, data, size);
    return failure ? error_system(failure, "cannot write %s/%s", attachment->folder, name) : NULL;
}

static struct error *ask_until_done(struct attachment *attachment, const char *script,
                                    const struct attach_request *request)
{
    struct remote_exec *exec = &attachment->exec;
    uint64_t start = monotonic_ns();
    uint64_t next_ask = start;
    bool has_spoken = false;
    for (uint64_t now = start; now < request->deadline && interrupt_count() == request->interrupts;
         now = monotonic_ns()) {
        if (__atomic_load_n(request->done, __ATOMIC_ACQUIRE) || *request->refusal)
            break;
        if (now >= next_ask) {
            bool is_running;
            TRY(remote_exec_probe(exec->memory.pid, &exec->target, &is_running));
            attachment->has_lost_interpreter = !is_running;
            if (!is_running)
                break;
            TRY(remote_exec_ask(exec, script));
            next_ask = now + ASK_EVERY_NS;
        }
        if (!has_spoken && now - start > SILENT_WAIT_NS) {
            observer_note(request->observer, "waiting for process %d to run Python code",
                          exec->memory.pid);
            has_spoken = true;
        }
        interrupt_sleep(LOOK_EVERY_NS);
    }
    return NULL;
}

struct script_files {
    struct attachment *attachment;
    const char *agent, *script, *script_path;
    bool may_be_opening; /* a thread that has picked up its request has yet to open the script */
};

/* The requests go first: a thread that found no script would print a complaint. */
static void remove_files(void *context)
{
    const struct script_files *files = context;
    remote_exec_withdraw(&files->attachment->exec, files->script_path);
    if (files->may_be_opening)
        interrupt_sleep(ASK_EVERY_NS);
    unlinkat(files->attachment->folder_fd, files->script, 0);
    unlinkat(files->attachment->folder_fd, files->agent, 0);
}

/* The files exist only while the process is being asked. */
struct error *attachment_import(struct attachment *attachment, const struct attach_request *request)
{
    SCOPED_FREE char *agent = xasprintf("%s-%s.so", attachment->module, request->address);
    SCOPED_FREE char *script = xasprintf("%s-%s.py", attachment->module, request->address);
    SCOPED_FREE char *script_path = xasprintf("%s/%s", attachment->folder, script);
    SCOPED_FREE char *text =
        xasprintf(script_format, attachment->module, attachment->folder, agent);
    struct script_files files = {.attachment = attachment,
                                 .agent = agent,
                                 .script = script,
                                 .script_path = script_path,
                                 .may_be_opening = true};
    SCOPED(watchdog_deinit) struct watchdog watchdog = {0};
    if (!watchdog_start(&watchdog, remove_files, &files, attachment->folder_fd))
        return error_system(errno, "cannot start a process; raise ulimit -u and -n");
    struct error *error =
        write_file(attachment, agent, attachment->agent->data, attachment->agent->size);
    error = error ?: write_file(attachment, script, text, strlen(text));
    error = error ?: ask_until_done(attachment, script_path, request);
    files.may_be_opening = attachment->exec.asked.count > 1 || !*request->has_run_script;
    remove_files(&files);
    return error;
}

struct error *attachment_prepare(struct attachment *attachment, pid_t pid, uint64_t deadline,
                                 const struct observer *observer)
{
    attachment->has_lost_interpreter = false;
    TRY(attach_target_await(&attachment->exec, pid, attachment->command, deadline, observer));
    TRY(choose_folder(attachment, pid));
    struct proc_status status;
    TRY(proc_read_status(pid, &status));
    attachment->user = status.uid;
    return join_ipc_namespace(pid);
}

struct error *attachment_error_silent(pid_t pid)
{
    return error_new("process %d did not load the agent, which it can do only while it runs "
                     "Python code; wait longer, or look for an error in its output",
                     pid);
}
