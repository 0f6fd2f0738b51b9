#include "record/kernel/dithered_timers.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "events/perf_event.h"
#include "sys/interrupt.h"

/* The kernel runs no timer faster than this, whatever its limit for samples is. */
#define HIGHEST_RATE 100000
/* A change interrupts the timer's CPU, so it comes after this many ticks at the soonest. */
#define TICKS_FOR_A_CHANGE 32
#define CHANGE_INTERVAL_NS (48 * NS_PER_MS)
#define LONGEST_SLEEP_NS (2 * NS_PER_MS)

void dithered_timers_init(struct dithered_timers *timers, const struct perf_session *session)
{
    /* A shorter period must not get the timer throttled. */
    uint64_t highest = MIN(perf_max_sample_rate(), HIGHEST_RATE) / 2;
    vec_for_each (opened, &session->opened) {
        const struct perf_event_attr *attr = &session->plan->list.events.items[opened->event].attr;
        if (opened->pass || !sampling_is_timer(session->plan, opened->event) || !attr->freq ||
            attr->sample_freq > highest)
            continue;
        map_insert(&timers->place_of_id, opened->id)->value = timers->all.count;
        struct dither dither =
            dither_start(NS_PER_SECOND / attr->sample_freq, hash_u64(opened->id));
        vec_push(&timers->all, (struct dithered_timer){.fd = opened->fd, .dither = dither});
    }
}

void dithered_timers_deinit(struct dithered_timers *timers)
{
    vec_deinit(&timers->all);
    map_deinit(&timers->place_of_id);
}

bool dithered_timers_weigh(struct dithered_timers *timers, uint64_t id, uint64_t time,
                           uint64_t *period)
{
    const struct map_entry *place = map_find(&timers->place_of_id, id);
    if (!place)
        return true;
    struct dithered_timer *timer = &timers->all.items[place->value];
    timer->last_tick = time;
    if (time < timer->changed_at) {
        *period = dither_weigh(&timer->dither, timer->earlier_period);
        timer->dither.ticks = 0;
    } else {
        /* A change starts the timer anew, which on average loses half a period. */
        *period = dither_weigh(&timer->dither, timer->dither.period + timer->earlier_period / 2);
        timer->earlier_period = 0;
    }
    return *period;
}

uint64_t dithered_timers_limit_wait(const struct dithered_timers *timers, uint64_t timeout_ns)
{
    uint64_t left = timers->next_change - MIN(timers->next_change, monotonic_ns());
    return timers->all.count ? MIN(timeout_ns, ROUND_UP(left, NS_PER_MS)) : timeout_ns;
}

/*
 * The targets often wake the recorder, as by starting a thread. A timer that started anew just then
 * would always start at that point of their loop, so the moment is drawn beforehand.
 */
static bool await_change(struct dithered_timers *timers)
{
    uint64_t now = monotonic_ns();
    if (!timers->all.count || now + LONGEST_SLEEP_NS < timers->next_change)
        return false;
    if (now < timers->next_change)
        interrupt_sleep(timers->next_change - now);
    timers->next_change = now + CHANGE_INTERVAL_NS - hash_u64(now) % (CHANGE_INTERVAL_NS / 8);
    return true;
}

void dithered_timers_change(struct dithered_timers *timers, uint64_t weighed_until)
{
    if (!await_change(timers))
        return;
    vec_for_each (timer, &timers->all) {
        struct dither *dither = &timer->dither;
        /* After a change during a pause, the start of the next burst of work would get no tick. */
        bool is_running = timer->last_tick + dither->period >= weighed_until;
        if (dither->ticks < TICKS_FOR_A_CHANGE || !is_running)
            continue;
        uint64_t period = dither_draw(dither);
        if (ioctl(timer->fd, PERF_EVENT_IOC_PERIOD, &period))
            continue;
        timer->changed_at = monotonic_ns();
        timer->earlier_period = dither->period;
        dither->period = period;
    }
}
