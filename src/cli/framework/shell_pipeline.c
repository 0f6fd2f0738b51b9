#include "cli/framework/shell_pipeline.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/fs/file.h"

static bool is_pipe(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode);
}

static bool shares_with_parent(int fd)
{
    SCOPED_FREE char *path = xasprintf("/proc/%d/fd/%d", getppid(), fd);
    struct stat own, parents;
    return fstat(fd, &own) == 0 && stat(path, &parents) == 0 && is_same_file(&own, &parents);
}

/* A `|` gives the command a new pipe, and leaves it the shell's standard error. */
static bool was_piped_alone(int fd)
{
    return is_pipe(fd) && !shares_with_parent(fd) && shares_with_parent(STDERR_FILENO);
}

bool pipeline_reads_output(void)
{
    struct stat errors;
    bool collects_errors = fstat(STDERR_FILENO, &errors) == 0 &&
                           (S_ISFIFO(errors.st_mode) || S_ISSOCK(errors.st_mode));
    return collects_errors ? was_piped_alone(STDOUT_FILENO) : is_pipe(STDOUT_FILENO);
}

bool pipeline_writes_input(void)
{
    return was_piped_alone(STDIN_FILENO);
}
