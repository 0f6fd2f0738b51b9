#include "cli/commands/record_block.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/block.h"

static struct error *await_answer(void)
{
    char answer;
    return read(STDIN_FILENO, &answer, 1) == 1 ? NULL : error_new("the block was never entered");
}

static struct error *load_agent(const char *path, const char *address)
{
    dprintf(STDOUT_FILENO, "load %s %s\n", path, address);
    return await_answer();
}

struct error *record_block_open(struct record_options *options)
{
    static struct recorded_block block = {.load_agent = load_agent};
    /* A pipe that the program closes must not stay open here. */
    closefrom(STDERR_FILENO + 1);
    /* The program's wait() must not wait for us, and Ctrl-C is the program's to handle. */
    pid_t pid = fork();
    if (pid < 0)
        return error_system(errno, "cannot start a process; raise ulimit -u");
    if (pid)
        _exit(0);
    setsid();
    int fd = memfd_create("corecut-block", MFD_CLOEXEC);
    block.span = fd < 0 || ftruncate(fd, sizeof *block.span)
                     ? MAP_FAILED
                     : mmap(NULL, sizeof *block.span, PROT_READ, MAP_SHARED, fd, 0);
    if (block.span == MAP_FAILED)
        return error_system(errno, "cannot share memory with the program; allow memfd_create");
    options->block = &block;
    dprintf(STDOUT_FILENO, "admit %d /proc/%d/fd/%d\n", getpid(), getpid(), fd);
    return await_answer();
}

struct error *record_block_run(struct recorder *recorder)
{
    TRY(recorder_start(recorder));
    /* One more byte ends the recording, and so does the program's death or its exec. */
    fcntl(STDIN_FILENO, F_SETOWN, getpid());
    fcntl(STDIN_FILENO, F_SETSIG, SIGTERM);
    fcntl(STDIN_FILENO, F_SETFL, O_ASYNC | O_NONBLOCK);
    if (read(STDIN_FILENO, &(char){0}, 1) >= 0)
        recorder_stop(recorder);
    dprintf(STDOUT_FILENO, "ready\n");
    for (bool done = false; !done;)
        TRY(recorder_step(recorder, &done));
    return recorder_finish(recorder);
}

void record_block_close(const char *recording)
{
    dprintf(STDOUT_FILENO, "%c%s%c", '\0', recording ?: "", '\0');
}
