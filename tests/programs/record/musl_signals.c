/* Uses each of the three signals that musl keeps for itself, and burns CPU after each. */
#include <assert.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define PART static __attribute__((noinline)) void

static volatile unsigned long sink;
static sem_t fired;

PART burn(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
        for (int i = 0; i < 2000000; i++)
            sink += i;
}

static void on_timer(union sigval unused)
{
    (void)unused;
    sem_post(&fired);
}

PART with_a_timer(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer};
    sem_init(&fired, 0, 0);
    assert(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000000}, NULL);
    assert(sem_wait(&fired) == 0);
    burn();
    sink++;
}

static void *sleep_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

PART after_cancelling(void)
{
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, sleep_for_ever, NULL);
    pthread_cancel(thread);
    assert(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
    burn();
    sink++;
}

PART after_changing_ids(void)
{
    assert(setgid(getgid()) == 0);
    burn();
    sink++;
}

int main(void)
{
    with_a_timer();
    after_cancelling();
    after_changing_ids();
    return 0;
}
