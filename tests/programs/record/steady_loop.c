/*
 * steady_loop NANOSECONDS CYCLES [PACE]: a loop of four unequal phases, whose cycles take exactly
 * that much CPU time. With a pace in nanoseconds, each cycle first sleeps until a multiple of it.
 * It prints the nanoseconds that each phase took.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { PHASES = 4, TENTHS = 10, SECOND = 1000000000 };

static long spent[PHASES];
static long cycle, cycle_start;

static inline __attribute__((always_inline)) long read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

/* The thread's own clock takes a system call to read, and this one does not. */
static inline __attribute__((always_inline)) void spin(long time)
{
    for (long end = read_clock(CLOCK_MONOTONIC) + time; read_clock(CLOCK_MONOTONIC) < end;)
        for (volatile int turn = 0; turn < 200; turn++)
            continue;
}

#define PHASE(name, index, last_tenth)                                                             \
    __attribute__((noinline)) void name(void)                                                      \
    {                                                                                              \
        long start = read_clock(CLOCK_THREAD_CPUTIME_ID), now = start;                             \
        long end = cycle_start + cycle * (last_tenth) / TENTHS;                                    \
        for (; now < end; now = read_clock(CLOCK_THREAD_CPUTIME_ID))                               \
            spin(end - now);                                                                       \
        spent[index] += now - start;                                                               \
    }

PHASE(first, 0, 4)
PHASE(second, 1, 5)
PHASE(third, 2, 8)
PHASE(fourth, 3, 10)

static void await_turn(long pace)
{
    long turn = (read_clock(CLOCK_MONOTONIC) / pace + 1) * pace;
    struct timespec until = {.tv_sec = turn / SECOND, .tv_nsec = turn % SECOND};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

int main(int count, char **arguments)
{
    if (count < 3)
        return 2;
    cycle = strtol(arguments[1], NULL, 10);
    cycle_start = read_clock(CLOCK_THREAD_CPUTIME_ID);
    for (long left = strtol(arguments[2], NULL, 10); left; left--, cycle_start += cycle) {
        if (count > 3)
            await_turn(strtol(arguments[3], NULL, 10));
        first();
        second();
        third();
        fourth();
    }
    printf("{\"first\": %ld, \"second\": %ld, \"third\": %ld, \"fourth\": %ld}\n", spent[0],
           spent[1], spent[2], spent[3]);
    return 0;
}
