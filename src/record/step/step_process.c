#include "record/step/step_process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "record/step/step_threads.h"

enum { SOCKET = 0 };
/* Unless -F says otherwise, a thread runs undisturbed for this long for each stop of a burst. */
enum { REST_PER_STOP_NS = 300000 };

static void end_wait(int number UNUSED)
{
}

/* The alarm must reach the thread that waits for the tracee. */
static void mask_alarm(int how)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(how, &alarm, NULL);
}

static void leave_the_recorder(int socket)
{
    static const int ignored[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT,
                                  SIGTSTP, SIGPIPE, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = end_wait}, NULL);
    mask_alarm(SIG_SETMASK);
    /* A new session would be scheduled apart from the target, which slows every hand-over. */
    setpgid(0, 0);
    /* Nor should killing "corecut" by name catch it in a burst. */
    prctl(PR_SET_NAME, "branch-stepper");
    dup2(socket, SOCKET);
    closefrom(SOCKET + 1);
}

static void send_message(const struct step_message *message)
{
    (void)TEMP_FAILURE_RETRY(send(SOCKET, message, sizeof *message, MSG_NOSIGNAL));
}

struct tracer {
    const struct stepped_thread *thread;
    struct tracee *tracee;
    struct emulator *emulator;
    struct step_message *message;
    pid_t tid;
};

static void *trace(void *context)
{
    struct tracer *tracer = context;
    struct tracee *tracee = tracer->tracee;
    tracer->tid = gettid();
    mask_alarm(SIG_UNBLOCK);
    tracer->message->error = tracee_hold(tracee, tracer->thread);
    if (tracee->can_advance) {
        SCOPED(memory_close_code) struct target_memory memory;
        memory_open_code(&memory, tracee->tid);
        tracer->message->ip = tracee->registers.pc;
        burst_follow(&tracer->message->burst, tracee, tracer->emulator, &memory);
    }
    tracee_release(tracee);
    return NULL;
}

static void move_to_cpu(int cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

/* Returns 0 or an errno. */
static int run_burst(const struct stepped_thread *thread, struct tracee *tracee,
                     struct emulator *emulator, struct step_message *message)
{
    struct tracer tracer = {
        .thread = thread, .tracee = tracee, .emulator = emulator, .message = message};
    pthread_t handle;
    move_to_cpu(thread->status.cpu);
    int error = pthread_create(&handle, NULL, trace, &tracer);
    if (error)
        return error;
    pthread_join(handle, NULL);
    /* A thread can be joined shortly before the kernel frees its tracee. */
    while (tracee->is_left_running && tgkill(getpid(), tracer.tid, 0) == 0)
        sched_yield();
    return message->error;
}

static void take_turn(const struct step_threads *threads, struct stepped_thread *thread,
                      struct tracee *tracee, struct emulator *emulator)
{
    struct step_message message = {.kind = STEP_BURST,
                                   .pid = thread->pid,
                                   .tid = thread->tid,
                                   .cpu = thread->status.cpu,
                                   .time = monotonic_ns(),
                                   .image = thread->status.image,
                                   .user_ns = threads->user_ns,
                                   .period_ns = thread->spacing_ns ?: threads->period_ns};
    /* A trap would make the kernel stop ignoring SIGTRAP. */
    if (thread->status.ignores_traps)
        message.kind = STEP_IGNORES_TRAPS;
    else if ((message.error = run_burst(thread, tracee, emulator, &message)))
        message.kind = STEP_REFUSED;
    else if (tracee->registers.is_32_bit)
        message.kind = STEP_32_BIT;
    /* A thread that was in the kernel is soon tried again. */
    bool missed = message.kind == STEP_BURST && !message.burst.count;
    uint64_t rest_ns = threads->options->frequency ? 0 : (uint64_t)tracee->stops * REST_PER_STOP_NS;
    if (!missed)
        thread->spacing_ns = MAX(threads->period_ns, rest_ns);
    thread->credit_ns -= missed ? threads->period_ns / 4 : thread->spacing_ns;
    /* One that is just ending cannot be held either. */
    if (message.error && (!proc_read_stat(thread->pid, thread->tid, &thread->status) ||
                          thread->status.image != message.image))
        return;
    if (!missed)
        send_message(&message);
}

/* The pauses vary, so that they cannot fall in step with the program. False to end. */
static bool pause_briefly(uint64_t period_ns)
{
    uint64_t ns = MIN(period_ns, 20 * NS_PER_MS);
    ns = ns / 4 + random() % (ns / 2 + 1);
    return ppoll(&(struct pollfd){.fd = SOCKET, .events = POLLIN}, 1,
                 &(struct timespec){.tv_nsec = ns}, NULL) <= 0;
}

void step_process_run(int socket, const struct record_options *options, pid_t command,
                      uint64_t period_ns, struct tracee *tracee)
{
    leave_the_recorder(socket);
    srandom(monotonic_ns());
    struct emulator *emulator = emulator_create();
    struct step_threads threads;
    step_threads_init(&threads, options, command, period_ns);
    send_message(&(struct step_message){.kind = STEP_READY});
    for (bool started = recv(SOCKET, &(char){0}, 1, 0) == 1; started && pause_briefly(period_ns);) {
        uint64_t now = monotonic_ns();
        step_threads_find_new(&threads, now);
        for (size_t i = threads.all.count; i--;) {
            struct stepped_thread *thread = &threads.all.items[i];
            enum turn turn = step_threads_look(&threads, thread, now);
            if (turn == TURN_DUE)
                take_turn(&threads, thread, tracee, emulator);
            if (turn != TURN_GONE)
                continue;
            send_message(&(struct step_message){.kind = STEP_THREAD_GONE,
                                                .pid = thread->pid,
                                                .tid = thread->tid,
                                                .time = monotonic_ns()});
            step_threads_remove(&threads, thread);
        }
    }
    _exit(0);
}
