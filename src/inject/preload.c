/*
 * The agent is normally a sealed memory file, which the target opens as /proc/PID/fd/N. Only a
 * process with our user and privileges may do that, and a privileged corecut can start others. It
 * writes a real file, which a small process removes however corecut ends.
 */
#include "inject/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fs/file.h"
#include "base/text.h"
#include "inject/preload_obstacle.h"
#include "sys/interrupt.h"

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

/* How long a program that has just been given the agent's path may take to open it. */
#define LOADING_NS (250 * NS_PER_MS)

/* First those where no other user can plant a file under the name once ours is gone. */
static const char *const folders[] = {"/run", "/var/cache", "/tmp"};

static void remove_file(void *path)
{
    unlink(path);
}

static bool publish_in_folder(struct preload *preload, const struct embedded_file *agent,
                              const char *folder)
{
    struct statvfs mount;
    if (statvfs(folder, &mount) != 0 || mount.f_flag & ST_NOEXEC)
        return false;
    char *path = xasprintf("%s/corecut-agent-XXXXXX.so", folder);
    SCOPED_FD int fd = mkostemps(path, strlen(".so"), O_CLOEXEC);
    if (fd >= 0 && !write_all(fd, agent->data, agent->size) && fchmod(fd, 0444) == 0 &&
        watchdog_start(&preload->watchdog, remove_file, path, -1)) {
        preload->path = path;
        return true;
    }
    if (fd >= 0)
        unlink(path);
    free(path);
    return false;
}

struct error *preload_publish_in_memory(struct preload *preload, const struct embedded_file *agent)
{
    unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
    int fd = memfd_create("corecut-agent", flags | MFD_EXEC);
    if (fd < 0)
        fd = memfd_create("corecut-agent", flags);
    int failure = fd < 0 ? errno : write_all(fd, agent->data, agent->size);
    if (failure) {
        scoped_close(&fd);
        return error_system(failure, "cannot hold the agent in a memory file; allow memfd_create, "
                                     "and raise ulimit -f and -n");
    }
    fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
    /* Our number as /proc knows it, which in a PID namespace need not be getpid's. */
    char self[32] = "";
    if (readlink("/proc/self", self, sizeof self - 1) < 0) {
        close(fd);
        return error_new("the agent is loaded through /proc, which is missing; mount it");
    }
    preload->fd = fd;
    preload->path = xasprintf("/proc/%s/fd/%d", self, fd);
    return NULL;
}

static struct error *publish(struct preload *preload, const struct embedded_file *agent)
{
    if (geteuid() == 0 || getauxval(AT_SECURE))
        for (size_t i = 0; i < COUNT_OF(folders); i++)
            if (publish_in_folder(preload, agent, folders[i]))
                return NULL;
    return preload_publish_in_memory(preload, agent);
}

/* Both variables that we extend are lists with colons between their items. */
static void append_to_variable(struct preload *preload, const char *name, const char *item)
{
    const char *own = getenv(name);
    SCOPED_FREE char *value = own && *own ? xasprintf("%s:%s", own, item) : xstrdup(item);
    preload_set_variable(preload, name, value);
}

struct error *preload_init(struct preload *preload, const struct embedded_file *agent)
{
    *preload = (struct preload){0};
    TRY(publish(preload, agent));
    append_to_variable(preload, "LD_PRELOAD", preload->path);
    /* AddressSanitizer otherwise ends a program in which any library is loaded before it. */
    append_to_variable(preload, "ASAN_OPTIONS", "verify_asan_link_order=0");
    return NULL;
}

static void forget_variable(struct preload *preload, const char *name)
{
    size_t kept = 0;
    vec_for_each (variable, &preload->environment) {
        if (text_starts_with(*variable, name) && (*variable)[strlen(name)] == '=')
            free(*variable);
        else
            preload->environment.items[kept++] = *variable;
    }
    if (kept < preload->environment.count)
        preload->environment.items[kept] = NULL;
    preload->environment.count = kept;
}

void preload_set_variable(struct preload *preload, const char *name, const char *value)
{
    forget_variable(preload, name);
    vec_push(&preload->environment, xasprintf("%s=%s", name, value));
    vec_push(&preload->environment, NULL);
    preload->environment.count--;
}

static void judge_command(const char *command, struct preload_verdict *verdict)
{
    preload_trust_own_loader();
    preload_judge(command, true, verdict);
}

char *preload_obstacle(const char *command)
{
    struct preload_verdict verdict;
    judge_command(command, &verdict);
    return verdict.obstacle ? xasprintf("%s %s", verdict.program.path, verdict.obstacle) : NULL;
}

void preload_adapt_to(struct preload *preload, const char *command)
{
    struct preload_verdict verdict;
    judge_command(command, &verdict);
    SCOPED_FREE char *for_glibc = xasprintf(PRELOAD_GLIBC_ONLY "%s", preload->path);
    if (verdict.effect == PRELOAD_PASSES)
        append_to_variable(preload, "LD_PRELOAD", for_glibc);
    else if (verdict.effect == PRELOAD_HARMS)
        forget_variable(preload, "LD_PRELOAD");
}

void preload_put_first(struct preload *preload)
{
    const char *own = getenv("LD_PRELOAD");
    vec_for_each (variable, &preload->environment) {
        if (!own || !*own || !text_starts_with(*variable, "LD_PRELOAD="))
            continue;
        SCOPED_FREE char *last = *variable;
        *variable = xasprintf("LD_PRELOAD=%s:%s", strrchr(last, ':') + 1, own);
    }
}

/* The kernel refuses a write lease on a file that any other process has open or mapped. */
static bool is_loaded_anywhere(const char *path)
{
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    fcntl(fd, F_SETSIG, SIGURG); /* a broken lease would otherwise end us with SIGIO */
    return fcntl(fd, F_SETLEASE, F_WRLCK) != 0 && errno == EAGAIN;
}

void preload_deinit(struct preload *preload)
{
    if (preload->path && is_loaded_anywhere(preload->path))
        interrupt_sleep(LOADING_NS);
    if (preload->watchdog.pid)
        unlink(preload->path);
    else if (preload->path)
        close(preload->fd);
    watchdog_deinit(&preload->watchdog);
    free(preload->path);
    vec_for_each (variable, &preload->environment)
        free(*variable);
    vec_deinit(&preload->environment);
    *preload = (struct preload){0};
}
