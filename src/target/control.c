#include "target/control.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fs/file.h"
#include "base/text.h"

/* It is opened for both directions, so that it neither waits for the other side nor ends with it.
 */
static struct error *open_fifo(const char *path, int *fd)
{
    struct stat status;
    TRY(inspect_path(path, &status));
    if (!S_ISFIFO(status.st_mode))
        return error_usage("%s is no named pipe; make one with mkfifo", path);
    *fd = open_inspected(path, &status, O_RDWR | O_NONBLOCK);
    return *fd < 0 ? error_system(errno, "cannot open %s", path) : NULL;
}

static struct error *borrow_fd(const char *text, int wrong_mode, int *fd)
{
    uint64_t number;
    int flags = text_to_u64(text, &number) && number <= INT_MAX ? fcntl((int)number, F_GETFL) : -1;
    if (flags < 0 || (flags & O_ACCMODE) == wrong_mode)
        return error_usage("the descriptor '%s' is not open for %s; open it, as with 3<>FIFO (sudo "
                           "closes it, so use fifo: there)",
                           text, wrong_mode == O_WRONLY ? "reading" : "writing");
    *fd = (int)number;
    return NULL;
}

static struct error *open_ends(struct control *control, const char *text)
{
    if (!control->owns_fds && !text_starts_with(text, "fd:"))
        return error_usage("'%s' is neither fifo:PATH[,PATH] nor fd:NUMBER[,NUMBER]", text);
    SCOPED_FREE char *first = xstrdup(strchr(text, ':') + 1);
    char *second = first;
    strsep(&second, ",");
    TRY(control->owns_fds ? open_fifo(first, &control->fd)
                          : borrow_fd(first, O_WRONLY, &control->fd));
    if (!second || !*second)
        return NULL;
    return control->owns_fds ? open_fifo(second, &control->ack_fd)
                             : borrow_fd(second, O_RDONLY, &control->ack_fd);
}

struct error *control_open(struct control *control, const char *text,
                           const struct observer *observer)
{
    *control = (struct control){.is_open = true,
                                .owns_fds = text_starts_with(text, "fifo:"),
                                .fd = -1,
                                .ack_fd = -1,
                                .observer = observer};
    return error_context(open_ends(control, text), "--control");
}

void control_deinit(struct control *control)
{
    if (control->owns_fds) {
        scoped_close(&control->fd);
        scoped_close(&control->ack_fd);
    }
    *control = (struct control){0};
}

static int readiness(int fd, short events, uint64_t timeout_ns)
{
    struct pollfd entry = {.fd = fd, .events = events};
    struct timespec timeout = {.tv_sec = timeout_ns / NS_PER_SECOND,
                               .tv_nsec = timeout_ns % NS_PER_SECOND};
    return ppoll(&entry, 1, &timeout, NULL) > 0 ? entry.revents : 0;
}

/* As in perf, a line ends at a newline, at a NUL, or where nothing more has come. */
static void read_line(struct control *control, uint64_t timeout_ns, char *line, size_t size)
{
    size_t length = 0;
    while (length + 1 < size && readiness(control->fd, POLLIN, length ? 0 : timeout_ns)) {
        ssize_t got = read(control->fd, line + length, 1);
        if (got <= 0 && !control->owns_fds && (!got || errno != EAGAIN))
            control->fd = -1;
        if (got <= 0 || !line[length] || line[length] == '\n')
            break;
        length++;
    }
    line[length] = '\0';
}

enum control_request control_receive(struct control *control, uint64_t timeout_ns)
{
    char line[64];
    read_line(control, timeout_ns, line, sizeof line);
    if (text_equals(line, "enable"))
        return CONTROL_ENABLE;
    if (text_equals(line, "disable"))
        return CONTROL_DISABLE;
    if (text_equals(line, "stop"))
        return CONTROL_STOP;
    if (*line && !text_equals(line, "ping"))
        observer_note(control->observer,
                      "--control: '%s' is not supported, and changed nothing; send enable, "
                      "disable, stop or ping",
                      line);
    /* The sender may be waiting. An answer is not answered, in case both ends are one pipe. */
    if (*line && !text_equals(line, "ack"))
        control_acknowledge(control);
    return CONTROL_NOTHING;
}

/* perf sends the NUL too, and programs read exactly these five bytes. */
void control_acknowledge(const struct control *control)
{
    if (readiness(control->ack_fd, POLLOUT, 0) == POLLOUT)
        write_all(control->ack_fd, "ack\n", sizeof "ack\n");
}
