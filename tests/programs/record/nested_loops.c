/* Calls a, b, c and d in a fixed order, with steps between that a stepper cannot emulate. */

#define APART __attribute__((noinline))

static volatile int sink, seven = 7, three = 3;
static volatile long double wide = 1;
static int shared;

APART static void call_a(void)
{
    sink = 1;
}

APART static void call_b(void)
{
    sink = 2;
}

APART static void call_c(void)
{
    sink = 3;
}

APART static void call_d(void)
{
    sink = 4;
}

/* Its last branch has been passed several times when the atomic instruction comes. */
APART static void first_loop(void)
{
    for (int i = 0; i < seven; i++) {
        call_a();
        if (i == 5)
            __atomic_fetch_add(&shared, 1, __ATOMIC_SEQ_CST);
        sink = 0;
    }
}

int main(void)
{
    for (int round = 0; round < 20000000; round++) {
        first_loop();
        if (wide > 0)
            call_b();
        for (int twice = 1; twice < three; twice++) {
            for (int i = 0; i < three; i++)
                call_c();
            call_d();
        }
    }
    return 0;
}
