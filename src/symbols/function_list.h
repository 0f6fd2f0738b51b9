/* Functions that become known one by one, between look-ups. A zeroed list is empty. */
#pragma once

#include "symbols/binary.h"

struct function_list {
    VEC(struct binary_function) functions; /* by offset */
    struct arena names;
};

void function_list_deinit(struct function_list *list);
/* Copies the name. Replaces one at the same offset, or with `evicts` all that it overlaps. */
void function_list_add(struct function_list *list, struct binary_function function, bool evicts);
/* The innermost function that holds `offset`, or NULL. Valid until the next addition. */
const struct binary_function *function_list_find(const struct function_list *list, uint64_t offset);
