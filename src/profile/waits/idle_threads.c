/*
 * Finds the threads that wait for work. One that is stuck in a request uses no CPU either, so this
 * goes by where a thread waits. What a thread ran, and what it waited for in a job, always stays.
 */
#include "base/alloc.h"
#include "base/percent.h"
#include "base/text.h"
#include "profile/waits/steps.h"

enum {
    THROUGHOUT_PERCENT = 90,
    MOST_OWN_FRAMES = 2, /* of a native pool's thread: its function, and the queue's */
};

enum idleness {
    NOT_IDLE,
    IDLE,            /* a library's pool has no job for it */
    IDLE_IF_LASTING, /* a library's thread waits in its own loop */
    IDLE_IF_POOLED,  /* only if it lasts, and another thread waits in the same place */
};

struct place {
    enum idleness idleness;
    uint64_t key; /* equal for the threads of one pool */
};

struct search {
    struct profile *profile;
    struct packages *packages;
    bool has_own_python;
    struct map python_processes;
    struct map totals, resting; /* periods, by thread */
    struct map members;         /* a set of places' keys with threads */
    struct map pool_sizes;      /* by a place's key */
    VEC(struct place) places;   /* by entry */
};

static void search_deinit(struct search *search)
{
    map_deinit(&search->python_processes);
    map_deinit(&search->totals);
    map_deinit(&search->resting);
    map_deinit(&search->members);
    map_deinit(&search->pool_sizes);
    vec_deinit(&search->places);
}

struct named_frame {
    const struct function *function;
    const char *name; /* without its class */
    const char *file, *package;
    enum code_kind kind;
};

static struct named_frame name_frame(struct packages *packages, frame_id frame)
{
    const struct catalog *catalog = packages->catalog;
    struct package package = package_of_frame(packages, frame);
    const struct function *function = catalog_function_of(catalog, frame);
    const char *name = catalog_text(catalog, function_bare_name(function));
    const char *dot = strrchr(name, '.');
    return (struct named_frame){.function = function,
                                .name = dot ? dot + 1 : name,
                                .file = catalog_module_name(catalog, function->module),
                                .package = catalog_text(catalog, package.name),
                                .kind = package.kind};
}

static bool is_python(struct named_frame frame)
{
    return frame.function->layer == LAYER_PYTHON && frame.kind != CODE_MARK;
}

static bool starts_threads(struct named_frame frame)
{
    return text_equals(frame.file, "threading.py") ||
           text_equals(frame.file, "multiprocessing/process.py");
}

static bool takes_from_queue(struct named_frame frame)
{
    if (!is_python(frame))
        return text_starts_with(frame.name, "_queue_") || text_starts_with(frame.file, "_queue.");
    return text_equals(frame.name, "get") && (text_equals(frame.file, "queue.py") ||
                                              text_equals(frame.file, "multiprocessing/queues.py"));
}

/* The standard library's means of waiting, which tell of no job. */
static bool only_waits(struct named_frame frame)
{
    return starts_threads(frame) || text_equals(frame.file, "queue.py") ||
           text_equals(frame.file, "selectors.py") ||
           text_starts_with(frame.file, "multiprocessing/") ||
           text_equals(frame.file, "concurrent/futures/process.py");
}

/* These wait on a pipe, or in C code that may have no name. */
static bool serves_standard_pool(struct named_frame frame)
{
    if (text_equals(frame.file, "multiprocessing/pool.py"))
        return text_starts_with(frame.name, "_handle_");
    return text_equals(frame.file, "concurrent/futures/thread.py") &&
           text_equals(frame.name, "_worker");
}

/* Where a server or a helper process waits for a request, a signal or its parent. */
static const struct server_loop {
    const char *file, *function; /* no function stands for all */
    bool reads;                  /* a blocking read is then such a wait too */
} server_loops[] = {
    {.file = "gunicorn/arbiter.py"},
    {.file = "gunicorn/ctl/server.py"},
    {.file = "gunicorn/workers/sync.py"},
    {.file = "gunicorn/workers/gthread.py"},
    {.file = "uvicorn/supervisors/multiprocess.py", .reads = true},
    {.file = "ipykernel/thread.py", .function = "run"},
    {.file = "ipykernel/control.py", .function = "run"},
    {.file = "ipykernel/heartbeat.py", .function = "run"},
    {.file = "ipykernel/iostream.py", .function = "_thread_main"},
    {.file = "ipykernel/iostream.py", .function = "_watch_pipe_fd", .reads = true},
    {.file = "IPython/core/history.py", .function = "run"},
    {.file = "multiprocessing/forkserver.py", .function = "main"},
    {.file = "multiprocessing/resource_tracker.py", .function = "main", .reads = true},
};

