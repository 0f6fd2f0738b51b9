#include "agent/cpudist/timing/greenlets.h"

#include <errno.h>
#include <string.h>

#define PACKAGE_FILE "greenlet/__init__.py"

/* The import may have failed, and until we give up, every call takes the slow way. */
enum { MOST_ATTEMPTS = 100000 };
/* The trace function is checked every millisecond or two. */
enum { CHECK_EVERY_CYCLES = 1 << 22 };

static unsigned failed_attempts;
/* Kept apart from the thread's timer, since it is needed after that has been freed. */
static __thread python_object *our_tracer;

static python_object *find_module(void)
{
    return python.PyDict_GetItemString(python.PyImport_GetModuleDict(), "greenlet._greenlet");
}

void greenlets_notice_file(const char *file)
{
    /* In a frozen application, the path starts at the package. */
    const char *tail = file + strlen(file) - MIN(strlen(file), strlen(PACKAGE_FILE));
    if (strcmp(tail, PACKAGE_FILE) == 0 && (tail == file || tail[-1] == '/')) {
        timing.has_greenlets = true;
        failed_attempts = 0;
        timers_forget_code();
    }
}

void greenlets_notice_modules(void)
{
    timing.has_greenlets = find_module();
}

static void switch_stacks(struct timer *timer, python_object *origin, python_object *target)
{
    struct thread_slot *slot = timer->slot;
    timer_charge(timer, 0);
    table_offset parked = slot->innermost;
    slot->innermost = 0;
    if (parked) {
        ((struct open_call *)table_at(parked))->code |= CALL_IS_PARKED;
        if (map_make_room(&timer->parked))
            map_insert(&timer->parked, (uintptr_t)origin)->value = parked;
    }
    const struct map_entry *resumed = map_find(&timer->parked, (uintptr_t)target);
    if (resumed) {
        ((struct open_call *)table_at(resumed->value))->code &= ~(uint64_t)CALL_IS_PARKED;
        slot->innermost = resumed->value;
        map_remove(&timer->parked, (uintptr_t)target);
    }
}

/* The result is only for comparing, since its reference is given up. NULL if greenlet cannot tell.
 */
static const python_object *current_tracer(void)
{
    int old_errno = errno;
    struct python_exception pending;
    python.PyErr_Fetch(&pending.type, &pending.value, &pending.traceback);
    python_object *module = python.Py_IsInitialized() ? find_module() : NULL;
    python_object *tracer = module ? python.PyObject_CallMethod(module, "gettrace", NULL) : NULL;
    python_succeeded(tracer);
    python.PyErr_Restore(pending.type, pending.value, pending.traceback);
    errno = old_errno;
    return tracer;
}

/* A replacement is doubted until it has passed a switch on to ours. */
void greenlets_check_tracer(struct timer *timer)
{
    uint64_t cycles = read_cycles();
    if (cycles - timer->tracer_checked_at < CHECK_EVERY_CYCLES || timing.is_over ||
        timer->greenlet_tracer == python.none)
        return;
    timer->tracer_checked_at = cycles;
    const python_object *tracer = current_tracer();
    if (!tracer || tracer == timer->greenlet_tracer || tracer == timer->other_tracer)
        return;
    timer->other_tracer = tracer;
    timer->doubts_tracer = true;
    __atomic_fetch_add(&call_table->doubted_tracers, 1, __ATOMIC_RELAXED);
}

/* A switch has reached ours, so any function in its place passes switches on. */
static void trust_tracer(struct timer *timer)
{
    python_object *tracer = python.PyObject_CallFunction(timer->get_tracer, NULL);
    if (!python_succeeded(tracer))
        return;
    if (timer->doubts_tracer && tracer == timer->other_tracer)
        __atomic_fetch_sub(&call_table->doubted_tracers, 1, __ATOMIC_RELAXED);
    timer->doubts_tracer = false;
    if (tracer != timer->greenlet_tracer)
        timer->other_tracer = tracer;
}

/* Leaves a trace function that the program set after ours in place. */
static void step_aside(python_object *previous)
{
    if (our_tracer && current_tracer() == our_tracer)
        python_succeeded(python.PyObject_CallMethod(find_module(), "settrace", "(O)", previous));
}

/* `arguments` is (event, (origin, target)). */
static python_object *on_switch(python_object *previous, python_object *arguments)
{
    python_object *pair = python.PyTuple_GetItem(arguments, 1);
    python_object *target = pair ? python.PyTuple_GetItem(pair, 1) : NULL;
    if (!target)
        return NULL;
    struct timer *timer = this_timer;
    if (timing.is_over) {
        step_aside(previous);
    } else if (timer) {
        if (timer->slot)
            switch_stacks(timer, python.PyTuple_GetItem(pair, 0), target);
        if (timer->get_tracer)
            trust_tracer(timer);
    }
    if (previous != python.none)
        return python.PyObject_Call(previous, arguments, NULL);
    python.Py_IncRef(python.none);
    return python.none;
}

/* Our reference to the result is never given up, since it may be running when it is removed. */
static python_object *set_tracer(struct timer *timer)
{
    static struct python_method method = {
        .name = "corecut_cpudist", .function = on_switch, .flags = METHOD_TAKES_TUPLE};
    python_object *module = find_module();
    python_object *get = module ? python.PyObject_GetAttrString(module, "gettrace") : NULL;
    python_object *previous = get ? python.PyObject_CallFunction(get, NULL) : NULL;
    timer->get_tracer = get;
    python_object *tracer = previous ? python.PyCFunction_NewEx(&method, previous, NULL) : NULL;
    python_succeeded(previous);
    if (tracer)
        python_succeeded(python.PyObject_CallMethod(module, "settrace", "(O)", tracer));
    return tracer;
}

bool greenlets_follow(struct timer *timer)
{
    if (!timing.has_greenlets || timer->greenlet_tracer || failed_attempts >= MOST_ATTEMPTS)
        return true;
    /* A collection that starts in there can run Python code, which comes back here. */
    timer->greenlet_tracer = python.none;
    struct python_exception pending;
    python.PyErr_Fetch(&pending.type, &pending.value, &pending.traceback);
    timer->greenlet_tracer = our_tracer = python.Py_IsInitialized() ? set_tracer(timer) : NULL;
    python.PyErr_Restore(pending.type, pending.value, pending.traceback);
    failed_attempts += !timer->greenlet_tracer;
    return timer->greenlet_tracer;
}
