/*
 * A thread that runs a subinterpreter has a state in each interpreter that it came through, and
 * none of them links to another. This finds those of the older interpreters.
 */
#pragma once

#include "python/walker/walker_thread.h"

/* The main interpreter's list may be long, so a search of it goes on over several samples. */
PYTHON_INLINE void python_search_main(struct python_walker *walker)
{
    struct python_main_search *search = &walker->thread.main;
    if (python_try_state(walker, search->state) || walker->own_state)
        return;
    if (!search->next_state && search->misses++ % PYTHON_MISSES_PER_LIST_SEARCH)
        return;
    walker->state = search->next_state ? search->next_state : python_first_state(walker);
    PYTHON_REPEAT(PYTHON_STATES_PER_PART, python_front_step, walker);
    search->next_state = walker->is_found ? 0 : walker->state;
    search->state = walker->own_state;
}

static long python_older_step(uint64_t turn __attribute__((unused)), void *context)
{
    struct python_walker *walker = *(struct python_walker **)context;
    if (!python_next_interpreter(walker))
        return PYTHON_STOP;
    walker->own_state = 0;
    walker->search_left = PYTHON_STATES_PER_PART + 1;
    if (walker->interpreter == walker->main_interpreter) {
        python_search_main(walker);
        return PYTHON_STOP;
    }
    walker->state = python_first_state(walker);
    PYTHON_REPEAT(PYTHON_FRONT_STATES, python_front_step, walker);
    return python_stop_if(walker->is_found);
}

/* Gets ready to walk the thread's next state that has frames. False if there is none. */
PYTHON_INLINE bool python_find_older_state(struct python_walker *walker)
{
    walker->is_found = false;
    walker->is_searching = true;
    PYTHON_REPEAT(PYTHON_MOST_INTERPRETERS, python_older_step, walker);
    walker->is_searching = false;
    /* Tasks are read from the thread's innermost state that runs a coroutine. */
    if (walker->is_found && !walker->coroutine_flags) {
        walker->thread.state = walker->own_state;
        walker->thread.interpreter = walker->own_interpreter;
    }
    return walker->is_found;
}
