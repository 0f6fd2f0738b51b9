/*
 * controlled CONTROL ACK: switches its profiler on for inside() and off for outside(), twice. Both
 * compute and sleep. It prints the nanoseconds of CPU time and of sleep in inside(), and those from
 * each enable to its disable. With a third argument it then says stop, and waits to be ended.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define MILLISECOND 1000000L

static int control, ack;
static long computed, slept;

static long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

static void ask(const char *line)
{
    char answer[sizeof "ack\n"];
    if (write(control, line, strlen(line)) < 0 ||
        read(ack, answer, sizeof answer) != sizeof answer ||
        memcmp(answer, "ack\n", sizeof answer) != 0)
        exit(1);
}

static APART long burn(void)
{
    long start = now(CLOCK_THREAD_CPUTIME_ID);
    while (now(CLOCK_THREAD_CPUTIME_ID) < start + 200 * MILLISECOND)
        for (volatile int turn = 0; turn < 100000; turn++)
            continue;
    return now(CLOCK_THREAD_CPUTIME_ID) - start;
}

static APART long rest(void)
{
    long start = now(CLOCK_MONOTONIC);
    usleep(50000);
    return now(CLOCK_MONOTONIC) - start;
}

static APART void inside(void)
{
    computed += burn();
    slept += rest();
}

static APART int outside(void)
{
    return burn() + rest() < 0;
}

int main(int count, char **arguments)
{
    control = open(arguments[1], O_WRONLY);
    ack = open(arguments[2], O_RDONLY);
    long enabled = 0;
    int status = 0;
    for (int round = 0; round < 2; round++) {
        status |= outside();
        long start = now(CLOCK_MONOTONIC);
        ask("enable\n");
        inside();
        ask("ping");
        ask("disable\n");
        enabled += now(CLOCK_MONOTONIC) - start;
    }
    rest();
    printf("%ld %ld %ld\n", computed, slept, enabled);
    fflush(stdout);
    if (count > 3) {
        ask("stop\n");
        pause();
    }
    return status;
}
