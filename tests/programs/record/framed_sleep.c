/* Sleeps under frames that only the frame pointer describes, which /proc does not show. */
#include <alloca.h>
#include <sys/syscall.h>
#include <time.h>

static const struct timespec nap = {.tv_nsec = 300000000};

/* Not through the C library, which might save the frame pointer. */
#ifdef __aarch64__
#define SLEEP()                                                                                    \
    __asm__ volatile("mov x0, %0; mov x1, #0; mov x8, %1; svc #0"                                  \
                     :                                                                             \
                     : "r"(&nap), "i"(SYS_nanosleep)                                               \
                     : "x0", "x1", "x8", "x30", "memory")
#else
#define SLEEP()                                                                                    \
    __asm__ volatile("syscall"                                                                     \
                     : "+a"((long){SYS_nanosleep})                                                 \
                     : "D"(&nap), "S"(0)                                                           \
                     : "rcx", "r11", "memory")
#endif

static __attribute__((noinline)) void litter(int depth)
{
    if (depth)
        litter(depth - 1);
    __asm__ volatile("");
}

static __attribute__((noinline)) void fixed(void)
{
    char unused[900];
    __asm__ volatile("" : : "r"(unused));
    SLEEP();
}

static __attribute__((noinline)) void varying(int size)
{
    __asm__ volatile("" : : "r"(alloca(size)));
    SLEEP();
}

static __attribute__((noinline)) void reused(int size)
{
    __asm__ volatile("" : : "r"(alloca(size)));
    if (size > 100)
        SLEEP();
}

/* Leaves its call where the next one's alloca will be. */
static __attribute__((noinline)) void long_gone(int size)
{
    char unused[400];
    reused(size);
    __asm__ volatile("" : : "r"(unused));
}

int main(int count, char **arguments)
{
    (void)arguments;
    void (*volatile indirect)(void) = fixed;
    litter(100);
    indirect();
    litter(100);
    varying(count * 700);
    long_gone(count);
    reused(count * 700);
    return 0;
}
