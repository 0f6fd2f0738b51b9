#include "record/watch/watcher.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "record/watch/look.h"
#include "sys/priority.h"

/* A thread that has not stopped by then is sampled when it does, and the others go first. */
#define HOLD_PATIENCE (20 * NS_PER_MS)
#define LONGEST_PERIOD (250 * NS_PER_MS)

/* With many threads the looks become rarer, and take one part in so many of a core. */
enum { COST_SHARE = 16 };
/* So many come at the first period. From then on, the period grows with the age. */
enum { EARLY_LOOKS = 250 };
/* While the recorder is this far behind, as when it is stopped, the targets are left alone. */
enum { LARGEST_BACKLOG = 32 << 20 };

struct watcher {
    struct looker looker;
    int socket, stops_fd;
    size_t sent; /* of looker.out */
    bool has_started, is_dismissed;
};

static void send_some(struct watcher *watcher)
{
    struct buffer *out = &watcher->looker.out;
    while (watcher->sent < out->size) {
        ssize_t size = send(watcher->socket, out->data + watcher->sent, out->size - watcher->sent,
                            MSG_NOSIGNAL | MSG_DONTWAIT);
        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (size < 0)
            break;
        watcher->sent += size;
    }
    out->size = watcher->sent = 0;
}

static void take_orders(struct watcher *watcher)
{
    struct watch_order order;
    ssize_t size;
    while ((size = recv(watcher->socket, &order, sizeof order, MSG_DONTWAIT)) == sizeof order) {
        watcher->has_started = true;
        stack_reader_set_epoch(watcher->looker.reader, order.python_epoch);
        if (order.pid)
            watched_add_process(&watcher->looker.set, order.pid);
    }
    watcher->is_dismissed = size >= 0 || errno != EAGAIN;
}

/* Returns at `until`, or once anything has happened. */
static void wait_until(struct watcher *watcher, uint64_t until, bool minds_recorder)
{
    uint64_t left = until - MIN(monotonic_ns(), until);
    struct pollfd waits[] = {{.fd = watcher->stops_fd, .events = POLLIN},
                             {.fd = minds_recorder ? watcher->socket : -1,
                              .events = POLLIN | (watcher->looker.out.size ? POLLOUT : 0)}};
    struct timespec timeout = {.tv_sec = (time_t)(left / NS_PER_SECOND),
                               .tv_nsec = (long)(left % NS_PER_SECOND)};
    ppoll(waits, COUNT_OF(waits), &timeout, NULL);
    if (waits[0].revents) {
        look_at_stopped(&watcher->looker);
        struct signalfd_siginfo signal;
        if (read(watcher->stops_fd, &signal, sizeof signal) > 0)
            look_at_stopped(&watcher->looker);
    }
    if (waits[1].revents & POLLOUT)
        send_some(watcher);
    if (waits[1].revents & ~POLLOUT)
        take_orders(watcher);
}

static void look_at_all(struct watcher *watcher, u32_vec *tids)
{
    struct looker *looker = &watcher->looker;
    watched_find_new(&looker->set, monotonic_ns());
    tids->count = 0;
    map_for_each (entry, &looker->set.threads)
        vec_push(tids, entry->key);
    vec_for_each (tid, tids) {
        if (!look_at(looker, map_find_pointer(&looker->set.threads, *tid)))
            continue;
        uint64_t until = monotonic_ns() + HOLD_PATIENCE;
        while (hold_is_pending(&looker->holder, (pid_t)*tid) && monotonic_ns() < until)
            wait_until(watcher, until, false);
    }
    send_some(watcher);
}

static uint64_t period_at(const struct watcher_settings *settings, uint64_t age)
{
    return MIN(MAX(settings->first_period ?: settings->period, age / EARLY_LOOKS),
               settings->period);
}

static void watch(struct watcher *watcher)
{
    struct looker *looker = &watcher->looker;
    const struct watcher_settings *settings = looker->settings;
    looker->set.follows_new = settings->follows_new;
    looker->set.last_id = settings->last_id;
    looker->set.searched_at = monotonic_ns();
    vec_for_each (pid, &settings->pids)
        watched_add_process(&looker->set, (pid_t)*pid);
    vec_for_each (tid, &settings->tids)
        watched_add_thread(&looker->set, (pid_t)*tid);
    if (settings->first_period)
        look_ahead(looker);
    SCOPED(vec_deinit) u32_vec tids = {0};
    uint64_t start = monotonic_ns();
    uint64_t due = start;
    for (uint64_t usual_cost = 0; !watcher->is_dismissed;) {
        /* The pauses vary, so that they cannot fall in step with the program. */
        due = MAX(due + looker->period * 3 / 4, monotonic_ns() + looker->period / 4) +
              hash_u64(due) % (looker->period / 2);
        do
            wait_until(watcher, due, true);
        while (monotonic_ns() < due && !watcher->is_dismissed);
        if (looker->out.size > LARGEST_BACKLOG || watcher->is_dismissed)
            continue;
        uint64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        look_at_all(watcher, &tids);
        /* One costly pass, as when an interpreter is sought, does not slow the next. */
        uint64_t cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - before;
        usual_cost = (7 * usual_cost + MIN(cost, 4 * MAX(usual_cost, looker->period / 16))) / 8;
        uint64_t wanted = period_at(settings, monotonic_ns() - start);
        uint64_t affordable = usual_cost * COST_SHARE * wanted / settings->usual_period;
        looker->period = MAX(wanted, MIN(affordable, LONGEST_PERIOD));
    }
}

static int open_stops(void)
{
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    return signalfd(-1, &stops, SFD_NONBLOCK | SFD_CLOEXEC);
}

void watcher_run(const struct watcher_settings *settings, int socket)
{
    struct watcher watcher = {.looker = {.settings = settings, .period = period_at(settings, 0)},
                              .socket = socket,
                              .stops_fd = settings->holds_runners ? open_stops() : -1};
    struct looker *looker = &watcher.looker;
    looker->reader = stack_reader_create(&looker->out);
    priority_raise();
    while (!watcher.has_started && !watcher.is_dismissed)
        wait_until(&watcher, monotonic_ns() + NS_PER_SECOND, true);
    watch(&watcher);
    look_back(looker);
    while (looker->out.size) {
        wait_until(&watcher, monotonic_ns() + NS_PER_MS, false);
        send_some(&watcher);
    }
    shutdown(socket, SHUT_WR);
    /* To let go of a thread in the middle of a call would spoil it, however long that takes. */
    while (looker->holder.traced.count)
        wait_until(&watcher, monotonic_ns() + NS_PER_SECOND, false);
    looker_deinit(looker);
    scoped_close(&watcher.stops_fd);
}
