#include "cpudist/call_channel.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "arch/host.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/fs/file.h"
#include "base/fs/path.h"
#include "sys/proc.h"

enum { MOST_MEGABYTES = 4095, POLL_SHARE = 50 /* polling takes one part in this of a core */ };

#define POLL_NS (10 * NS_PER_MS)
#define RATE_MEASUREMENT_NS (2 * NS_PER_MS)

struct moment {
    uint64_t cycles, ns;
};

/* The two clocks, from the try in which least came between them. */
static struct moment read_moment(void)
{
    struct moment best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int try = 0; try < 16; try++) {
        uint64_t before = read_cycles();
        uint64_t ns = clock_ns(CLOCK_MONOTONIC_RAW);
        uint64_t width = read_cycles() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct moment){.cycles = before + width / 2, .ns = ns};
        }
    }
    return best;
}

static uint64_t measure_ticks_per_cycle(void)
{
    struct moment start = read_moment();
    while (clock_ns(CLOCK_MONOTONIC_RAW) - start.ns < RATE_MEASUREMENT_NS)
        continue; /* a sleep could end on a core whose counter differs */
    struct moment end = read_moment();
    uint64_t rate =
        ((__uint128_t)ticks_of_ns(end.ns - start.ns) << 32) / (end.cycles - start.cycles);
    return MAX(rate, 1);
}

static char *anchor_pattern(const char *folder, const char *pattern)
{
    SCOPED(buffer_deinit) struct buffer whole = {0};
    for (const char *next = folder; *next; next++)
        buffer_printf(&whole, "%s%c", strchr("*?[\\", *next) ? "\\" : "", *next);
    buffer_printf(&whole, "/%s", pattern);
    char *anchored = buffer_release(&whole);
    path_tidy(anchored);
    return anchored;
}

static struct error *add_pattern(char *list, const char *pattern)
{
    char *out = list;
    while (*out)
        out += strlen(out) + 1;
    if (!*pattern)
        return error_usage("a pattern is empty; give a name, or leave the filter out");
    if (strlen(pattern) >= (size_t)(list + TABLE_PATTERNS_SIZE - 1 - out))
        return error_usage("the patterns are too long; cover several names with a *");
    memcpy(out, pattern, strlen(pattern) + 1);
    return NULL;
}

/* The agent knows files by their absolute paths, and the shell's may lead through a link. */
static struct error *add_file_pattern(char *list, const char *pattern)
{
    SCOPED_FREE char *folder = path_starts_here(pattern) ? getcwd(NULL, 0) : NULL;
    if (!folder)
        return add_pattern(list, pattern);
    SCOPED_FREE char *anchored = anchor_pattern(folder, pattern);
    TRY(add_pattern(list, anchored));
    SCOPED_FREE char *shells_folder = get_current_dir_name();
    if (!shells_folder || text_equals(shells_folder, folder) || strstr(pattern, "../"))
        return NULL;
    SCOPED_FREE char *through_link = anchor_pattern(shells_folder, pattern);
    return add_pattern(list, through_link);
}

struct error *call_channel_open(struct call_channel *channel,
                                const struct call_channel_options *options)
{
    if (!options->megabytes || options->megabytes > MOST_MEGABYTES)
        return error_usage("--table-size is out of range; give 1 to %d megabytes", MOST_MEGABYTES);
    /* corecut maps all of it, and the command inherits corecut's limit. */
    struct rlimit addresses = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &addresses);
    size_t size = MIN(options->megabytes, MAX(addresses.rlim_cur / 4 >> 20, 1)) << 20;
    *channel = (struct call_channel){.size = size,
                                     .counts_wall_time = options->wall,
                                     .pid_namespace = proc_namespace_of(0, "pid").inode};
    size_t sizes[SHARED_SEGMENTS];
    for (unsigned i = 0; i < SHARED_SEGMENTS; i++)
        sizes[i] = call_table_segment_size(i, size);
    int failure = shared_memory_open(&channel->memory, sizes);
    if (failure)
        return error_system(failure, "cannot make the table in shared memory; lower --table-size, "
                                     "or raise ulimit -v and kernel.shmmax");
    struct call_table *shared = channel->table = channel->memory.segments[0];
    shared->size = size;
    shared->used = ROUND_UP(sizeof *shared, TABLE_ALIGNMENT);
    shared->ticks_per_cycle = measure_ticks_per_cycle();
    shared->counts_wall_time = options->wall;
    vec_for_each (pattern, &options->files)
        TRY(add_file_pattern(shared->file_patterns, *pattern));
    vec_for_each (pattern, &options->functions)
        TRY(add_pattern(shared->name_patterns, *pattern));
    return NULL;
}

void call_channel_deinit(struct call_channel *channel)
{
    shared_memory_deinit(&channel->memory);
    channel->table = NULL;
}

/* 0 if it cannot be read. */
static uint64_t read_clock_of(const struct call_channel *channel, const struct thread_slot *slot,
                              int32_t tid)
{
    if (channel->counts_wall_time)
        return monotonic_ns();
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/schedstat", slot->pid, tid);
    SCOPED(buffer_deinit) struct buffer text = {0};
    if (slot->pid_namespace == channel->pid_namespace)
        error_destroy(read_file(path, sizeof path, &text));
    return strtoull(buffer_string(&text), NULL, 10);
}

