/* The typed vector. A zeroed one is empty. Growing it moves the items. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

typedef VEC(uint32_t) u32_vec;
typedef VEC(uint64_t) u64_vec;
typedef VEC(const char *) string_vec; /* borrows its strings */

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
    __attribute__((returns_nonnull));
/* Frees any vector; also serves as `SCOPED(vec_deinit)`. */
void vec_deinit(void *vec);

bool u32_vec_contains(const u32_vec *vec, uint32_t value);
/* For vec_sort: of numbers, or of structs that start with those numbers. */
int compare_u32(const void *left, const void *right);
int compare_u64(const void *left, const void *right);
int compare_two_u64(const void *left, const void *right);

#define vec_item_size(vec) sizeof(__typeof__((vec)->items[0]))

#define vec_reserve(vec, wanted)                                                                   \
    ((void)(UNLIKELY((size_t)(wanted) > (vec)->capacity) &&                                        \
            ((vec)->items =                                                                        \
                 vec_grow((vec)->items, &(vec)->capacity, (wanted), vec_item_size(vec)))))

/* The item is evaluated first, so it may come from the vector itself. */
#define vec_push(vec, ...)                                                                         \
    ({                                                                                             \
        __typeof__((vec)->items[0]) vec_item = __VA_ARGS__;                                        \
        vec_reserve(vec, (vec)->count + 1);                                                        \
        (vec)->items[(vec)->count++] = vec_item;                                                   \
        (void)0;                                                                                   \
    })

#define vec_append(vec, source, added)                                                             \
    ({                                                                                             \
        size_t vec_added = (added);                                                                \
        vec_reserve(vec, (vec)->count + vec_added);                                                \
        if (vec_added)                                                                             \
            memcpy((vec)->items + (vec)->count, (source), vec_added * vec_item_size(vec));         \
        (vec)->count += vec_added;                                                                 \
        (void)0;                                                                                   \
    })

/* Lengthens the vector with zeroed items to at least `wanted`. */
#define vec_extend_to(vec, wanted)                                                                 \
    ({                                                                                             \
        size_t vec_wanted = (wanted);                                                              \
        if (vec_wanted > (vec)->count) {                                                           \
            vec_reserve(vec, vec_wanted);                                                          \
            memset((vec)->items + (vec)->count, 0,                                                 \
                   (vec_wanted - (vec)->count) * vec_item_size(vec));                              \
            (vec)->count = vec_wanted;                                                             \
        }                                                                                          \
    })

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_sort(vec, compare)                                                                     \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, vec_item_size(vec), compare) : (void)0)
#define vec_sort_with(vec, compare, context)                                                       \
    ((vec)->count > 1 ? qsort_r((vec)->items, (vec)->count, vec_item_size(vec), compare, context)  \
                      : (void)0)

/* `item` points at each item in turn. */
#define vec_for_each(item, vec)                                                                    \
    for (__typeof__((vec)->items[0]) *item = (vec)->items;                                         \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

/* In a vector sorted by `member`, the index of the first item whose member exceeds `value`. */
#define vec_index_after(vec, member, value)                                                        \
    ({                                                                                             \
        size_t vec_low = 0, vec_left = (vec)->count;                                               \
        for (; vec_left > 1; vec_left -= vec_left / 2)                                             \
            vec_low +=                                                                             \
                vec_left / 2 & -(size_t)((vec)->items[vec_low + vec_left / 2].member <= (value));  \
        vec_low + (vec_left && (vec)->items[vec_low].member <= (value));                           \
    })

/* Replaces `removed` items from `index` on with room for `added`, and points at that room. */
#define vec_splice(vec, index, removed, added)                                                     \
    ({                                                                                             \
        size_t vec_at = (index), vec_out = (removed), vec_in = (added);                            \
        vec_reserve(vec, (vec)->count + vec_in + 1);                                               \
        memmove((vec)->items + vec_at + vec_in, (vec)->items + vec_at + vec_out,                   \
                ((vec)->count - vec_at - vec_out) * vec_item_size(vec));                           \
        (vec)->count += vec_in - vec_out;                                                          \
        (vec)->items + vec_at;                                                                     \
    })
