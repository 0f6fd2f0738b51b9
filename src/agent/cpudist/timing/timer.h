/*
 * Times each thread's calls. At every event, the time since the last goes to the innermost open
 * call.
 *
 * The thread's CPU clock costs a system call, and the cycle counter a few nanoseconds. No thread
 * can lose its core and get it back within a few microseconds, so a shorter gap between events is
 * taken from the counter, and the real clock is read only after a longer one.
 */
#pragma once

#include "agent/cpudist/python/python_api.h"
#include "agent/cpudist/table/table.h"
#include "arch/agent.h"
#include "base/containers/map.h"

/*
 * The quickest kind of thread-local storage comes from a small reserve and is never given back. An
 * agent that attaches to a running process must leave it to the libraries that are loaded later.
 */
#if AGENT_IS_ATTACHED
#define IS_ATTACHED true
#define THREAD_LOCAL __thread __attribute__((visibility("hidden")))
#else
#define IS_ATTACHED false
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec"), visibility("hidden")))
#endif

/* Values that stand in place of a row. Real rows start at ROW_FIRST. */
enum { ROW_NO_ROOM, ROW_FILTERED_OUT, ROW_FIRST };
enum { KNOWN_CODE_BITS = 12, TIMER_CACHE_BITS = 10 };

struct known_code {
    const python_object *code;
    uint32_t epoch;
    table_offset row;
};

struct timer {
    /* The counter and the real clock as last read together, and how long to trust the former. */
    uint64_t synced_cycles, synced_ticks, trusted_cycles;
    struct thread_slot *slot; /* NULL until a code object is first looked up, or without room */
    table_offset free_call;
    uint32_t calls_without_room; /* the innermost open calls, which have no record */
    python_object *greenlet_tracer;
    python_object *get_tracer;         /* greenlet.gettrace, which each switch calls */
    const python_object *other_tracer; /* the last that was found in its place */
    uint64_t tracer_checked_at;
    bool doubts_tracer;
    bool is_busy;      /* in row_of_code, where the thread may let others run */
    struct map parked; /* from a greenlet to its innermost call */
    struct known_code known[1 << KNOWN_CODE_BITS];
};

struct timing {
    /* Rises when any code object dies, since another may then get its address. */
    uint32_t epoch;
    bool is_over; /* corecut has stopped watching, so the hook should go */
    bool has_greenlets;
    struct hook_cost costs[CALL_KINDS];
    uint64_t ticks_per_cycle, short_gap_ticks;
    /* Threads that take turns under the GIL can all count in the rows of the first. */
    struct thread_slot *shared_rows;
};

/* Spares an attached agent the call that its thread-local storage costs. Only `thread` uses it. */
struct cached_timer {
    uintptr_t thread;
    struct timer *timer;
};

extern struct cached_timer timer_cache[1 << TIMER_CACHE_BITS] __attribute__((visibility("hidden")));
extern struct timing timing __attribute__((visibility("hidden")));
extern THREAD_LOCAL struct timer *this_timer;

/* Once for each process. */
void timers_prepare(void);
void timers_forget_code(void);
/* Just before an exit or exec. Does nothing in an attached agent, or in a child of vfork. */
void timers_settle_this_thread(void);
/* Returns the ticks since the last event, and starts counting anew. */
uint64_t timer_lap(struct timer *timer);
/* Gives the time since the last event to the innermost call. The thread must have a slot. */
void timer_charge(struct timer *timer, uint32_t hook_cost);
/* `row` is from row_of_code. */
void timer_enter(const python_object *code, table_offset row, enum call_kind kind);
void timer_leave(table_offset row);

static inline struct cached_timer *own_cache_entry(void)
{
    return &timer_cache[machine_thread_pointer() * 0x9e3779b97f4a7c15U >> (64 - TIMER_CACHE_BITS)];
}

/* NULL also for a thread whose entry in the cache another has taken. */
static ALWAYS_INLINE struct timer *timer_from_cache(void)
{
    if (!IS_ATTACHED)
        return this_timer;
    const struct cached_timer *cached = own_cache_entry();
    bool is_ours = __atomic_load_n(&cached->thread, __ATOMIC_RELAXED) == machine_thread_pointer();
    return LIKELY(is_ours) ? cached->timer : NULL;
}

