#include "base/path.h"

void path_tidy(char *path)
{
    char *out = path;
    for (const char *part = path + strspn(path, "/"); *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && text_starts_with(part, "..")) {
            out = memrchr(path, '/', out - path) ?: path;
        } else if (length != 1 || *part != '.') {
            *out++ = '/';
            memmove(out, part, length);
            out += length;
        }
        part += length;
    }
    out[out == path] = '\0';
}
