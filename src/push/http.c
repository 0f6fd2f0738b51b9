#include "push/http.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "base/fs/file.h"
#include "base/text.h"
#include "push/limits.h"
#include "sys/library.h"

/* Macros of these names only count the arguments. */
#undef curl_easy_setopt
#undef curl_easy_getinfo

#define PUSH_PATH "/push.v1.PusherService/Push"

enum { LONGEST_REPLY = 1 << 18, LONGEST_REASON = 1000, LONGEST_RETRY_AFTER_SECONDS = 3600 };

#define LIBRARY_FUNCTIONS(X)                                                                       \
    X(curl_global_init)                                                                            \
    X(curl_easy_init)                                                                              \
    X(curl_easy_setopt)                                                                            \
    X(curl_easy_perform)                                                                           \
    X(curl_easy_getinfo)                                                                           \
    X(curl_easy_strerror)                                                                          \
    X(curl_easy_cleanup)                                                                           \
    X(curl_slist_append)                                                                           \
    X(curl_slist_free_all)                                                                         \
    X(curl_url)                                                                                    \
    X(curl_url_set)                                                                                \
    X(curl_url_get)                                                                                \
    X(curl_url_cleanup)                                                                            \
    X(curl_free)

static struct {
    LIBRARY_FUNCTIONS(LIBRARY_POINTER)
    bool is_ready;
} library;

struct server {
    CURL *curl;
    struct credentials credentials;
    char *tenant_header;
    struct buffer reply, reason;
    char failure[CURL_ERROR_SIZE];
    bool (*should_stop)(void *context);
    void *context;
};

static void load(void)
{
    void *handle = dlopen("libcurl.so.4", RTLD_NOW);
    if (!handle)
        handle = dlopen("libcurl-gnutls.so.4", RTLD_NOW);
    library.is_ready = handle LIBRARY_FUNCTIONS(AND_LIBRARY_FINDS) &&
                       library.curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

bool http_is_available(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return library.is_ready;
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(host, "localhost") == 0 || text_equals(host, "[::1]");
}

/* No message quotes the URL, which may hold a secret. */
static struct error *check_url(const char *url, bool *is_local)
{
    if (!text_starts_with(url, "http://") && !text_starts_with(url, "https://"))
        return error_usage("the URL lacks http:// or https://; write it like http://HOST:4040");
    const char *authority = strstr(url, "//") + 2;
    if (memchr(authority, '@', strcspn(authority, "/")))
        return error_usage("the URL holds credentials, which others can see in ps; set "
                           "CORECUT_PUSH_USER and CORECUT_PUSH_PASSWORD instead");
    if (strpbrk(url, "?#"))
        return error_usage("the URL has a query or a fragment; give the server's address alone");
    CURLU *parsed = library.curl_url();
    char *host = NULL;
    bool is_valid = *authority != '/' && !strpbrk(url, " \t\r\n") &&
                    library.curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
                    library.curl_url_get(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK;
    *is_local = is_valid && is_loopback(host);
    library.curl_free(host);
    library.curl_url_cleanup(parsed);
    return is_valid ? NULL : error_usage("the URL is malformed; write it like http://HOST:4040");
}

static struct error *check_tenant(const char *tenant)
{
    size_t length = 0;
    while (tenant[length] &&
           (isalnum((unsigned char)tenant[length]) || strchr("!-_.*'()", tenant[length])))
        length++;
    if (!length || tenant[length] || length > SERVER_LONGEST_TENANT)
        return error_usage("'%s' is no tenant id; use up to %d letters, digits and !-_.*'()",
                           tenant, SERVER_LONGEST_TENANT);
    return NULL;
}

static struct error *trust(struct server *server, const char *ca_file)
{
    if (!ca_file || !*ca_file)
        return NULL;
    SCOPED_FD int fd = open_regular_file(ca_file);
    if (fd < 0)
        return error_system(errno, "cannot read %s; name a file of PEM certificates with --ca-file",
                            ca_file);
    library.curl_easy_setopt(server->curl, CURLOPT_CAINFO, ca_file);
    return NULL;
}

static size_t keep_reply(const char *data, size_t size, size_t count, void *context)
{
    struct buffer *reply = context;
    buffer_add(reply, data, MIN(size * count, LONGEST_REPLY - reply->size));
    return size * count;
}

static int ask_whether_to_stop(void *context, curl_off_t to_receive UNUSED,
                               curl_off_t received UNUSED, curl_off_t to_send UNUSED,
                               curl_off_t sent UNUSED)
{
    const struct server *server = context;
    return server->should_stop(server->context);
}

static void configure(struct server *server, const struct server_options *options, bool is_local)
{
    size_t length = strlen(options->url);
    while (options->url[length - 1] == '/')
        length--;
    SCOPED_FREE char *url = xasprintf("%.*s%s", (int)length, options->url,
                                      strstr(options->url, PUSH_PATH) ? "" : PUSH_PATH);
    CURL *curl = server->curl;
    library.curl_easy_setopt(curl, CURLOPT_URL, url);
    library.curl_easy_setopt(curl, CURLOPT_USERAGENT, "corecut/" CORECUT_VERSION);
    library.curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    library.curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
                             (long)MIN(options->timeout_ns / NS_PER_MS + 1, INT32_MAX));
    library.curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, server->failure);
    library.curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_reply);
    library.curl_easy_setopt(curl, CURLOPT_WRITEDATA, &server->reply);
    library.curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, ask_whether_to_stop);
    library.curl_easy_setopt(curl, CURLOPT_XFERINFODATA, server);
    library.curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    /* If a connection that it has used before closes, libcurl sends again and does not say so. */
    library.curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, 1L);
    if (is_local)
        library.curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
}

