/*
 * brief_tasks threads|processes COUNT MICROSECONDS [wait]: tasks, one after another, that each run
 * four unequal phases in about that much CPU time. It prints the nanoseconds that each phase took
 * by the tasks' own clocks, and those of the whole. With "wait", it first waits for a line.
 * MICROSECONDS may be a range, such as 400-600, from which each task draws its length.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PHASES = 4, TENTHS = 10 };

static long *spent;
static long task_ns;

static inline __attribute__((always_inline)) long thread_clock(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

#define PHASE(name, index, tenths)                                                                 \
    __attribute__((noinline)) void name(void)                                                      \
    {                                                                                              \
        long start = thread_clock(), now = start;                                                  \
        for (; now - start < task_ns * (tenths) / TENTHS; now = thread_clock())                    \
            for (volatile int turn = 0; turn < 2000; turn++)                                       \
                continue;                                                                          \
        spent[index] += now - start;                                                               \
    }

PHASE(first, 0, 4)
PHASE(second, 1, 1)
PHASE(third, 2, 3)
PHASE(fourth, 3, 2)

static void *run_phases(void *nothing)
{
    /* A new process's page faults for these two would fall in the first phase, but off its clock.
     */
    spent[PHASES] = thread_clock();
    first();
    second();
    third();
    fourth();
    return nothing;
}

static void run_task(int as_thread)
{
    pthread_t thread;
    if (as_thread) {
        if (!pthread_create(&thread, NULL, run_phases, NULL))
            pthread_join(thread, NULL);
    } else if (fork()) {
        wait(NULL);
    } else {
        run_phases(NULL);
        _exit(0);
    }
}

static long used_by(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000L +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000L;
}

int main(int count, char **arguments)
{
    if (count < 4)
        return 2;
    spent = mmap(NULL, (PHASES + 1) * sizeof *spent, PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    char *rest;
    long least = strtol(arguments[3], &rest, 10) * 1000;
    long most = *rest ? strtol(rest + 1, NULL, 10) * 1000 : least;
    if (count > 4) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    long before = used_by(RUSAGE_SELF) + used_by(RUSAGE_CHILDREN);
    for (long left = strtol(arguments[2], NULL, 10); left; left--) {
        task_ns = least + random() % (most - least + 1);
        run_task(strcmp(arguments[1], "threads") == 0);
    }
    printf("{\"first\": %ld, \"second\": %ld, \"third\": %ld, \"fourth\": %ld, \"all\": %ld}\n",
           spent[0], spent[1], spent[2], spent[3],
           used_by(RUSAGE_SELF) + used_by(RUSAGE_CHILDREN) - before);
    return 0;
}
