/* What the rows of a table and the nodes of its graphs are called. Nothing here is escaped. */
#pragma once

#include "profile/table/table.h"

/* Set the first two members and zero the rest. A label lasts until the next is asked for. */
struct labeller {
    const struct table *table;
    bool short_names, nanoseconds;
    struct map thread_names; /* by tid */
    struct buffer text, scratch;
};

void labeller_deinit(struct labeller *labeller);
/* The row's cell in the column of `key`. */
const char *label_of_row(struct labeller *labeller, const struct row *row, enum sort_key key);
const char *label_of_node(struct labeller *labeller, place_id place);
/* The name of the row's process or thread, for SORT_PID and SORT_TID. */
const char *name_of_task(struct labeller *labeller, const struct row *row, enum sort_key key);

/* "[p] name", with " (inlined)" where that is so. */
void add_marked_name(struct buffer *out, const struct catalog *catalog,
                     const struct function *function, bool short_names);
/* As JSON has it. */
const char *layer_name(enum layer layer);
