/* Paths as text. Nothing here looks at the file system. */
#pragma once

#include "base/text.h"

/* Whether it starts with "./" or "../". */
static inline bool path_starts_here(const char *path)
{
    return text_starts_with(path, "./") || text_starts_with(path, "../");
}

/* Takes empty parts, "." and ".." out of an absolute path. After a link, that changes its meaning.
 */
void path_tidy(char *path);
