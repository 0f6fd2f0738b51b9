/*
 * libdebuginfod waits 90 seconds three times for each file, and calls nothing back before the first
 * byte. So it runs on a thread of its own, which is left behind if the server is too slow.
 */
#include "object/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/background.h"
#include "base/text.h"

enum {
    USUAL_TIMEOUT_SECONDS = 30,
    LEAST_BYTES_PER_SECOND = 100 * 1000, /* as in the library's own rule */
    SECONDS_BETWEEN_NOTES = 10,
};

/* As libdebuginfod calls them, in the names of its functions and in its cache. */
static const char *const kind_names[] = {
    [DEBUGINFOD_DEBUG_FILE] = "debuginfo", [DEBUGINFOD_EXECUTABLE] = "executable"};

/* There is one at a time. It is static, since a thread that is left behind still uses it. */
static struct download {
    enum debuginfod_kind kind;
    struct build_id id;
    long received, size; /* atomic; the size is 0 if it is not known */
    int result;          /* a descriptor, or minus an errno */
    char *path;
} download;

static pthread_mutex_t download_lock = PTHREAD_MUTEX_INITIALIZER;
static const struct observer *download_observer;
static bool has_given_up;

/* The part of libdebuginfod's stable interface that is used, so that building needs no header. */
typedef void *begin_function(void);
typedef int progress_function(void *client, long received, long size);
typedef void set_progress_function(void *client, progress_function *progress);
typedef int find_function(void *client, const unsigned char *id, int size, char **path);
typedef void end_function(void *client);

const struct observer *debuginfod_set_observer(const struct observer *observer)
{
    const struct observer *before = download_observer;
    download_observer = observer;
    return before;
}

static int note_progress(void *client UNUSED, long received, long size)
{
    __atomic_store_n(&download.received, received, __ATOMIC_RELAXED);
    __atomic_store_n(&download.size, size, __ATOMIC_RELAXED);
    return 0;
}

static void *run_download(void *unused UNUSED)
{
    /* The caller may have taken a target's rights, but the cache of downloads is ours. */
    setfsuid(geteuid());
    setfsgid(getegid());
    /* It stays loaded: the libraries behind it do not survive being unloaded. */
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        return NULL;
    begin_function *begin = dlsym(library, "debuginfod_begin");
    set_progress_function *set_progress = dlsym(library, "debuginfod_set_progressfn");
    end_function *end = dlsym(library, "debuginfod_end");
    SCOPED_FREE char *find_name = xasprintf("debuginfod_find_%s", kind_names[download.kind]);
    find_function *find = dlsym(library, find_name);
    void *client = begin && set_progress && end && find ? begin() : NULL;
    if (!client)
        return NULL;
    set_progress(client, note_progress);
    download.result = find(client, download.id.bytes, download.id.size, &download.path);
    end(client);
    return NULL;
}

/* 0 for none. */
static uint64_t timeout_seconds(void)
{
    const char *chosen = getenv("DEBUGINFOD_TIMEOUT");
    return chosen ? (uint64_t)MAX(strtol(chosen, NULL, 10), 0) : USUAL_TIMEOUT_SECONDS;
}

static bool ends_within_a_second(struct background *thread)
{
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_sec++;
    return pthread_timedjoin_np(thread->thread, NULL, &end) == 0;
}

/* False if the server is too slow. */
static bool wait_for_download(struct background *thread, const char *subject)
{
    uint64_t timeout = timeout_seconds();
    long checked = 0;
    for (uint64_t seconds = 1; !ends_within_a_second(thread); seconds++) {
        long received = __atomic_load_n(&download.received, __ATOMIC_RELAXED);
        long size = __atomic_load_n(&download.size, __ATOMIC_RELAXED);
        if (seconds == 1)
            observer_note(download_observer, "fetching %s from debuginfod", subject);
        if (timeout && seconds % timeout == 0) {
            if (received - checked < (long)timeout * LEAST_BYTES_PER_SECOND)
                return false;
            checked = received;
        }
        if (seconds % SECONDS_BETWEEN_NOTES == 0 && size > 0)
            observer_note(download_observer, "fetching %s: %.1f of %.1f MB", subject,
                          (double)received / 1e6, (double)size / 1e6);
    }
    return download.result != -ETIME;
}

static struct elf_file *download_file(enum debuginfod_kind kind, const struct build_id *id,
                                      const char *subject)
{
    download = (struct download){.kind = kind, .id = *id, .result = -ENOSYS};
    struct background thread;
    if (!background_start(&thread, run_download, NULL))
        return NULL;
    has_given_up = !wait_for_download(&thread, subject);
    if (has_given_up) {
        observer_note(download_observer,
                      "debuginfod timed out on %s, so nothing more is fetched and names may be "
                      "missing; check DEBUGINFOD_URLS, or raise DEBUGINFOD_TIMEOUT from %" PRIu64
                      " seconds",
                      subject, timeout_seconds());
        return NULL;
    }
    SCOPED_FREE char *path = download.path;
    SCOPED_FD int fd = MAX(download.result, -1);
    struct elf_file *file = NULL;
    error_destroy(fd < 0 ? NULL : elf_file_open_fd(fd, path, &file));
    if (file && build_id_equals(id, &file->build_id))
        return file;
    elf_file_destroy(file);
    return NULL;
}

/* The library cannot be asked to look only in its cache. */
static struct elf_file *open_earlier_download(enum debuginfod_kind kind, const struct build_id *id)
{
    static const char *const caches[][2] = {{"DEBUGINFOD_CACHE_PATH", ""},
                                            {"HOME", "/.debuginfod_client_cache"},
                                            {"XDG_CACHE_HOME", "/debuginfod_client"},
                                            {"HOME", "/.cache/debuginfod_client"}};
    struct elf_file *file = NULL;
    for (size_t i = 0; !file && i < COUNT_OF(caches); i++) {
        const char *folder = getenv(caches[i][0]);
        if (!folder)
            continue;
        SCOPED_FREE char *path =
            xasprintf("%s%s/%s/%s", folder, caches[i][1], build_id_text(id).hex, kind_names[kind]);
        file = elf_file_open_matching(path, id);
    }
    return file;
}

struct elf_file *debuginfod_fetch(enum debuginfod_kind kind, const struct build_id *id,
                                  const char *name)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers || !id->size)
        return NULL;
    SCOPED_FREE char *subject = xasprintf(
        kind == DEBUGINFOD_DEBUG_FILE ? "the debug file of %s" : "%s", text_base_name(name));
    pthread_mutex_lock(&download_lock);
    struct elf_file *file =
        has_given_up ? open_earlier_download(kind, id) : download_file(kind, id, subject);
    pthread_mutex_unlock(&download_lock);
    return file;
}
