#include "sys/interrupt.h"

#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "base/macros.h"

static volatile sig_atomic_t signal_count, forward_to, has_usr2;

static void on_signal(int number, siginfo_t *details, void *context UNUSED)
{
    int saved_errno = errno;
    signal_count++;
    if (forward_to && details->si_code != SI_KERNEL && details->si_pid != forward_to)
        kill(forward_to, number);
    errno = saved_errno;
}

void interrupt_catch(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    struct sigaction hang_up;
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN) /* nohup */
        sigaction(SIGHUP, &action, NULL);
}

unsigned interrupt_count(void)
{
    return signal_count;
}

static void on_usr2(int number UNUSED)
{
    has_usr2 = true;
}

void interrupt_catch_usr2(void)
{
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_usr2, .sa_flags = SA_RESTART}, NULL);
}

bool interrupt_take_usr2(void)
{
    return __atomic_exchange_n(&has_usr2, false, __ATOMIC_RELAXED);
}

void interrupt_sleep(uint64_t ns)
{
    nanosleep(&(struct timespec){.tv_sec = ns / NS_PER_SECOND, .tv_nsec = ns % NS_PER_SECOND},
              NULL);
}

void interrupt_forward_to(pid_t pid)
{
    forward_to = pid;
}
