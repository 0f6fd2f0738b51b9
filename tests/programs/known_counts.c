/*
 * Runs for ARGV[1] seconds of CPU time, as C or as C++. In every 20 rounds, the line with mark(N)
 * runs N % 100 times. The functions are shaped so that GCC inlines, clones and splits them.
 */
#include <stdlib.h>
#include <time.h>

#define APART __attribute__((noinline))

static volatile unsigned sink;

__attribute__((noinline, used)) void mark(unsigned which)
{
    __asm__ volatile("" : : "r"(which) : "memory");
}

__attribute__((cold, noinline)) void complain(unsigned which)
{
    sink = which;
}

static inline __attribute__((always_inline)) void innermost(unsigned round)
{
    if (round % 20 < 3)
        mark(103);
    sink = round;
}

static inline __attribute__((always_inline)) void inlined(unsigned round)
{
    if (round % 20 < 12) {
        mark(212);
        innermost(round);
    }
    sink = round;
}

APART static void cloned(unsigned round, unsigned limit)
{
    mark(340);
    if (round % 20 < limit)
        mark(417);
    sink = limit;
}

void split(unsigned round)
{
    if (round % 4)
        return;
    mark(510);
    for (unsigned i = 0; i < (sink & 1) + 2; i++)
        sink = sink * 2 + round * 4;
    if (round % 20 == 0)
        mark(602);
    for (unsigned i = 0; i < (sink & 1) + 2; i++)
        sink = sink * 6 + round * 2;
    sink = sink / 3 * 2 + sink / 5 * 2 + sink / 7 * 2 + sink / 9 * 2 + sink / 11 * 2;
}

APART void with_cold_part(unsigned round)
{
    if (round % 10 == 0) {
        complain(round);
        mark(702);
    }
    if (sink == 1000000007)
        mark(800);
    sink = 0;
}

static void usual(void)
{
    sink = 2;
}

static void unusual(void)
{
    sink = 4;
}

static void (*volatile handlers[])(void) = {unusual, usual};

#ifdef __cplusplus
namespace shapes
{
template <int Sides> struct Polygon {
    APART explicit Polygon(unsigned round)
    {
        if (round % 20 < Sides)
            mark(900 + Sides);
        sink = round;
    }
};
} // namespace shapes
#endif

APART static void one_round(unsigned round)
{
    mark(20);
    inlined(round);
    cloned(round, 6);
    cloned(round, 11);
    split(round);
    split(round + 2);
    with_cold_part(round);
    handlers[round % 20 != 0]();
#ifdef __cplusplus
    shapes::Polygon<4> square(round);
    shapes::Polygon<7> heptagon(round);
#endif
    sink = 0;
}

int main(int count, char **arguments)
{
    clock_t end = (clock_t)(strtod(arguments[count - 1], NULL) * CLOCKS_PER_SEC);
    while (clock() < end)
        for (unsigned round = 0; round < 200000; round++)
            one_round(round * 13); /* This spreads each line's turns evenly over the 20. */
    return 0;
}
