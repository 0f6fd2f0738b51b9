/* Users for whom root acts: the person behind sudo, and the owner of a profiled process. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/containers/vec.h"

struct user {
    uid_t uid;
    gid_t gid;
    VEC(gid_t) groups;
    char *name, *home; /* NULL if the user has no account entry */
};

/* False, leaving `user` zeroed, unless this process is root on behalf of someone else. */
bool invoking_user_find(struct user *user);
/* The same for the owner of a file: false unless that is neither root nor the invoking user. */
bool stranger_find(uid_t uid, struct user *user);
/* Only the ids and groups. */
struct user user_copy_rights(const struct user *user);
void user_deinit(struct user *user);
/* Makes this process the user for good. Returns 0 or an errno. */
int user_become(const struct user *user);

/* Under sudo, hands a regular file that this process has made to the invoking user. */
void invoking_user_give_file(int fd);

/* Whose rights a process has for files. If it is gone, gives those of nobody and returns false. */
bool process_user_find(pid_t pid, struct user *user);
struct user user_nobody(void);

/* While it lasts, a thread of root's has only another user's rights. A zeroed one is none. */
struct user_loan {
    bool has_taken_ids;
    uid_t own_uid;
    gid_t own_gid, own_effective_gid;
    VEC(gid_t) own_groups;
    uint32_t own_overrides;
};

enum loan_scope {
    LOAN_FILES,
    LOAN_FILES_AND_PROCESSES, /* which also lets that user send signals to this process */
};

/*
 * It does nothing if the user is root. A thread that cannot take the
 * user's ids keeps its own, but without the capabilities that open every file.
 */
struct user_loan user_loan_begin(const struct user *user, enum loan_scope scope);
void user_loan_end(struct user_loan *loan);
#define SCOPED_USER_LOAN(user, scope)                                                              \
    SCOPED(user_loan_end) struct user_loan loan UNUSED = user_loan_begin(user, scope)
