/* The sampling agent's life in a process: its start, threads, forks, and the signal. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "agent/common/agent.h"
#include "agent/common/channel/mappings.h"
#include "agent/common/libc.h"
#include "agent/common/shared.h"
#include "agent/sampler/clocks/descriptors.h"
#include "agent/sampler/lifetime.h"
#include "agent/sampler/sample.h"
#include "agent/sampler/thread_memory.h"
#include "base/macros.h"

__thread struct sampled_thread *current __attribute__((tls_model("initial-exec")));

static pthread_key_t ending_key;
static signal_handler *libc_handler;

static void sample_for(struct sampled_thread *thread, const ucontext_t *context,
                       struct charge charge)
{
    if (charge.period && !take_sample(thread, context, charge))
        process.channel->lost_samples++;
    if (charge.period || thread->clocks.has_backlog)
        clocks_note_backlog(&thread->clocks);
}

static void on_clock_signal(int number UNUSED, siginfo_t *info, void *context)
{
    struct sampled_thread *thread = current;
    if (!process_has_recorder()) {
        pace_stop(&thread->pace);
        clocks_stop(&thread->clocks);
    } else if (is_pace_signal(info)) {
        sample_for(thread, context, pace_charge(&thread->pace));
        pace_set_timer(&thread->pace);
    } else {
        struct charge charge = clocks_charge(&thread->clocks, info);
        sample_for(thread, context, pace_has_charged(&thread->pace) ? (struct charge){0} : charge);
    }
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    if (!is_clock_signal(info) && !is_pace_signal(info)) {
        /* glibc runs the program's clean-up from here. musl raises the signal again, for later. */
        if (!libc_is_musl())
            KERNEL(SYS_rt_sigprocmask, SIG_SETMASK, &((ucontext_t *)context)->uc_sigmask, NULL,
                   sizeof(uint64_t));
        if (libc_handler)
            libc_handler(number, info, context);
    } else if (current) {
        machine_handle_on_stack(number, info, context, on_clock_signal, handler_stack_top(current));
    }
}

static void claim_signal(void)
{
    signal_handler *previous = machine_set_handler(SAMPLING_SIGNAL, on_signal);
    if (previous && previous != on_signal)
        libc_handler = previous;
}

void agent_thread_begin(struct agent_thread *base)
{
    struct sampled_thread *thread = (struct sampled_thread *)base;
    uint64_t mask = machine_set_signal_mask(UINT64_MAX);
    int32_t tid = KERNEL(SYS_gettid);
    bool is_first = tid == process.own_pid;
    thread->base.writer = (struct channel_writer){.tid = process_thread_id(tid)};
    if (is_first)
        mappings_report_agent(base);
    if (is_first && process.settings.reads_sleepers)
        mappings_update(base);
    pthread_setspecific(ending_key, thread);
    thread->pace = (struct pace){0};
    signal_stack_install(thread);
    if (!clocks_start(&thread->clocks))
        process.channel->clockless_threads++;
    if (is_first)
        lifetime_process_started(thread);
    else
        lifetime_thread_started(thread);
    current = thread;
    machine_set_signal_mask(mask & ~SIGNAL_BIT(SAMPLING_SIGNAL));
}

static void end_thread(void *state)
{
    struct sampled_thread *thread = state;
    uint64_t mask = machine_set_signal_mask(UINT64_MAX);
    current = NULL;
    if (process.own_pid == KERNEL(SYS_getpid)) {
        pace_stop(&thread->pace);
        clocks_note_thread_end(&thread->clocks);
        clocks_stop(&thread->clocks);
    }
    if (process_is_recorded()) {
        /* A thread that cancelled itself has put libc's handler in place of ours. */
        claim_signal();
        if (thread->base.writer.has_sent)
            writer_put(&thread->base.writer, MESSAGE_THREAD_END, NULL, 0);
        writer_send(&thread->base.writer);
    }
    signal_stack_remove(thread);
    agent_thread_destroy(&thread->base);
    machine_set_signal_mask(mask);
}

static void begin_process(void)
{
    struct sampled_thread *thread = current;
    current = NULL;
    dispatch_forget_threads();
    descriptors_forget_threads();
    if (!process_begin())
        return;
    mappings_forget();
    if (!thread && (thread = thread_create()))
        thread_note_main_stack(&thread->base);
    if (thread)
        agent_thread_begin(&thread->base);
}

/* Another library's constructor may start a thread before ours has run. */
static __attribute__((constructor)) void start_once(void)
{
    static atomic_bool has_started;
    if (atomic_exchange(&has_started, true))
        return;
    int saved_errno = errno;
    const char *address = getenv(CHANNEL_VARIABLE);
    struct channel *channel = address ? shared_attach(address, NULL, sizeof *channel) : NULL;
    agent_find_real_functions();
    pace_prepare();
    exec_prepare();
    if (channel && pthread_key_create(&ending_key, end_thread) == 0) {
        process.settings = channel->settings;
        process.channel = channel;
        thread_memory_prepare();
        claim_signal();
        libc_on_fork(descriptors_begin_fork, descriptors_end_fork, begin_process);
        begin_process();
    }
    errno = saved_errno;
}

const struct agent this_agent = {
    .variable = CHANNEL_VARIABLE,
    .is_wanted = process_has_recorder,
    .before_exec = lifetime_before_exec,
    .before_exit = lifetime_before_exit,
};

struct agent_thread *agent_thread_create(void)
{
    start_once();
    process.has_threads = true;
    struct sampled_thread *thread =
        process_is_recorded() && !process.settings.only_pid ? thread_create() : NULL;
    /* While one thread reports new libraries the others lose samples, so it is best done first. */
    if (thread && current) {
        uint64_t mask = machine_set_signal_mask(UINT64_MAX);
        current->base.pages = (struct page_checks){0};
        mappings_update(&current->base);
        machine_set_signal_mask(mask);
    }
    return (struct agent_thread *)thread;
}

/* At the first cancellation libc installs its handler, which ignores our signals meanwhile. */
AGENT_EXPORT int pthread_cancel(pthread_t th)
{
    int failure = NEXT(pthread_cancel)(th);
    if (process.channel)
        claim_signal();
    return failure;
}
