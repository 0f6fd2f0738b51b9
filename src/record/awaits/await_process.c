#include "record/awaits/await_process.h"

#include <errno.h>

#include "base/clock.h"
#include "python/threads.h"
#include "sys/proc.h"

enum { MOST_READINGS = 4 };

struct await_process *await_process_create(pid_t pid, const struct python_target *target)
{
    struct proc_status status = {0};
    error_destroy(proc_read_status(pid, &status));
    struct await_process *process = xmalloc(sizeof *process);
    *process = (struct await_process){
        .asyncio = {.memory = memory_of_process(pid),
                    .target = *target,
                    .own_pid = status.inner_tid ?: pid},
        .read_at = monotonic_ns(),
    };
    return process;
}

void await_process_destroy(struct await_process *process)
{
    map_deinit(&process->asyncio.kinds);
    map_deinit(&process->own_tids);
    await_choice_deinit(&process->choice);
    free(process);
}

void await_reading_deinit(struct await_reading *reading)
{
    asyncio_reader_deinit(&reading->reader);
    python_codes_deinit(&reading->codes);
    asyncio_listing_deinit(&reading->listing);
    vec_deinit(&reading->picks);
    await_chain_deinit(&reading->chain);
    vec_deinit(&reading->samples);
    map_deinit(&reading->sample_index);
    vec_deinit(&reading->frames);
}

/* Types, code and threads die unannounced. */
static void forget(struct await_process *process, uint64_t now)
{
    struct asyncio_process *asyncio = &process->asyncio;
    uint64_t word;
    if (!memory_read(&asyncio->memory, &word, sizeof word, asyncio->target.runtime) &&
        errno == EPERM)
        process->obstacle = AWAIT_REFUSED;
    map_deinit(&asyncio->kinds);
    map_deinit(&process->own_tids);
    asyncio->modules_seen = 0;
    process->forgot_at = now;
}

static int32_t own_tid_of(struct await_process *process, struct asyncio_reader *reader,
                          uint64_t thread_pointer)
{
    struct map_entry *known = map_find(&process->own_tids, thread_pointer);
    if (known)
        return (int32_t)known->value;
    SCOPED(map_deinit) struct map threads = {0};
    python_list_threads(&reader->objects, &process->asyncio.target, &threads);
    const struct map_entry *thread = map_find(&threads, thread_pointer);
    known = map_insert(&process->own_tids, thread_pointer);
    known->value = thread ? python_thread_tid(&reader->objects, thread->value) : 0;
    return (int32_t)known->value;
}

static void add_sample(struct await_process *process, struct await_reading *reading,
                       uint64_t period)
{
    const struct await_chain *chain = &reading->chain;
    struct await_sample sample = {.pid = process->asyncio.memory.pid,
                                  .own_tid =
                                      own_tid_of(process, &reading->reader, chain->thread_pointer),
                                  .first = reading->frames.count,
                                  .depth = chain->frames.count,
                                  .time = process->read_at};
    uint64_t key = map_key_of(sample.pid, sample.own_tid);
    vec_for_each (frame, &chain->frames)
        key = hash_pair(key, map_key_of(frame->place.function, frame->place.line));
    struct await_sample *summed =
        map_item_of(&reading->sample_index, key, &reading->samples, sample);
    if (!summed->period)
        vec_append(&reading->frames, chain->frames.items, chain->frames.count);
    summed->period += MAX(period, 1);
}

/* Reads on until two readings in a row agree. `hash` is that of the first. */
static bool confirm(struct await_reading *reading, uint64_t entry, uint64_t hash)
{
    struct await_chain *chain = &reading->chain;
    for (size_t readings = 1; readings < MOST_READINGS; readings++) {
        if (readings > 1)
            asyncio_refresh(&reading->reader);
        await_chain_read(chain, &reading->reader, &reading->listing, entry);
        if (chain->hash == hash && chain->verdict != AWAIT_TORN)
            return true;
        hash = chain->hash;
    }
    return false;
}

/* All are read once before any is read again, since they share most of their pages. */
static void read_picks(struct await_process *process, struct await_reading *reading, uint64_t span)
{
    struct await_chain *chain = &reading->chain;
    SCOPED(vec_deinit) u64_vec hashes = {0};
    vec_for_each (pick, &reading->picks) {
        await_chain_read(chain, &reading->reader, &reading->listing, pick->entry);
        vec_push(&hashes, chain->hash);
    }
    asyncio_refresh(&reading->reader);
    for (size_t i = 0; i < hashes.count; i++) {
        const struct await_pick *pick = &reading->picks.items[i];
        if (!confirm(reading, pick->entry, hashes.items[i]))
            reading->dropped++;
        else if (chain->verdict == AWAIT_FOUND)
            add_sample(process, reading, (uint64_t)(pick->weight * (double)span));
        else if (chain->verdict == AWAIT_UNKNOWN_CLASS)
            process->obstacle = AWAIT_FOREIGN_TASKS;
        await_choice_observe(&process->choice, pick->entry, chain->hash, process->read_at);
    }
}

bool await_process_read(struct await_process *process, struct await_reading *reading)
{
    struct asyncio_reader *reader = &reading->reader;
    uint64_t now = monotonic_ns();
    if (now - process->forgot_at >= NS_PER_SECOND)
        forget(process, now);
    reading->listing.loops.count = 0;
    if (!asyncio_open(reader, &process->asyncio)) {
        /* Once may be a torn reading. */
        if (process->asyncio.support != ASYNCIO_UNKNOWN)
            process->unknown_turns = 0;
        else if (++process->unknown_turns < MOST_READINGS)
            process->asyncio.modules_seen = 0;
        else
            process->obstacle = AWAIT_UNKNOWN_LAYOUT;
    } else if (!asyncio_list(reader, false, &reading->listing)) {
        return true; /* the next turn makes up for this one */
    }
    uint64_t span = now - process->read_at;
    process->read_at = now;
    if (!reading->listing.loops.count)
        return false;
    await_choose(&process->choice, reader, &reading->listing.entries, now, &reading->picks);
    read_picks(process, reading, span);
    return true;
}
