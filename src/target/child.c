#include "target/child.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sys/interrupt.h"
#include "sys/users.h"

enum { STATUS_NOT_RUN = 127, STATUS_SIGNAL_BASE = 128 };

/* corecut changes these for its own needs. The command gets them as corecut got them. */
static struct {
    sigset_t ignored, blocked;
    struct rlimit files, locked_memory;
} inherited;

__attribute__((constructor)) static void remember_inherited_state(void)
{
    struct sigaction action;
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&inherited.ignored, number);
    sigprocmask(SIG_SETMASK, NULL, &inherited.blocked);
    getrlimit(RLIMIT_NOFILE, &inherited.files);
    getrlimit(RLIMIT_MEMLOCK, &inherited.locked_memory);
}

static void restore_inherited_state(void)
{
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, sigismember(&inherited.ignored, number) ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &inherited.blocked, NULL);
    setrlimit(RLIMIT_NOFILE, &inherited.files);
    setrlimit(RLIMIT_MEMLOCK, &inherited.locked_memory);
}

static void take_environment_of(const struct user *user)
{
    static const char *const of_root[] = {"SUDO_UID",  "SUDO_GID",     "SUDO_USER",
                                          "SUDO_HOME", "SUDO_COMMAND", "MAIL"};
    for (size_t i = 0; i < COUNT_OF(of_root); i++)
        unsetenv(of_root[i]);
    if (user->name) {
        setenv("USER", user->name, true);
        setenv("LOGNAME", user->name, true);
        setenv("HOME", user->home, true);
    }
}

static void apply_options(const struct child_options *options)
{
    for (const char *const *entry = options->environment; entry && *entry; entry++)
        if (strchr(*entry, '='))
            putenv((char *)*entry);
        else
            unsetenv(*entry);
    const int streams[] = {options->input_fd, options->output_fd, options->error_fd};
    for (size_t stream = 0; stream < COUNT_OF(streams); stream++)
        if (streams[stream] > 0)
            dup2(streams[stream], stream);
}

static bool receive(int fd, void *message, size_t size)
{
    return TEMP_FAILURE_RETRY(recv(fd, message, size, MSG_WAITALL)) == (ssize_t)size;
}

static void transmit(int fd, const void *message, size_t size)
{
    /* A peer that has gone shows at the next receive. */
    (void)TEMP_FAILURE_RETRY(send(fd, message, size, MSG_NOSIGNAL));
}

/* Reports the program that it found, waits for a byte, and reports errno if exec fails. */
__attribute__((noreturn)) static void run_child(const struct child_options *options,
                                                const struct user *user, int control_fd)
{
    restore_inherited_state();
    struct program program = {.failure = user ? user_become(user) : 0};
    if (user)
        take_environment_of(user);
    apply_options(options);
    if (!program.failure)
        program_find(options->arguments[0], &program);
    transmit(control_fd, &program, sizeof program);
    char go;
    if (program.failure || !receive(control_fd, &go, sizeof go))
        _exit(STATUS_NOT_RUN);
    if (options->before_exec)
        options->before_exec(options->context);
    execvp(program.path, (char *const *)options->arguments);
    int failure = errno;
    transmit(control_fd, &failure, sizeof failure);
    _exit(STATUS_NOT_RUN);
}

struct error *child_start(struct child *child, const struct child_options *options)
{
    *child = (struct child){.uid = geteuid(), .control_fd = -1, .exit_fd = -1};
    if (!options->arguments || !options->arguments[0])
        return error_usage("there is no command to run; give one after --");
    const char *name = options->arguments[0];
    SCOPED(user_deinit) struct user user = {0};
    bool changes_user = !options->keep_root && invoking_user_find(&user);
    if (changes_user)
        child->uid = user.uid;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return error_system(errno, "cannot start %s", name);
    if (sigismember(&inherited.ignored, SIGCHLD))
        signal(SIGCHLD, SIG_DFL); /* or the kernel would discard the exit status */
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        run_child(options, changes_user ? &user : NULL, ends[1]);
    }
    int failure = errno;
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return error_system(failure, "cannot start %s", name);
    }
    child->pid = pid;
    child->control_fd = ends[0];
    child->exit_fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (!receive(child->control_fd, &child->program, sizeof child->program))
        return error_new("the process for %s was killed before it could start", name);
    child->program.path[sizeof child->program.path - 1] = '\0';
    child->program.interpreter[sizeof child->program.interpreter - 1] = '\0';
    return program_error(name, &child->program);
}

struct error *child_release(struct child *child)
{
    interrupt_forward_to(child->pid);
    interrupt_catch();
    child->released = true;
    transmit(child->control_fd, "", 1);
    int failure;
    if (!receive(child->control_fd, &failure, sizeof failure))
        return NULL; /* exec closed the other end */
    child_wait(child);
    return error_system(failure, "cannot run %s; check that it is a program for this machine",
                        child->program.path);
}

static bool reap(struct child *child, int flags)
{
    if (child->ended)
        return true;
    /* Forwarding stops while the pid is still ours. */
    siginfo_t change = {0};
    if (waitid(P_PID, child->pid, &change, WEXITED | WNOWAIT | flags) ? errno == EINTR
                                                                      : !change.si_pid)
        return false;
    bool is_trace_stop = change.si_code == CLD_TRAPPED;
    if (is_trace_stop)
        return false;
    interrupt_forward_to(0);
    int status = 0;
    (void)TEMP_FAILURE_RETRY(wait4(child->pid, &status, 0, &child->usage));
    child->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    child->status = child->signal ? STATUS_SIGNAL_BASE + child->signal : WEXITSTATUS(status);
    child->ended = true;
    return true;
}

bool child_wait_for(struct child *child, uint64_t timeout_ns)
{
    uint64_t start = monotonic_ns();
    for (uint64_t spent = 0; !reap(child, WNOHANG); spent = monotonic_ns() - start) {
        if (spent >= timeout_ns)
            return false;
        uint64_t step = MIN(timeout_ns - spent, child->exit_fd < 0 ? NS_PER_MS : NS_PER_SECOND);
        struct timespec pause = {.tv_sec = step / NS_PER_SECOND, .tv_nsec = step % NS_PER_SECOND};
        if (ppoll(&(struct pollfd){.fd = child->exit_fd, .events = POLLIN}, 1, &pause, NULL) < 0)
            return reap(child, WNOHANG);
    }
    return true;
}

int child_wait(struct child *child)
{
    while (!reap(child, 0))
        interrupt_sleep(NS_PER_MS);
    return child->status;
}

static void send_signal(const struct child *child, int number)
{
    if (child->pid > 0 && !child->ended)
        kill(child->pid, number);
}

void child_terminate(struct child *child, uint64_t patience_ns)
{
    send_signal(child, SIGTERM);
    if (!child_wait_for(child, patience_ns))
        send_signal(child, SIGKILL);
    child_wait(child);
}

void child_deinit(struct child *child)
{
    if (child->pid <= 0)
        return;
    if (!child->released) {
        send_signal(child, SIGKILL);
        child_wait(child);
    }
    interrupt_forward_to(0);
    scoped_close(&child->control_fd);
    scoped_close(&child->exit_fd);
    child->pid = 0;
}
