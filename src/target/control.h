/* perf's --control: another program switches a run on and off through a pipe, and is answered. */
#pragma once

#include "base/error.h"
#include "base/observer.h"

/* A zeroed one is closed. */
struct control {
    bool is_open, owns_fds;
    int fd, ack_fd; /* -1 once its writers are gone, and for no answers */
    const struct observer *observer;
};

/* `text` is fifo:PATH[,PATH] or fd:NUMBER[,NUMBER]. */
struct error *control_open(struct control *control, const char *text,
                           const struct observer *observer) MUST_CHECK;
void control_deinit(struct control *control);

enum control_request { CONTROL_NOTHING, CONTROL_ENABLE, CONTROL_DISABLE, CONTROL_STOP };

/* Waits no longer than the timeout. Answer any request but CONTROL_NOTHING, once it is met. */
enum control_request control_receive(struct control *control, uint64_t timeout_ns);
void control_acknowledge(const struct control *control);
