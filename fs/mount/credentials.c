/* Acting as the caller. Each call here affects one thread only. */
#include "fs/mount/mount.h"

#include <sys/fsuid.h>
#include <sys/syscall.h>

static __thread bool borrowed;

int become_caller(fuse_req_t request)
{
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    if (!mount.for_others || caller->uid == geteuid())
        return 0;
    /* Only root can make a file that belongs to someone else. */
    if (geteuid() != 0)
        return caller->uid == 0 ? 0 : -EACCES;
    enum { USUAL = 64 };
    g_autofree gid_t *groups = g_new(gid_t, USUAL);
    int room = USUAL, count = fuse_req_getgroups(request, room, groups);
    if (count > room) {
        groups = g_renew(gid_t, groups, room = count);
        count = fuse_req_getgroups(request, room, groups);
    }
    /* glibc's setgroups would change every thread. */
    if (syscall(SYS_setgroups, CLAMP(count, 0, room), groups) < 0)
        return -EACCES;
    borrowed = true;
    setfsgid(caller->gid);
    setfsuid(caller->uid);
    return (uid_t)setfsuid((uid_t)-1) == caller->uid ? 0 : -EACCES;
}

void become_daemon(void)
{
    int saved = errno;
    if (borrowed) {
        setfsuid(geteuid());
        setfsgid(getegid());
        syscall(SYS_setgroups, 0, NULL);
    }
    borrowed = false;
    errno = saved;
}
