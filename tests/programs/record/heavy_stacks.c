/*
 * heavy_stacks MILLISECONDS: computes for so much CPU time with a small stack, and then with a
 * large one. Prints the nanoseconds that each took.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define BURN(nanoseconds)                                                                          \
    long start = cpu_time();                                                                       \
    while (cpu_time() - start < (nanoseconds))                                                     \
        for (volatile int turn = 0; turn < 500000; turn++)                                         \
            continue;                                                                              \
    return cpu_time() - start

static long cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static long light(long nanoseconds)
{
    BURN(nanoseconds);
}

static long heavy(long nanoseconds)
{
    char ballast[100000];
    memset(ballast, 1, sizeof ballast);
    BURN(nanoseconds);
}

int main(int count, char **arguments)
{
    long nanoseconds = strtol(arguments[count - 1], NULL, 10) * 1000000;
    long first = light(nanoseconds);
    printf("%ld %ld\n", first, heavy(nanoseconds));
    return 0;
}
