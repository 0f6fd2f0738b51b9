/*
 * agent_tasks threads|processes TASK_US TOTAL_MS [varied|ticked]: runs short tasks one after
 * another, each with three unequal phases. Prints the ns that the tasks' own clocks gave for each
 * phase, as JSON. Their lengths vary by 10%, or by 50% if varied. Ticked ones start just after a
 * tick.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long *spent;
static long turns;

static long thread_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void spin(long count)
{
    for (unsigned long value = 1; count > 0; count--) {
        __asm__ volatile("" : "+r"(value));
        value *= value;
        value *= value;
    }
}

static void timed(int phase, long count)
{
    long start = thread_ns();
    spin(count);
    spent[phase] += thread_ns() - start;
}

static void first(void)
{
    timed(0, turns * 2 / 10);
}

static void second(void)
{
    timed(1, turns * 5 / 10);
}

static void third(void)
{
    timed(2, turns * 3 / 10);
}

static void *task(void *unused)
{
    /* After a fork these take page faults, which a phase would have outside its measured time. */
    spent[3] = thread_ns();
    first();
    second();
    third();
    return NULL;
}

static void wait_for_tick(void)
{
    struct timespec first;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &first);
    do
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    while (now.tv_nsec == first.tv_nsec);
}

int main(int count, char **arguments)
{
    spent = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const char *mode = count > 4 ? arguments[4] : "";
    double spread = *mode == 'v' ? 0.5 : 0.1;
    long start = thread_ns();
    spin(1000000);
    long usual = atol(arguments[2]) * 1000 * 1000000 / (thread_ns() - start);
    while (spent[0] + spent[1] + spent[2] < atol(arguments[3]) * 1000000) {
        pthread_t thread;
        turns = usual * (1 + spread * (2 * drand48() - 1));
        if (*mode == 't')
            wait_for_tick();
        if (*arguments[1] == 't') {
            pthread_create(&thread, NULL, task, NULL);
            pthread_join(thread, NULL);
        } else if (fork()) {
            wait(NULL);
        } else {
            task(NULL);
            _exit(0);
        }
    }
    printf("{\"first\": %ld, \"second\": %ld, \"third\": %ld}\n", spent[0], spent[1], spent[2]);
}
