/* Decides what a reply means, and when to try again. */
#pragma once

#include <stdatomic.h>

#include "push/http.h"
#include "push/parcel.h"

enum delivery { DELIVERED, REFUSED, TRY_AGAIN };

/* Zero it, and set the first members. One thread uses it, and any may call sender_hurry. */
struct sender {
    struct server *server;
    const struct observer *observer;
    uint64_t patience_ns;
    const char *remedy_for_age;

    uint64_t sent, refused; /* samples */
    uint64_t doubted;       /* the hash of the last request whose fate is unknown */
    bool is_untrusted;      /* the last attempt failed on the certificate */
    uint64_t last_progress, failed_at, backoff_ns, retry_at, server_retry_at;
    uint64_t failures;
    long last_status;
    _Atomic uint64_t hurried_at;
    _Atomic unsigned signals_before_hurry;
};

/* One attempt. Tells the observer of refusals, and when an outage starts and ends. */
enum delivery sender_try(struct sender *sender, const struct parcel *parcel);
/* Waits until the next attempt is due. False if it is time to give up. */
bool sender_wait(struct sender *sender);
/* From now on, give up after `patience_ns` without progress, or at one more signal. */
void sender_hurry(struct sender *sender);
