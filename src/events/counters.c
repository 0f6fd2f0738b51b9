#include "events/counters.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { VALUE, ENABLED, RUNNING };

void counters_deinit(struct counters *counters)
{
    vec_for_each (counter, &counters->open)
        close(counter->fd);
    vec_deinit(&counters->open);
    vec_deinit(&counters->lacking);
}

static struct error *open_counter(const struct counters *counters, struct event_spec *event,
                                  struct perf_target target, int *fd)
{
    struct perf_event_attr *attr = &event->attr;
    attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr->freq = false;
    attr->sample_period = 0;
    attr->inherit = counters->inherit && target.cpu < 0;
    /* A group's members run whenever their leader does. */
    attr->disabled = target.group_fd < 0;
    attr->enable_on_exec = attr->disabled && counters->start_on_exec;
    struct error *error = perf_event_open(event, target, fd);
    if (!error || target.group_fd < 0 || !event->weak_group)
        return error;
    error_destroy(error);
    target.group_fd = -1;
    return open_counter(counters, event, target, fd);
}

struct error *counters_add_place(struct counters *counters, struct perf_target place)
{
    vec_extend_to(&counters->lacking, counters->list->events.count);
    for (uint32_t index = 0; index < counters->list->events.count; index++) {
        struct event_spec *event = &counters->list->events.items[index];
        if (event->leader == index)
            place.group_fd = -1;
        if (event->attr.type == EVENT_TYPE_TOOL || counters->lacking.items[index] ||
            !event_runs_on(event, place.cpu))
            continue;
        int fd;
        struct error *error = open_counter(counters, event, place, &fd);
        if (!error) {
            vec_push(&counters->open, (struct counter){.fd = fd, .event = index, .tid = place.tid});
            place.group_fd = place.group_fd < 0 ? fd : place.group_fd;
        } else if (perf_error_is_missing_event(error)) {
            counters->lacking.items[index] = true;
            observer_note(counters->observer, "%s", error->message);
        } else if (error->system_error != ESRCH) {
            return error;
        }
        error_destroy(error);
    }
    return NULL;
}

void counters_switch(const struct counters *counters, bool on)
{
    /* Backwards, so that a leader starts a group that is whole. */
    for (size_t at = counters->open.count; at--;)
        ioctl(counters->open.items[at].fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void counters_read(struct counters *counters, pid_t tid, struct count *counts)
{
    for (size_t event = 0; event < counters->list->events.count; event++)
        counts[event] = (struct count){.is_supported = event >= counters->lacking.count ||
                                                       !counters->lacking.items[event]};
    vec_for_each (counter, &counters->open) {
        uint64_t now[COUNT_OF(counter->last)];
        if (tid && counter->tid != tid)
            continue;
        if (read(counter->fd, now, sizeof now) != sizeof now)
            continue; /* a pinned event that found no counter */
        uint64_t enabled = now[ENABLED] - counter->last[ENABLED];
        uint64_t running = now[RUNNING] - counter->last[RUNNING];
        double value = (double)(now[VALUE] - counter->last[VALUE]);
        if (running && running < enabled && !counters->unscaled)
            value *= (double)enabled / running;
        counts[counter->event].value += value;
        counts[counter->event].enabled_ns += enabled;
        counts[counter->event].running_ns += running;
        memcpy(counter->last, now, sizeof now);
    }
}