static inline struct known_code *timer_entry_for(struct timer *timer, const python_object *code)
{
    return &timer->known[(uint32_t)(uintptr_t)code * 0x9e3779b1U >> (32 - KNOWN_CODE_BITS)];
}

static inline bool timer_knows(const struct known_code *known, const python_object *code)
{
    return LIKELY(known->code == code) &&
           LIKELY(known->epoch == __atomic_load_n(&timing.epoch, __ATOMIC_RELAXED));
}

/* The ticks since the last event, if the counter can tell. It never can without a slot. */
static ALWAYS_INLINE bool timer_short_lap(const struct timer *timer, uint64_t cycles,
                                          uint64_t *ticks)
{
    cycles -= timer->synced_cycles;
    if (UNLIKELY(cycles >= timer->trusted_cycles))
        return false;
    *ticks =
        timer->synced_ticks + (cycles * timing.ticks_per_cycle >> 32) - timer->slot->counted_until;
    return LIKELY(*ticks <= timing.short_gap_ticks);
}

static ALWAYS_INLINE void timer_add_to_innermost(struct thread_slot *slot, int64_t ticks)
{
    if (LIKELY(slot->innermost))
        ((struct open_call *)table_at(slot->innermost))->exclusive += ticks;
}

static ALWAYS_INLINE void timer_open_call(struct timer *timer, const python_object *code,
                                          table_offset row, enum call_kind kind)
{
    table_offset taken = timer->free_call;
    struct open_call *call = table_at(taken);
    timer->free_call = call->caller;
    *call = (struct open_call){.row = row,
                               .caller = timer->slot->innermost,
                               .exclusive = -(int64_t)timing.costs[kind].callee,
                               .code = (uintptr_t)code};
    __atomic_store_n(&timer->slot->innermost, taken, __ATOMIC_RELEASE);
}

/* Ends the call that `link` points at, after `last_lap` more ticks. */
static ALWAYS_INLINE void timer_close_call(struct timer *timer, table_offset *link,
                                           int64_t last_lap)
{
    table_offset closed = *link;
    struct open_call *call = table_at(closed);
    struct call_table_row *row = table_at(call->row);
    uint64_t exclusive = MAX(call->exclusive + last_lap, 0);
    uint64_t inclusive = exclusive + call->callees;
    *link = call->caller;
    if (LIKELY(call->caller))
        ((struct open_call *)table_at(call->caller))->callees += inclusive;
    call->row = 0;
    call->caller = timer->free_call;
    timer->free_call = closed;
    if (UNLIKELY(!table_count_usual_call(row, exclusive, inclusive)))
        table_count_call(row, exclusive, inclusive);
}

/*
 * This and the next serve the usual event, and change nothing for any other. They are kept free of
 * calls and saved registers, which cost call-heavy programs several percent.
 */
static ALWAYS_INLINE bool timer_enter_quickly(const python_object *code, enum call_kind kind)
{
    struct timer *timer = timer_from_cache();
    if (UNLIKELY(!timer))
        return false;
    const struct known_code *known = timer_entry_for(timer, code);
    uint64_t lap;
    if (!timer_knows(known, code) || UNLIKELY(known->row < ROW_FIRST) ||
        UNLIKELY(!timer->free_call) || !timer_short_lap(timer, read_cycles(), &lap))
        return false;
    timer->slot->counted_until += lap;
    timer_add_to_innermost(timer->slot, (int64_t)lap - timing.costs[kind].caller);
    timer_open_call(timer, code, known->row, kind);
    return true;
}

static ALWAYS_INLINE bool timer_leave_quickly(const python_object *code)
{
    struct timer *timer = timer_from_cache();
    uint64_t lap;
    if (UNLIKELY(!timer) || !timer_short_lap(timer, read_cycles(), &lap) ||
        UNLIKELY(timer->calls_without_room))
        return false;
    struct thread_slot *slot = timer->slot;
    if (UNLIKELY(!slot->innermost) ||
        UNLIKELY(((struct open_call *)table_at(slot->innermost))->code != (uintptr_t)code))
        return false;
    slot->counted_until += lap;
    timer_close_call(timer, &slot->innermost, (int64_t)lap);
    return true;
}