uint64_t call_channel_poll(const struct call_channel *channel)
{
    uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct call_table_view view = call_table_view_of(channel->table, channel->size);
    call_table_for_each (struct thread_slot, slot, &view, channel->table->slots) {
        int32_t tid = __atomic_load_n(&slot->tid, __ATOMIC_RELAXED);
        if (!slot->innermost || !thread_slot_is_held(slot))
            continue;
        uint64_t ns = read_clock_of(channel, slot, tid);
        if (ns && thread_slot_is_held(slot)) {
            slot->seen_at = ticks_of_ns(ns);
            __atomic_store_n(&slot->seen_tid, tid, __ATOMIC_RELEASE);
        }
    }
    uint64_t pause = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start) * POLL_SHARE;
    return MIN(MAX(pause, POLL_NS), NS_PER_SECOND);
}

bool call_channel_is_in_use(const struct call_channel *channel)
{
    struct call_table_view view = call_table_view_of(channel->table, channel->size);
    call_table_for_each (struct thread_slot, slot, &view, channel->table->slots)
        if (thread_slot_is_held(slot))
            return true;
    return false;
}

struct error *call_channel_refusal(const struct call_channel *channel)
{
    const char *text = channel->table->refusal;
    return *text ? error_new("%.*s", TABLE_NOTE_SIZE, text) : NULL;
}

static void note_full_table(const struct call_channel *channel, const struct observer *observer)
{
    const struct call_table *shared = channel->table;
    SCOPED(buffer_deinit) struct buffer examples = {0};
    for (size_t i = 0; i < TABLE_EXAMPLES && shared->examples[i][0]; i++)
        buffer_printf(&examples, "%s%.*s", i ? ", " : ", first those of ", TABLE_NOTE_SIZE,
                      shared->examples[i]);
    SCOPED_FREE char *remedy =
        shared->met_address_limit
            ? xasprintf("a process gives it at most an eighth of its ulimit -v, so raise that, or")
        : shared->function_count < TABLE_PAGES * TABLE_PAGE_ROWS
            ? xasprintf("raise --table-size from %zu, or", channel->size >> 20)
            : xasprintf("no table holds over %d functions, so", TABLE_PAGES * TABLE_PAGE_ROWS);
    observer_note(observer,
                  "the table is full, so %" PRIu64 " calls were left out%s, and their time went to "
                  "their callers; %s use --file or --function",
                  shared->calls_left_out, buffer_string(&examples), remedy);
}

static void note_incomplete(const struct call_times *times, const struct observer *observer)
{
    SCOPED(buffer_deinit) struct buffer names = {0};
    size_t count = 0;
    vec_for_each (function, &times->functions)
        if (function->is_incomplete && count++ < TABLE_EXAMPLES)
            buffer_printf(&names, "%s%.120s (%.60s)", names.size ? ", " : "",
                          string_text(&times->strings, function->name),
                          string_text(&times->strings, function->dso));
    if (count)
        observer_note(observer, "calls are missing from %zu of the functions that were timed: %s%s",
                      count, buffer_string(&names),
                      count > TABLE_EXAMPLES ? " and others, which --json marks" : "");
}

void call_channel_note_losses(const struct call_channel *channel, const struct call_times *times,
                              const struct observer *observer)
{
    const struct call_table *shared = channel->table;
    if (shared->refusal[0])
        observer_note(observer, "%.*s", TABLE_NOTE_SIZE, shared->refusal);
    if (shared->calls_left_out)
        note_full_table(channel, observer);
    note_incomplete(times, observer);
    if (shared->calls_out_of_order)
        observer_note(observer,
                      "%" PRIu64 " calls returned out of order, so some time went to the wrong "
                      "function; that happens when a debugger's trace function raises, or a "
                      "greenlet one does not call the one that it replaces",
                      shared->calls_out_of_order);
    if (shared->doubted_tracers)
        observer_note(observer, "the program set a greenlet trace function that never called the "
                                "one it replaced, so any switch gave time to the wrong function; "
                                "have it call what greenlet.settrace returned");
    if (shared->hook_was_replaced)
        observer_note(observer, "another tool took over the interpreter's frame evaluator, and "
                                "later calls are missing; run without it, or use Python 3.12");
    if (shared->was_too_deep)
        observer_note(observer,
                      "the calls of a very deep recursion or a coroutine are missing, and "
                      "those of other threads meanwhile, since the C stack could not be "
                      "extended; raise ulimit -s and -v or threading.stack_size, or use "
                      "Python 3.12");
    if (shared->saw_subinterpreter)
        observer_note(observer, "calls in subinterpreters that have their own GIL are not timed");
}

void call_channel_note_obstacles(const struct call_channel *channel,
                                 const struct observer *observer)
{
    for (size_t i = 0; i < TABLE_EXAMPLES; i++)
        if (channel->table->obstacles[i][0])
            observer_note(observer,
                          "%.*s, so any Python in it was not timed; use -p, or corecut record",
                          TABLE_NOTE_SIZE, channel->table->obstacles[i]);
}