struct error *server_create(const struct server_options *options, const struct observer *observer,
                            struct server **created)
{
    struct server *server = *created = xcalloc(1, sizeof *server);
    if (!http_is_available() || !(server->curl = library.curl_easy_init()))
        return error_new("push needs libcurl; install it with sudo apt install libcurl4");
    bool is_local = false;
    TRY(check_url(options->url, &is_local));
    if (options->tenant) {
        TRY(check_tenant(options->tenant));
        server->tenant_header = xasprintf("X-Scope-OrgID: %s", options->tenant);
    }
    server->credentials = (struct credentials){.token_file = options->token_file,
                                               .basic_auth_file = options->basic_auth_file};
    TRY(credentials_load(&server->credentials));
    bool is_encrypted = text_starts_with(options->url, "https:");
    if (server->credentials.header && !is_encrypted && !is_local)
        observer_note(observer, "the credentials travel unencrypted; use an https:// URL");
    if (is_encrypted)
        TRY(trust(server, options->ca_file ? options->ca_file : secure_getenv("SSL_CERT_FILE")));
    configure(server, options, is_local);
    return NULL;
}

void server_destroy(struct server *server)
{
    if (!server)
        return;
    if (server->curl)
        library.curl_easy_cleanup(server->curl);
    credentials_deinit(&server->credentials);
    free(server->tenant_header);
    buffer_deinit(&server->reply);
    buffer_deinit(&server->reason);
    free(server);
}

/* Pyroscope answers {"code": ..., "message": REASON}; a proxy before it may answer anything. */
static void add_message_of(struct buffer *out, const char *reply)
{
    json_t *root = json_loads(reply, 0, NULL);
    const char *message = json_string_value(json_object_get(root, "message"));
    buffer_add_string(out, message ? message : reply);
    json_decref(root);
}

static const char *reason_in(struct server *server, const char *reply)
{
    SCOPED(buffer_deinit) struct buffer message = {0};
    struct buffer *reason = &server->reason;
    add_message_of(&message, reply);
    reason->size = 0;
    credentials_redact(&server->credentials, reason, buffer_string(&message));
    reason->size = MIN(reason->size, LONGEST_REASON);
    while (reason->size && isspace((unsigned char)reason->data[reason->size - 1]))
        reason->size--;
    return reason->size ? buffer_string(reason) : "no reason given";
}

static CURLcode perform(struct server *server, const struct buffer *body)
{
    credentials_refresh(&server->credentials);
    const char *lines[] = {"Content-Type: application/json", "Connect-Protocol-Version: 1",
                           "Expect:", server->tenant_header, server->credentials.header};
    struct curl_slist *headers = NULL;
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        if (lines[i])
            headers = library.curl_slist_append(headers, lines[i]);
    library.curl_easy_setopt(server->curl, CURLOPT_HTTPHEADER, headers);
    library.curl_easy_setopt(server->curl, CURLOPT_POSTFIELDS, body->data ? body->data : "");
    library.curl_easy_setopt(server->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
    server->reply.size = 0;
    *server->failure = '\0';
    CURLcode code = library.curl_easy_perform(server->curl);
    library.curl_slist_free_all(headers);
    return code;
}

struct reply server_post(struct server *server, const struct buffer *body,
                         bool (*should_stop)(void *context), void *context)
{
    server->should_stop = should_stop;
    server->context = context;
    CURLcode code = perform(server, body);
    struct reply reply = {.is_untrusted = code == CURLE_PEER_FAILED_VERIFICATION ||
                                          code == CURLE_SSL_CACERT_BADFILE};
    /* A status is the server's verdict, even if the rest of its reply was lost. */
    library.curl_easy_getinfo(server->curl, CURLINFO_RESPONSE_CODE, &reply.status);
    curl_off_t seconds = 0, uploaded = 0;
    library.curl_easy_getinfo(server->curl, CURLINFO_SIZE_UPLOAD_T, &uploaded);
    reply.was_sent = (size_t)uploaded >= body->size;
    library.curl_easy_getinfo(server->curl, CURLINFO_RETRY_AFTER, &seconds);
    if (seconds > 0)
        reply.retry_after_ns = MIN(seconds, LONGEST_RETRY_AFTER_SECONDS) * NS_PER_SECOND;
    if (reply.status >= 200) {
        reply.reason = reason_in(server, buffer_string(&server->reply));
        return reply;
    }
    reply.status = 0;
    reply.reason = code == CURLE_ABORTED_BY_CALLBACK ? "it did not answer in time"
                   : *server->failure                ? server->failure
                                                     : library.curl_easy_strerror(code);
    return reply;
}
