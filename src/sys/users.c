#include "sys/users.h"

#include <ctype.h>
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "sys/privileges.h"
#include "sys/proc.h"

enum { NOBODY = 65534 };

static bool id_from_environment(const char *variable, uint32_t *id)
{
    const char *text = getenv(variable);
    uint64_t value;
    if (!text || !text_to_u64(text, &value) || value >= UINT32_MAX)
        return false;
    *id = value;
    return true;
}

static bool invoking_ids(uid_t *uid, gid_t *gid)
{
    if (geteuid() != 0 || !id_from_environment("SUDO_UID", uid) || *uid == 0)
        return false;
    if (!id_from_environment("SUDO_GID", gid)) {
        const struct passwd *account = getpwuid(*uid);
        *gid = account ? account->pw_gid : *uid;
    }
    return true;
}

static void find_groups(struct user *user)
{
    int count = 0;
    getgrouplist(user->name, user->gid, NULL, &count);
    vec_reserve(&user->groups, count);
    if (getgrouplist(user->name, user->gid, user->groups.items, &count) >= 0)
        user->groups.count = count;
}

static struct user with_account(uid_t uid, gid_t gid)
{
    struct user user = {.uid = uid, .gid = gid};
    const struct passwd *account = getpwuid(uid);
    if (account) {
        user.name = xstrdup(account->pw_name);
        user.home = xstrdup(account->pw_dir);
        find_groups(&user);
    }
    return user;
}

bool invoking_user_find(struct user *user)
{
    uid_t uid;
    gid_t gid;
    bool is_found = invoking_ids(&uid, &gid);
    *user = is_found ? with_account(uid, gid) : (struct user){0};
    return is_found;
}

bool stranger_find(uid_t uid, struct user *user)
{
    uid_t invoker;
    gid_t gid;
    *user = (struct user){0};
    if (geteuid() != 0 || uid == 0 || (invoking_ids(&invoker, &gid) && invoker == uid))
        return false;
    const struct passwd *account = getpwuid(uid);
    *user = with_account(uid, account ? account->pw_gid : NOBODY);
    return true;
}

struct user user_nobody(void)
{
    return (struct user){.uid = NOBODY, .gid = NOBODY};
}

struct user user_copy_rights(const struct user *user)
{
    struct user copy = {.uid = user->uid, .gid = user->gid};
    vec_append(&copy.groups, user->groups.items, user->groups.count);
    return copy;
}

void user_deinit(struct user *user)
{
    vec_deinit(&user->groups);
    free(user->name);
    free(user->home);
}

int user_become(const struct user *user)
{
    bool failed = setgroups(user->groups.count, user->groups.items) ||
                  setresgid(user->gid, user->gid, user->gid) ||
                  setresuid(user->uid, user->uid, user->uid);
    return failed ? errno : 0;
}

void invoking_user_give_file(int fd)
{
    uid_t uid;
    gid_t gid;
    struct stat status;
    if (!invoking_ids(&uid, &gid) || fstat(fd, &status) || !S_ISREG(status.st_mode) ||
        status.st_nlink > 1)
        return;
    /* Some file systems have no owners. The file is still good. */
    (void)!fchown(fd, uid, gid);
}

bool process_user_find(pid_t pid, struct user *user)
{
    SCOPED(buffer_deinit) struct buffer status = {0};
    error_destroy(proc_read(pid, "status", &status));
    const char *uids = strstr(buffer_string(&status), "\nUid:");
    const char *gids = strstr(buffer_string(&status), "\nGid:");
    char *next = strstr(buffer_string(&status), "\nGroups:");
    *user = user_nobody();
    if (!uids || !gids || !next)
        return false;
    /* The second of each list is the effective id. */
    char *rest;
    strtoul(uids + strlen("\nUid:"), &rest, 10);
    user->uid = strtoul(rest, NULL, 10);
    strtoul(gids + strlen("\nGid:"), &rest, 10);
    user->gid = strtoul(rest, NULL, 10);
    for (next += strlen("\nGroups:"); isdigit((unsigned char)next[strspn(next, " \t")]);)
        vec_push(&user->groups, strtoul(next, &next, 10));
    return true;
}

/* These are bare system calls, since libc's wrappers would change every thread. */
static struct user_loan take_ids(const struct user *user, enum loan_scope scope)
{
    struct user_loan loan = {.has_taken_ids = true,
                             .own_uid = getuid(),
                             .own_gid = getgid(),
                             .own_effective_gid = getegid()};
    int count = getgroups(0, NULL);
    vec_reserve(&loan.own_groups, count);
    loan.own_groups.count = MAX(getgroups(count, loan.own_groups.items), 0);
    syscall(SYS_setgroups, user->groups.count, user->groups.items);
    if (scope == LOAN_FILES) {
        setfsgid(user->gid);
        setfsuid(user->uid);
    } else {
        syscall(SYS_setresgid, user->gid, user->gid, -1);
        syscall(SYS_setresuid, user->uid, user->uid, 0);
    }
    return loan;
}

static void return_ids(struct user_loan *loan)
{
    if (geteuid() != 0) {
        syscall(SYS_setresuid, -1, 0, -1);
        syscall(SYS_setresuid, loan->own_uid, -1, -1);
        syscall(SYS_setresgid, loan->own_gid, loan->own_effective_gid, -1);
    }
    setfsuid(0);
    setfsgid(loan->own_effective_gid);
    syscall(SYS_setgroups, loan->own_groups.count, loan->own_groups.items);
    vec_deinit(&loan->own_groups);
}

struct user_loan user_loan_begin(const struct user *user, enum loan_scope scope)
{
    if (user->uid == 0)
        return (struct user_loan){0};
    struct user_loan loan = geteuid() == 0 ? take_ids(user, scope) : (struct user_loan){0};
    /* The kernel has taken these away if the ids have changed. */
    loan.own_overrides = file_overrides_held();
    if (loan.own_overrides)
        file_overrides_set(0);
    return loan;
}

void user_loan_end(struct user_loan *loan)
{
    if (loan->own_overrides)
        file_overrides_set(loan->own_overrides);
    if (loan->has_taken_ids)
        return_ids(loan);
    *loan = (struct user_loan){0};
}
