/* The file of a command's -o. Under sudo a new one belongs to the invoking user. */
#pragma once

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/fs/output_file.h"
#include "sys/users.h"

MUST_CHECK static inline struct error *result_file_open(struct output_file *file, const char *path)
{
    TRY(output_file_open(file, path));
    if (file->partial_path)
        invoking_user_give_file(file->fd);
    return NULL;
}

/* Fails now if `path` cannot be written, so that a bad name does not cost the user a long run. */
MUST_CHECK static inline struct error *result_file_check(const char *path)
{
    struct stat status;
    if (!path || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)))
        return NULL; /* a pipe's reader would take the trial for the end */
    SCOPED(output_file_deinit) struct output_file trial = {0};
    return output_file_open(&trial, path);
}
