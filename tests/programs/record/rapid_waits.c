/*
 * rapid_waits ROUNDS: two threads wake each other until a line comes in. Then one of them waits in
 * three ways, and prints its id and the nanoseconds for which it was off the CPU in each. At last
 * it waits for good, and the process ends when its input does.
 * rapid_waits brief ROUNDS: each round is one short wait in a new thread, as in a simple server.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static sem_t asked, answered;
static atomic_bool has_begun;
static long rounds, delay;
static bool is_brief;

static long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

/* The time off the CPU since the last call. */
static long lap(void)
{
    static _Thread_local long last;
    long before = last;
    last = now(CLOCK_MONOTONIC) - now(CLOCK_THREAD_CPUTIME_ID);
    return last - before;
}

static void *answer(void *unused)
{
    while (!sem_wait(&asked)) {
        for (long end = now(CLOCK_MONOTONIC) + delay; now(CLOCK_MONOTONIC) < end;)
            continue;
        sem_post(&answered);
    }
    return unused;
}

static void ask(long nanoseconds, int times)
{
    delay = nanoseconds;
    while (times--) {
        sem_post(&asked);
        sem_wait(&answered);
    }
}

static long quick(void)
{
    ask(0, 20);
    return lap();
}

static long slow(void)
{
    ask(300000, 1);
    return lap();
}

static long nap(void)
{
    usleep(3000);
    return lap();
}

static void *wait_once(void *waited)
{
    lap();
    *(long *)waited += slow();
    return NULL;
}

static void *wait_in_turn(void *unused)
{
    while (!has_begun)
        ask(0, 1);
    long waited[3] = {0};
    lap();
    for (long round = 0; round < rounds; round++) {
        pthread_t thread;
        if (is_brief && !pthread_create(&thread, NULL, wait_once, &waited[1])) {
            pthread_join(thread, NULL);
            continue;
        }
        waited[0] += quick();
        waited[1] += slow();
        waited[2] += round % 50 ? 0 : nap();
    }
    printf("%d %ld %ld %ld\n", gettid(), waited[0], waited[1], waited[2]);
    fflush(stdout);
    ask(0, 20);
    pause();
    return unused;
}

int main(int count, char **arguments)
{
    rounds = strtol(arguments[count - 1], NULL, 10);
    is_brief = count > 2;
    pthread_t thread;
    sem_init(&asked, 0, 0);
    sem_init(&answered, 0, 0);
    pthread_create(&thread, NULL, answer, NULL);
    pthread_create(&thread, NULL, wait_in_turn, NULL);
    while (getchar() != EOF)
        has_begun = 1;
    return 0;
}
