#include "push/sender.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/containers/hash.h"
#include "push/limits.h"
#include "sys/interrupt.h"

#define FIRST_BACKOFF_NS (250 * NS_PER_MS)
#define LONGEST_BACKOFF_NS (30 * NS_PER_SECOND)
#define LONGEST_HURRIED_BACKOFF_NS (2 * NS_PER_SECOND)
#define LOOK_EVERY_NS (100 * NS_PER_MS)

enum { UNAUTHORIZED = 401, FORBIDDEN = 403, NOT_FOUND = 404, TOO_MANY_REQUESTS = 429 };

void sender_hurry(struct sender *sender)
{
    sender->signals_before_hurry = interrupt_count();
    sender->hurried_at = monotonic_ns();
}

static uint64_t deadline_of(const struct sender *sender)
{
    uint64_t hurried_at = sender->hurried_at;
    if (!hurried_at)
        return UINT64_MAX;
    if (interrupt_count() > sender->signals_before_hurry)
        return 0;
    return MAX(hurried_at, sender->last_progress) + sender->patience_ns;
}

static bool is_out_of_time(void *sender)
{
    return monotonic_ns() >= deadline_of(sender);
}

static char *remedy_for(const struct sender *sender, const struct reply *reply,
                        const struct parcel *parcel)
{
    if (reply->status / 100 == 3)
        return xstrdup("; credentials are not sent on to another address, so give the final URL");
    if (reply->status == UNAUTHORIZED || reply->status == FORBIDDEN)
        return xstrdup("; check the credentials and --tenant");
    if (reply->status == NOT_FOUND)
        return xstrdup("; check that --url is Pyroscope's own address");
    uint64_t now = clock_ns(CLOCK_REALTIME);
    uint64_t age = now > parcel->time ? now - parcel->time : 0;
    if (age > SERVER_OLDEST_NS)
        return xasprintf("; the samples are %.1f hours old, and by default the server takes none "
                         "older than an hour: %s",
                         (double)age / SERVER_OLDEST_NS, sender->remedy_for_age);
    if (strstr(reply->reason, "ingestion window"))
        return xstrdup(
            "; the samples are older or newer than the server accepts: check both clocks");
    return xstrdup("");
}

static void note_failure(const struct sender *sender, const struct reply *reply, bool is_last)
{
    const char *plan = is_last ? "" : "; trying again";
    if (is_last && reply->retry_after_ns)
        observer_note(sender->observer,
                      "the server answers %ld (%s) and asks for a pause of %" PRIu64
                      " seconds; to wait that long, raise --patience",
                      reply->status, reply->reason, reply->retry_after_ns / NS_PER_SECOND);
    else if (reply->status)
        observer_note(sender->observer, "the server answers %ld (%s)%s", reply->status,
                      reply->reason, plan);
    else if (reply->is_untrusted)
        observer_note(sender->observer,
                      "the server cannot be trusted (%s); check the URL, or name its certificate "
                      "authority with --ca-file",
                      reply->reason);
    else
        observer_note(sender->observer, "cannot reach the server (%s)%s", reply->reason, plan);
}

static void plan_retry(struct sender *sender, const struct reply *reply)
{
    uint64_t now = monotonic_ns();
    bool is_last = now + reply->retry_after_ns >= deadline_of(sender);
    if (!sender->failures++ || reply->status != sender->last_status ||
        reply->is_untrusted != sender->is_untrusted || (is_last && reply->retry_after_ns))
        note_failure(sender, reply, is_last);
    sender->last_status = reply->status;
    sender->is_untrusted = reply->is_untrusted;
    sender->backoff_ns = MIN(MAX(2 * sender->backoff_ns, FIRST_BACKOFF_NS), LONGEST_BACKOFF_NS);
    /* Machines that failed together should not all come back together. */
    sender->retry_at = now + sender->backoff_ns - hash_u64(now) % (sender->backoff_ns / 4);
    sender->server_retry_at = now + reply->retry_after_ns;
    sender->failed_at = now;
}

enum delivery sender_try(struct sender *sender, const struct parcel *parcel)
{
    struct reply reply = server_post(sender->server, &parcel->body, is_out_of_time, sender);
    uint64_t hash = hash_bytes(parcel->body.data, parcel->body.size);
    if (!reply.status || reply.status == TOO_MANY_REQUESTS || reply.status / 100 == 5) {
        /* A 5xx may be a timeout, of the server or of a proxy, after the profile was stored. */
        if (reply.was_sent && reply.status != TOO_MANY_REQUESTS)
            sender->doubted = hash;
        plan_retry(sender, &reply);
        return TRY_AGAIN;
    }
    uint64_t failures = sender->failures;
    sender->failures = sender->backoff_ns = 0;
    sender->is_untrusted = false;
    sender->last_progress = monotonic_ns();
    if (reply.status / 100 == 2) {
        if (failures)
            observer_note(sender->observer, "the server takes profiles again, at attempt %" PRIu64,
                          failures + 1);
        if (hash == sender->doubted)
            observer_note(sender->observer,
                          "%" PRIu64 " samples were sent more than once; if an earlier attempt "
                          "was stored too, the server may count them again",
                          parcel->samples);
        sender->sent += parcel->samples;
        return DELIVERED;
    }
    SCOPED_FREE char *remedy = remedy_for(sender, &reply, parcel);
    observer_note(sender->observer, "the server refused %" PRIu64 " samples with %ld (%s)%s",
                  parcel->samples, reply.status, reply.reason, remedy);
    sender->refused += parcel->samples;
    return REFUSED;
}

bool sender_wait(struct sender *sender)
{
    for (;;) {
        uint64_t now = monotonic_ns(), due = sender->retry_at;
        if (sender->hurried_at)
            due = MIN(due, sender->failed_at + LONGEST_HURRIED_BACKOFF_NS);
        due = MAX(due, sender->server_retry_at);
        if (MAX(now, due) >= deadline_of(sender) || (sender->hurried_at && sender->is_untrusted))
            return false;
        if (now >= due)
            return true;
        interrupt_sleep(MIN(due - now, LOOK_EVERY_NS));
    }
}
