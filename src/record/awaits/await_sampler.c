#include "record/awaits/await_sampler.h"

#include <errno.h>

#include "base/background.h"
#include "model/event.h"
#include "record/awaits/await_process.h"

#define INTERVAL_NS (4 * NS_PER_MS)
#define INTERVAL_WITHOUT_LOOPS_NS (10 * NS_PER_MS)
/* Reading takes at most a twentieth of the time, on average over this long. */
#define BUDGET_DIVISOR 20
#define BUDGET_WINDOW_NS NS_PER_SECOND
#define MOST_FUNCTIONS 50000 /* task names count too, and may never repeat */

struct await_sampler {
    struct pipeline *pipeline; /* only for the recorder's thread */
    uint32_t event;
    bool has_told[AWAIT_OBSTACLES];

    struct background thread;
    pthread_mutex_t lock; /* of all that follows */
    pthread_cond_t wakeup;
    bool is_stopping;
    struct map processes; /* of struct await_process, by pid */
    struct await_reading reading;
};

uint32_t await_event_add(struct capture_source *source)
{
    uint32_t index = source->events.count;
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof attr,
                                   .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                                   .sample_period = 1,
                                   .exclude_kernel = true};
    vec_push(&source->events,
             (struct written_event){.attr = attr, .name = AWAIT_EVENT_NAME, .leader = index});
    return index;
}

/* Wandering keeps it out of step with the program's timers. */
static uint64_t next_turn(uint64_t began, uint64_t interval, uint64_t paid_until)
{
    uint64_t earliest = paid_until - MIN(paid_until, BUDGET_WINDOW_NS);
    interval = MAX(interval, earliest - MIN(earliest, began));
    return began + interval * 3 / 4 + hash_u64(began) % (interval / 2);
}

static void *run(void *context)
{
    struct await_sampler *sampler = context;
    uint64_t paid_until = 0;
    uint64_t used = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    pthread_mutex_lock(&sampler->lock);
    while (!sampler->is_stopping) {
        uint64_t began = monotonic_ns();
        bool has_loops = false;
        map_for_each (entry, &sampler->processes)
            has_loops |= await_process_read(entry->pointer, &sampler->reading);
        uint64_t cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - used;
        used += cost;
        paid_until = MAX(paid_until, began) + cost * BUDGET_DIVISOR;
        uint64_t due =
            next_turn(began, has_loops ? INTERVAL_NS : INTERVAL_WITHOUT_LOOPS_NS, paid_until);
        due = MAX(due, monotonic_ns() + NS_PER_MS); /* the recorder needs the lock too */
        struct timespec until = {.tv_sec = (time_t)(due / NS_PER_SECOND),
                                 .tv_nsec = (long)(due % NS_PER_SECOND)};
        while (!sampler->is_stopping &&
               pthread_cond_timedwait(&sampler->wakeup, &sampler->lock, &until) != ETIMEDOUT)
            continue;
    }
    pthread_mutex_unlock(&sampler->lock);
    return NULL;
}

struct error *await_sampler_create(struct pipeline *pipeline, uint32_t event,
                                   struct await_sampler **sampler)
{
    struct await_sampler *made = *sampler = xcalloc(1, sizeof *made);
    made->pipeline = pipeline;
    made->event = event;
    made->reading.reader.codes = &made->reading.codes;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&made->wakeup, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&made->lock, NULL);
    return background_start(&made->thread, run, made)
               ? NULL
               : error_new("cannot start a thread; raise ulimit -u and -v");
}

void await_sampler_destroy(struct await_sampler *sampler)
{
    if (!sampler)
        return;
    pthread_mutex_lock(&sampler->lock);
    sampler->is_stopping = true;
    pthread_cond_signal(&sampler->wakeup);
    pthread_mutex_unlock(&sampler->lock);
    background_wait(&sampler->thread);
    map_for_each (entry, &sampler->processes)
        await_process_destroy(entry->pointer);
    map_deinit(&sampler->processes);
    await_reading_deinit(&sampler->reading);
    free(sampler);
}

/* `own_tid` is of the process's PID namespace. An unknown thread counts as the main one. */
static struct traced_thread *thread_of(const struct task_table *tasks, int32_t pid, int32_t own_tid)
{
    struct traced_thread *thread = map_find_pointer(&tasks->threads, (uint32_t)own_tid);
    if (thread && thread->process->pid == pid)
        return thread;
    map_for_each (entry, &tasks->threads) {
        thread = entry->pointer;
        if (own_tid && thread->process->pid == pid && thread->name.inner_tid == own_tid)
            return thread;
    }
    return map_find_pointer(&tasks->threads, (uint32_t)pid);
}

