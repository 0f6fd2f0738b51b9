/* Keeps busy for a while at the end of a known call chain, which its argument chooses. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

#ifndef BURN_MS
#define BURN_MS 150
#endif
#define KEPT __attribute__((noinline, used))

/* In native_bare.S. */
void bare_saves_in_register(void (*callee)(void));
void bare_saves_on_stack(void (*callee)(void));
void misdescribed(void (*callee)(void));

static volatile unsigned long sink;

/* The time counts from the first call, since under emulation a program's start may use it up. */
static int is_done(void)
{
    static long end_ms;
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    long now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    end_ms = end_ms ?: now_ms + BURN_MS;
    return now_ms >= end_ms;
}

KEPT static void burn(void)
{
    while (!is_done())
        for (int i = 0; i < 200000; i++)
            sink += i;
}

KEPT static int compare(const void *left, const void *right)
{
    burn();
    return *(const int *)left - *(const int *)right;
}

/* Variable and over-aligned locals together need a CFA that is read from memory. */
KEPT static void realigned(size_t size)
{
    _Alignas(256) int numbers[2] = {2, 1};
    volatile char *scratch = alloca(size);
    scratch[0] = 1;
    qsort(numbers, 2, sizeof *numbers, compare);
    sink += numbers[0];
}

KEPT static void run_library(void)
{
    realigned(100 + sink % 8);
}

KEPT static void run_vdso(void)
{
    struct timespec now;
    while (!is_done())
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
}

KEPT static void handler(int number)
{
    burn();
    sink += number;
}

KEPT static void run_signal(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

KEPT static void run_alternate(void)
{
    enum { SIZE = 1 << 16 };
    sigaltstack(&(stack_t){.ss_sp = malloc(SIZE), .ss_size = SIZE}, NULL);
    run_signal();
}

KEPT static void *in_thread(void *unused)
{
    burn();
    return unused;
}

KEPT static void run_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
}

#ifdef __GLIBC__ /* musl has no contexts */
KEPT static void in_context(void)
{
    burn();
    sink++;
}

KEPT static void run_context(void)
{
    static char stack[1 << 16];
    ucontext_t home, away;
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    away.uc_link = &home;
    makecontext(&away, in_context, 0);
    swapcontext(&home, &away);
}
#else
#define run_context abort
#endif

KEPT static void second_hop(void)
{
    misdescribed(burn);
}

KEPT static void first_hop(void)
{
    bare_saves_on_stack(second_hop);
}

KEPT static void run_bare(void)
{
    bare_saves_in_register(first_hop);
}

KEPT static void call_generated(const void *code, size_t size)
{
    void *page =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    __builtin___clear_cache(memcpy(page, code, size), (char *)page + size);
    ((void (*)(void (*)(void)))page)(burn);
}

KEPT static void run_jit(void)
{
#ifdef __aarch64__
    /* str x30, [sp, #-16]!; blr x0; ldr x30, [sp], #16; ret */
    static const unsigned code[] = {0xf81f0ffe, 0xd63f0000, 0xf84107fe, 0xd65f03c0};
#else
    /* sub $8,%rsp; call *%rdi; add $8,%rsp; ret */
    static const char code[] = "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3";
#endif
    call_generated(code, sizeof code);
}

KEPT static void run_linked_jit(void)
{
    /* Two functions with frame pointers: the first calls the second, and that the argument. */
#ifdef __aarch64__
    static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0x94000003, 0xa8c17bfd, 0xd65f03c0,
                                    0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#else
    static const char code[] = "\x55\x48\x89\xe5\xe8\x02\0\0\0\x5d\xc3"
                               "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
#endif
    call_generated(code, sizeof code);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } chains[] = {
        {"library", run_library},     {"vdso", run_vdso},     {"signal", run_signal},
        {"alternate", run_alternate}, {"thread", run_thread}, {"context", run_context},
        {"bare", run_bare},           {"jit", run_jit},       {"linked_jit", run_linked_jit},
    };
    for (size_t i = 0; count == 2 && i < sizeof chains / sizeof *chains; i++)
        if (strcmp(arguments[1], chains[i].name) == 0)
            chains[i].run();
    return 0;
}
