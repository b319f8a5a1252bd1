#include "fs/mount/session/descriptors.h"

#include "fs/gate/refusal.h"

#include <stdatomic.h>
#include <sys/resource.h>

/* For the pins, the caches of callers and directories, files yet to be closed, the state, and requests. */
enum { RESERVE = 464 };

static _Atomic long open_files;
static long most_files; /* constant from descriptors_start on */

void descriptors_start(void)
{
    struct rlimit files = {0};
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    getrlimit(RLIMIT_NOFILE, &files);
    long limit = (long)MIN(files.rlim_cur, INT32_MAX);
    most_files = limit - MIN(RESERVE, limit / 2);
}

void descriptors_count(int change)
{
    long now = atomic_fetch_add(&open_files, change) + change;
    g_assert(now >= 0);
}

int descriptors_check(fuse_req_t request)
{
    if (open_files < most_files)
        return 0;
    struct caller caller;
    struct refusal refusal = {0};
    caller_guess(thread_of(request), &caller);
    g_autofree char *why = g_strdup_printf("%ld files are open in %s, which is all that its daemon can keep. "
                                           "Close some, or mount again with a higher ulimit -n",
                                           most_files, guard.mountpoint);
    refuse_because(&refusal, -EMFILE, NULL, why);
    refusal_deliver(&refusal, &caller);
    return -EMFILE;
}
