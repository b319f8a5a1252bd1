/* Every git's standard input is one empty file, with an flock that lasts as long as any of them has it. */
#include "fs/git/orphans.h"

#include "fs/handover/facts.h"
#include "fs/util/path.h"
#include "lockdb/lockdb.h"

#include <sys/file.h>
#include <sys/mman.h>

enum { PATIENCE = 5000, LOOK_AGAIN = 5 }; /* ms */

static int input = -1;

void orphans_start(void)
{
    AUTO_FD empty = facts_are_known() ? fact_fd("git's input") : memfd_create("empty", MFD_CLOEXEC);
    fact_note("git's input", NULL, empty);
    input = open(fd_path(empty).text, O_RDONLY | O_CLOEXEC);
}

static void await_once(void)
{
    int64_t deadline = lockdb_now() + PATIENCE;
    while (flock(input, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK && lockdb_now() < deadline)
        g_usleep(LOOK_AGAIN * 1000UL);
    flock(input, LOCK_SH | LOCK_NB);
}

int orphans_await(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, await_once);
    return input;
}
