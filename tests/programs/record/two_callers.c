/* Spends three quarters of its CPU time under parse(), and one under render(). */
#include <time.h>

#define APART __attribute__((noinline))

static APART int burn(clock_t milliseconds)
{
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        for (volatile int turn = 0; turn < 100000; turn++)
            continue;
    return clock() < 0;
}

static APART int parse(void)
{
    return burn(600) * 2;
}

static APART int render(void)
{
    return burn(200) * 3;
}

int main(void)
{
    return parse() + render();
}
