#include "agent/cpudist/timer_store.h"

#include <stdlib.h>

/* Threads end without the GIL. Nothing waits for Python while it holds this. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map timers; /* by address */
static pthread_key_t key;
static bool has_key, is_closed;
static void (*tell_of_end)(struct timer *timer);

static void destroy(struct timer *timer)
{
    map_deinit(&timer->parked);
    free(timer);
}

static void end_thread(void *timer)
{
    this_timer = NULL;
    pthread_mutex_lock(&lock);
    bool is_ours = map_remove(&timers, (uintptr_t)timer);
    pthread_mutex_unlock(&lock);
    if (is_ours) {
        tell_of_end(timer);
        destroy(timer);
    }
}

void timer_store_open(void (*on_thread_end)(struct timer *timer))
{
    tell_of_end = on_thread_end;
    has_key = pthread_key_create(&key, end_thread) == 0;
}

struct timer *timer_store_add(void)
{
    pthread_mutex_lock(&lock);
    struct timer *timer = !is_closed && map_make_room(&timers) ? calloc(1, sizeof *timer) : NULL;
    if (timer)
        map_insert(&timers, (uintptr_t)timer)->pointer = timer;
    if (timer && has_key)
        pthread_setspecific(key, timer);
    pthread_mutex_unlock(&lock);
    return timer;
}

void timer_store_close(void)
{
    /* A preloaded agent comes once, and looks at its timers on the way out of the process. */
    if (!IS_VISITOR)
        return;
    pthread_mutex_lock(&lock);
    is_closed = true;
    map_for_each (entry, &timers)
        if (!__atomic_load_n(&((struct timer *)entry->pointer)->is_busy, __ATOMIC_ACQUIRE))
            destroy(entry->pointer);
    map_deinit(&timers);
    if (has_key)
        pthread_key_delete(key);
    has_key = false;
    pthread_mutex_unlock(&lock);
}

void timer_store_recover(void)
{
    /* Its holder was left behind, perhaps in the middle of a change. */
    if (pthread_mutex_trylock(&lock) != 0)
        timers = (struct map){0};
    pthread_mutex_init(&lock, NULL);
    if (is_closed)
        this_timer = NULL;
}