/* The innermost Python frame decides, past those that only pass a wait on. */
static bool waits_in_server(struct packages *packages, struct stack stack, enum wait_kind kind)
{
    for (size_t at = 0; kind != WAIT_FOR_GIL && kind != WAIT_FOR_CPU && at < stack.depth; at++) {
        struct named_frame frame = name_frame(packages, stack.frames[at]);
        if (!is_python(frame) || text_starts_with(frame.file, "asyncio/") ||
            text_equals(frame.file, "tornado/platform/asyncio.py") ||
            text_equals(frame.file, "zmq/sugar/__init__.py") ||
            text_equals(frame.file, "multiprocessing/connection.py") ||
            (only_waits(frame) && !text_starts_with(frame.file, "multiprocessing/")))
            continue;
        for (size_t i = 0; i < COUNT_OF(server_loops); i++) {
            const struct server_loop *loop = &server_loops[i];
            if (text_equals(frame.file, loop->file) &&
                text_equals(frame.name, loop->function ?: frame.name))
                return loop->reads || kind != WAIT_FOR_OTHER;
        }
        break;
    }
    return false;
}

/* The index of the function that the thread, or the child process, was started with; or NO_ID. */
static uint32_t find_target(struct packages *packages, struct stack stack)
{
    uint32_t target = NO_ID;
    for (uint32_t at = 0; at < stack.depth; at++) {
        struct named_frame frame = name_frame(packages, stack.frames[at]);
        if (!is_python(frame))
            continue;
        if (!starts_threads(frame))
            target = at;
        else if (text_starts_with(frame.name, "_bootstrap"))
            return target;
    }
    return NO_ID;
}

static struct place python_place(const struct search *search, struct stack stack, struct wait wait)
{
    if (waits_in_server(search->packages, stack, wait.kind))
        return (struct place){.idleness = IDLE};
    uint32_t target = find_target(search->packages, stack);
    if (target == NO_ID)
        return (struct place){0};
    bool is_in_queue = false;
    for (size_t at = 0; at < target; at++) {
        struct named_frame frame = name_frame(search->packages, stack.frames[at]);
        if (is_python(frame) && !only_waits(frame))
            return (struct place){0};
        is_in_queue |= takes_from_queue(frame);
    }
    struct named_frame frame = name_frame(search->packages, stack.frames[target]);
    if (frame.kind == CODE_OWN)
        return (struct place){.idleness = is_in_queue ? IDLE_IF_POOLED : NOT_IDLE,
                              .key = map_key_of(frame.function->module + 1, frame.function->name)};
    /* One that has been woken has a job, which is now late. */
    bool is_woken = wait.kind == WAIT_FOR_GIL || wait.kind == WAIT_FOR_CPU;
    if (is_in_queue || serves_standard_pool(frame))
        return (struct place){.idleness = is_woken ? NOT_IDLE : IDLE};
    /* Where no code is the user's, the library is the program. */
    bool may_idle = search->has_own_python && wait.kind != WAIT_FOR_OTHER;
    return (struct place){.idleness = may_idle ? IDLE_IF_LASTING : NOT_IDLE};
}

static struct place native_place(const struct search *search, const struct profile_key *key,
                                 struct stack stack, struct wait wait)
{
    if (key->tid == key->pid || (wait.kind != WAIT_FOR_SIGNAL && wait.kind != WAIT_FOR_EVENT))
        return (struct place){0};
    size_t own_frames = 0;
    for (size_t at = wait.call; at < stack.depth; at++) {
        struct named_frame frame = name_frame(search->packages, stack.frames[at]);
        /* A part of the stack is unknown, and may hold a job. */
        if (frame.kind == CODE_MARK || text_equals(frame.package, INTERPRETER_PACKAGE))
            return (struct place){0};
        own_frames += frame.kind == CODE_OWN && !frame.function->inlined;
    }
    if (!own_frames && map_find(&search->python_processes, (uint32_t)key->pid))
        return (struct place){.idleness = IDLE};
    bool may_be_pool = own_frames <= MOST_OWN_FRAMES && wait.kind == WAIT_FOR_SIGNAL;
    return (struct place){.idleness = may_be_pool ? IDLE_IF_POOLED : NOT_IDLE, .key = key->stack};
}

