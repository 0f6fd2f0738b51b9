#include "record/kernel/overload.h"

#include <stdbool.h>

#include "base/clock.h"
#include "base/macros.h"

#define MOST_HALVINGS 6
#define LOOK_NS (250 * NS_PER_MS)
/* The ring holds a pass's samples until it ends, and must take as many again meanwhile. */
#define MOST_USE 0.3

uint32_t overload_note_pass(struct overload *overload, uint64_t start, uint64_t end, double use)
{
    /* One such pass may follow any delay, as from reading a large binary. */
    bool is_behind = use > MOST_USE && overload->last_use > MOST_USE / 2;
    overload->last_use = is_behind ? 0 : use;
    overload->busy += end - start;
    if (!is_behind && end - overload->since < LOOK_NS)
        return overload->halvings;
    if (is_behind)
        overload->halvings = MIN(overload->halvings + 1, MOST_HALVINGS);
    else if (overload->halvings && 3 * overload->busy < end - overload->since)
        overload->halvings--;
    overload->most_halvings = MAX(overload->most_halvings, overload->halvings);
    overload->since = end;
    overload->busy = 0;
    return overload->halvings;
}
