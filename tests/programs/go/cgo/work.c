/* The C side. It keeps no frame pointers, and puts their register to other use. */
#include <pthread.h>
#include <time.h>

#define APART __attribute__((noinline))
#ifdef __x86_64__
#define SPOIL_FRAME_POINTER() __asm__ volatile("xor %%ebp, %%ebp" : : : "rbp")
#else
#define SPOIL_FRAME_POINTER()
#endif

void Callback(void);

APART void c_spin(void)
{
    SPOIL_FRAME_POINTER();
    for (volatile int i = 0; i < 1000000; i++)
        continue;
}

APART void c_work(void)
{
    c_spin();
}

APART void c_calls_back(void)
{
    SPOIL_FRAME_POINTER();
    Callback();
}

static void *c_thread(void *result)
{
    c_calls_back();
    return result;
}

void c_starts_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, c_thread, NULL) == 0)
        pthread_join(thread, NULL);
}

long c_cpu_ms(void)
{
    return clock() / (CLOCKS_PER_SEC / 1000);
}
