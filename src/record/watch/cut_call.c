#include "record/watch/cut_call.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "base/alloc.h"
#include "sys/proc.h"
#include "target/memory.h"

enum { MEMORY_DEVICES = 1 /* the major number of /dev/zero and /dev/urandom */ };
enum { LARGEST_TRANSFER = 0x7ffff000 };

static bool blocks(pid_t tid, uint64_t fd)
{
    SCOPED(buffer_deinit) struct buffer info = {0};
    SCOPED_FREE char *name = xasprintf("fdinfo/%d", (int)fd);
    error_destroy(proc_read(tid, name, &info));
    const char *flags = strstr(buffer_string(&info), "flags:");
    return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

/* Any other read ends with what there is. */
static bool is_endless(pid_t tid, uint64_t fd)
{
    SCOPED_FREE char *path = xasprintf("/proc/%d/fd/%d", tid, (int)fd);
    struct stat file;
    const dev_t log = makedev(MEMORY_DEVICES, 11);
    return stat(path, &file) == 0 && S_ISCHR(file.st_mode) &&
           major(file.st_rdev) == MEMORY_DEVICES && file.st_rdev != log;
}

/* The kind of a socket shows in the name of its protocol, such as TCP or UNIX-STREAM. */
static bool is_stream(pid_t tid, uint64_t fd)
{
    SCOPED_FREE char *path = xasprintf("/proc/%d/fd/%d", tid, (int)fd);
    char protocol[32] = "";
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return strstr(protocol, "TCP") || strstr(protocol, "STREAM");
}

bool call_was_cut(pid_t tid, const struct thread_registers *registers)
{
    const uint64_t *arguments = registers->arguments;
    struct system_call rest;
    if (registers->is_32_bit || registers->result <= 0 ||
        !call_find_rest(tid, registers, registers->result, &rest))
        return false;
    if (rest.number == SYS_getrandom)
        return true;
    if (rest.number == SYS_read)
        return is_endless(tid, arguments[0]);
    uint64_t flags = rest.number == SYS_write ? 0 : rest.arguments[3];
    if (rest.number == SYS_recvfrom &&
        ((flags & (MSG_WAITALL | MSG_PEEK)) != MSG_WAITALL || !is_stream(tid, arguments[0])))
        return false;
    return !(flags & MSG_DONTWAIT) && blocks(tid, arguments[0]);
}

/* Sets `part` to what is left of the one that follows the first `done` bytes. */
static bool find_part(pid_t tid, uint64_t parts, uint64_t count, uint64_t done, uint64_t part[2])
{
    struct target_memory memory = memory_of_process(tid);
    struct iovec list[IOV_MAX];
    if (count > IOV_MAX || !memory_read(&memory, list, count * sizeof *list, parts))
        return false;
    for (size_t i = 0; i < count; done -= list[i++].iov_len) {
        part[0] = (uint64_t)list[i].iov_base + done;
        part[1] = list[i].iov_len - done;
        if (done < list[i].iov_len)
            return true;
    }
    return false;
}

bool call_find_rest(pid_t tid, const struct thread_registers *cut, uint64_t done,
                    struct system_call *rest)
{
    const uint64_t *given = cut->arguments;
    struct target_memory memory = memory_of_process(tid);
    struct msghdr message;
    if (done >= LARGEST_TRANSFER)
        return false;
    switch (cut->call) {
    case SYS_getrandom:
        *rest = (struct system_call){.number = cut->call,
                                     .arguments = {given[0] + done, given[1] - done, given[2]}};
        return done < given[1];
    case SYS_read:
    case SYS_write:
    case SYS_recvfrom:
    case SYS_sendto:
        *rest = (struct system_call){
            .number = cut->call,
            .arguments = {given[0], given[1] + done, given[2] - done, given[3]}};
        return done < given[2];
    case SYS_writev:
        *rest = (struct system_call){.number = SYS_write, .arguments = {given[0]}};
        return find_part(tid, given[1], given[2], done, rest->arguments + 1);
    case SYS_sendmsg:
        *rest = (struct system_call){.number = SYS_sendto, .arguments = {given[0], 0, 0, given[2]}};
        return memory_read(&memory, &message, sizeof message, given[1]) &&
               find_part(tid, (uint64_t)message.msg_iov, message.msg_iovlen, done,
                         rest->arguments + 1);
    default:
        return false;
    }
}