static void survey_python(struct search *search, const struct profile_key *key, bool *has_python)
{
    struct stack stack = stack_at(&search->profile->catalog.stacks, key->stack);
    for (size_t at = 0; at < stack.depth; at++) {
        if (catalog_function_of(&search->profile->catalog, stack.frames[at])->layer != LAYER_PYTHON)
            continue;
        *has_python = true;
        search->has_own_python |=
            package_of_frame(search->packages, stack.frames[at]).kind == CODE_OWN;
    }
    if (*has_python)
        map_insert(&search->python_processes, (uint32_t)key->pid);
}

static void find_places(struct search *search, uint32_t event)
{
    const struct profile *profile = search->profile;
    SCOPED_FREE bool *has_python = xcalloc(profile->entries.count + 1, sizeof(bool));
    for (size_t at = 0; at < profile->entries.count; at++)
        survey_python(search, &profile->entries.items[at].key, &has_python[at]);
    vec_extend_to(&search->places, profile->entries.count);
    for (size_t at = 0; at < profile->entries.count; at++) {
        const struct profile_entry *entry = &profile->entries.items[at];
        if (entry->key.event != event)
            continue;
        uint32_t tid = entry->key.tid;
        map_insert(&search->totals, tid)->value += entry->period;
        if (!entry->waited)
            continue;
        struct stack stack = stack_at(&profile->catalog.stacks, entry->key.stack);
        struct wait wait = wait_of(search->packages, stack);
        struct place place = has_python[at] ? python_place(search, stack, wait)
                                            : native_place(search, &entry->key, stack, wait);
        if (!place.idleness)
            continue;
        search->places.items[at] = place;
        map_insert(&search->resting, tid)->value += entry->period;
        if (!map_insert(&search->members, hash_pair(place.key, tid))->value++)
            map_insert(&search->pool_sizes, place.key)->value++;
    }
}

static bool is_idle(struct search *search, uint32_t tid, struct place place)
{
    if (place.idleness == NOT_IDLE || place.idleness == IDLE)
        return place.idleness == IDLE;
    return percent_of(map_insert(&search->resting, tid)->value,
                      map_insert(&search->totals, tid)->value) >= THROUGHOUT_PERCENT &&
           (place.idleness == IDLE_IF_LASTING ||
            map_insert(&search->pool_sizes, place.key)->value > 1);
}

static bool has_own_code(struct packages *packages, stack_id id)
{
    struct stack stack = stack_at(&packages->catalog->stacks, id);
    for (size_t at = 0; at < stack.depth; at++)
        if (package_of_frame(packages, stack.frames[at]).kind == CODE_OWN)
            return true;
    return false;
}

void set_idle_threads_aside(struct profile *profile, struct packages *packages, uint32_t event)
{
    SCOPED(search_deinit) struct search search = {.profile = profile, .packages = packages};
    find_places(&search, event);
    SCOPED(vec_deinit) u32_vec idle = {0};
    SCOPED(map_deinit) struct map threads = {0};
    bool has_work = false;
    for (uint32_t at = 0; at < profile->entries.count; at++) {
        const struct profile_key *key = &profile->entries.items[at].key;
        uint32_t tid = key->tid;
        if (is_idle(&search, tid, search.places.items[at])) {
            vec_push(&idle, at);
            map_insert(&threads, tid);
        } else if (key->event == event) {
            has_work = has_work || has_own_code(packages, key->stack);
        }
    }
    /* Then they are what the user asked about. */
    if (threads.count == search.totals.count && !has_work)
        return;
    profile->wall.idle_threads = threads.count;
    vec_for_each (at, &idle) {
        struct profile_entry *entry = &profile->entries.items[*at];
        profile->wall.idle_period += entry->period;
        *entry = (struct profile_entry){.key = entry->key};
    }
}
