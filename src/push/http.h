/* Posts requests to one Pyroscope server, through libcurl, which is loaded on demand. */
#pragma once

#include "base/alloc.h"
#include "base/observer.h"
#include "push/credentials.h"

struct server_options {
    const char *url;
    const char *tenant, *ca_file, *token_file, *basic_auth_file; /* may be NULL */
    uint64_t timeout_ns;                                         /* for one request */
};

struct reply {
    long status; /* 0 if none came */
    /* The server's own, or the network's. Lasts until the next request. */
    const char *reason;
    uint64_t retry_after_ns;
    bool was_sent;     /* the whole request left this machine */
    bool is_untrusted; /* the certificate could not be verified */
};

struct server;

bool http_is_available(void);
/* Checks the options, and connects to nothing. */
struct error *server_create(const struct server_options *options, const struct observer *observer,
                            struct server **created) MUST_CHECK;
/* Accepts NULL. */
void server_destroy(struct server *server);
DEFINE_SCOPED(server)

/* `should_stop` is asked about once a second. */
struct reply server_post(struct server *server, const struct buffer *body,
                         bool (*should_stop)(void *context), void *context);
