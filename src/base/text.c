#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/macros.h"

bool text_starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_starts_with(text, prefixes[i]))
            return true;
    return false;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && text_equals(text + length - suffix_length, suffix);
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool text_to_u64(const char *text, uint64_t *value)
{
    if (!isdigit((unsigned char)text[0]))
        return false;
    char *end;
    errno = 0;
    *value = strtoull(text, &end, text_starts_with(text, "0x") ? 16 : 10);
    return !errno && !*end;
}

uint32_t utf8_next(const char **text, const char *end)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    int following = bytes[0] >= 0xf0 ? 3 : bytes[0] >= 0xe0 ? 2 : 1;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || end - *text < following)
        return INVALID_CHARACTER;
    uint32_t character = bytes[0] & (0x3f >> following);
    for (int i = 1; i <= following; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return INVALID_CHARACTER;
        character = character << 6 | (bytes[i] & 0x3f);
    }
    bool is_surrogate = character >= 0xd800 && character <= 0xdfff;
    if (character < least[following] || character > 0x10ffff || is_surrogate)
        return INVALID_CHARACTER;
    *text += following;
    return character;
}

size_t text_distance(const char *left, const char *right)
{
    size_t length = strlen(right);
    SCOPED_FREE size_t *row = xcalloc(length + 1, sizeof *row);
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *left; left++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            bool differ = tolower((unsigned char)*left) != tolower((unsigned char)right[i - 1]);
            size_t best = MIN(diagonal + differ, MIN(row[i], row[i - 1]) + 1);
            diagonal = row[i];
            row[i] = best;
        }
    }
    return row[length];
}

bool text_is_slip_for(const char *typed, const char *meant)
{
    size_t same = 0;
    while (typed[same] && typed[same] == meant[same])
        same++;
    const char *left = typed + same, *right = meant + same;
    if (*left && *right && left[0] == right[1] && left[1] == right[0] &&
        text_equals(left + 2, right + 2))
        return true;
    size_t length = MAX(strlen(typed), strlen(meant));
    return same && text_distance(typed, meant) <= (length > 8 ? 2U : length > 3);
}
