/* Looking at strings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline bool text_equals(const char *left, const char *right)
{
    return strcmp(left, right) == 0;
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_starts_with_any(const char *text, const char *const *prefixes, size_t count);
bool text_ends_with(const char *text, const char *suffix);
/* What follows the last slash. */
const char *text_base_name(const char *path);
/* Decimal, or hexadecimal after 0x, and nothing else. */
bool text_to_u64(const char *text, uint64_t *value);

#define INVALID_CHARACTER UINT32_MAX

/* Decodes the character at `*text` and passes it. An invalid byte is passed alone. */
uint32_t utf8_next(const char **text, const char *end);

/* The number of edits between two strings, ignoring case, for "did you mean". */
size_t text_distance(const char *left, const char *right);
/* True if `typed` is so near to `meant` that it is likelier a slip than another word. */
bool text_is_slip_for(const char *typed, const char *meant);
