#include "fs/mount/session/credentials.h"

#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>

static __thread bool as_caller;

/*
 * A new fsuid leaves the capabilities that override quotas and show trusted attributes. CAP_SETFCAP stays:
 * the kernel strips a file's capabilities in its writer's name, and has checked any other use of it.
 */
static int use_capabilities(bool all)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, sets) < 0)
        return -1;
    sets[0].effective = sets[0].permitted & (all ? UINT32_MAX : CAP_TO_MASK(CAP_SETFCAP));
    sets[1].effective = all ? sets[1].permitted : 0;
    return (int)syscall(SYS_capset, &header, sets);
}

int become_caller(fuse_req_t request)
{
    g_assert(!as_caller);
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    if (!mount.for_others || (caller->uid == geteuid() && caller->gid == getegid()))
        return 0;
    /* Only root can make a file that belongs to someone else. */
    if (geteuid() != 0)
        return caller->uid == 0 || caller->uid == geteuid() ? 0 : -EACCES;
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
    as_caller = true;
    setfsgid(caller->gid);
    setfsuid(caller->uid);
    bool switched = (uid_t)setfsuid((uid_t)-1) == caller->uid && (gid_t)setfsgid((gid_t)-1) == caller->gid;
    return switched && (caller->uid == 0 || use_capabilities(false) == 0) ? 0 : -EACCES;
}

void become_daemon(void)
{
    int saved = errno;
    if (as_caller) {
        use_capabilities(true);
        setfsuid(geteuid());
        setfsgid(getegid());
        syscall(SYS_setgroups, 0, NULL);
    }
    as_caller = false;
    errno = saved;
}