static void write_sample(struct await_sampler *sampler, const struct await_sample *sample)
{
    struct pipeline *pipeline = sampler->pipeline;
    const struct record_options *options = pipeline->options;
    const struct python_codes *codes = &sampler->reading.codes;
    struct traced_thread *thread = thread_of(&pipeline->tasks, sample->pid, sample->own_tid);
    if (!thread || sample->time < pipeline->not_before ||
        (thread->ended_at && thread->ended_at < sample->time) ||
        (options->tids.count && !options->pids.count &&
         !u32_vec_contains(&options->tids, thread->tid)))
        return;
    pipeline->frames.count = 0;
    vec_append(&pipeline->frames, sampler->reading.frames.items + sample->first, sample->depth);
    vec_for_each (frame, &pipeline->frames)
        if (frame->kind == MIXED_PYTHON)
            frame->place.function =
                python_codes_copy(&pipeline->tasks.mixer.codes, codes, frame->place.function);
    struct raw_sample raw = {
        .origin = {.event = sampler->event,
                   .pid = sample->pid,
                   .tid = thread->tid,
                   .time = sample->time},
        .details.period = sample->period,
        .misc = PERF_RECORD_MISC_USER,
    };
    pipeline_write_sample(pipeline, thread, &raw, &pipeline->frames);
    pipeline->summary->await_samples++;
}

static bool is_wanted(const struct await_sampler *sampler, const struct traced_process *process)
{
    /* Of the processes that are known then, only some run on those CPUs or in those groups. */
    bool needs_sample = record_watches_cpus(sampler->pipeline->options);
    return process && process->python && (!needs_sample || process->written.segment);
}

static void tell_obstacle(struct await_sampler *sampler, const struct await_process *process)
{
    static const char *const causes[AWAIT_OBSTACLES] = {
        [AWAIT_REFUSED] = "its memory may not be read",
        [AWAIT_UNKNOWN_LAYOUT] = ASYNCIO_UNKNOWN_LAYOUT,
        [AWAIT_FOREIGN_TASKS] = ASYNCIO_UNKNOWN_CLASS,
    };
    if (process->obstacle && !sampler->has_told[process->obstacle])
        observer_note(sampler->pipeline->options->observer,
                      "tasks of process %d are missing from " AWAIT_EVENT_NAME ": %s",
                      process->asyncio.memory.pid, causes[process->obstacle]);
    sampler->has_told[process->obstacle] = true;
}

static void follow_processes(struct await_sampler *sampler)
{
    const struct map *traced = &sampler->pipeline->tasks.processes;
    SCOPED(map_deinit) struct map before = sampler->processes;
    sampler->processes = (struct map){0};
    map_for_each (entry, &before) {
        struct await_process *process = entry->pointer;
        const struct traced_process *now = map_find_pointer(traced, entry->key);
        tell_obstacle(sampler, process);
        if (is_wanted(sampler, now) &&
            !memcmp(&now->python->interpreter.target.layout, &process->asyncio.target.layout,
                    sizeof process->asyncio.target.layout) &&
            now->python->interpreter.target.runtime == process->asyncio.target.runtime) {
            map_insert(&sampler->processes, entry->key)->pointer = process;
            continue;
        }
        python_codes_forget(&sampler->reading.codes, entry->key);
        await_process_destroy(process);
    }
    map_for_each (entry, traced) {
        const struct traced_process *process = entry->pointer;
        if (is_wanted(sampler, process) && !map_find(&sampler->processes, entry->key))
            map_insert(&sampler->processes, entry->key)->pointer =
                await_process_create(process->pid, &process->python->interpreter.target);
    }
}

void await_sampler_exchange(struct await_sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    struct await_reading *reading = &sampler->reading;
    vec_for_each (sample, &reading->samples)
        write_sample(sampler, sample);
    sampler->pipeline->summary->dropped_chains = reading->dropped;
    reading->samples.count = reading->frames.count = 0;
    map_deinit(&reading->sample_index);
    if (reading->codes.functions.count + reading->codes.by_key.count > MOST_FUNCTIONS) {
        await_reading_deinit(reading);
        *reading =
            (struct await_reading){.reader.codes = &reading->codes, .dropped = reading->dropped};
    }
    follow_processes(sampler);
    pthread_mutex_unlock(&sampler->lock);
}
