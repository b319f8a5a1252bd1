/* What the undos of all mounts of a tree leave for each other, in files of the state directory. */
#include "fs/agent/process.h"
#include "fs/undo/journal.h"
#include "fs/util/path.h"

#include <time.h>

/* One number, of which only changes matter. */
#define PRUNES "prunes"
/* A struct moment. It means nothing after the machine has restarted, so it needs no format version. */
#define RESTORED "tables-restored"

struct moment {
    uint64_t boot;
    int64_t ticks; /* as in a process's start */
};

static bool read_mark(const char *name, void *mark, size_t size)
{
    AUTO_FD file = open_beneath(guard.tree->state_fd, name, O_RDONLY | O_NONBLOCK, 0);
    return pread(file, mark, size, 0) == (ssize_t)size;
}

static bool write_mark(const char *name, const void *mark, size_t size)
{
    AUTO_FD file = openat(guard.tree->state_fd, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    (void)!fchown(file, guard.tree->state_file.st_uid, (gid_t)-1);
    return pwrite(file, mark, size, 0) == (ssize_t)size;
}

uint64_t prunes_count(void)
{
    uint64_t count;
    return read_mark(PRUNES, &count, sizeof count) ? count : 0;
}

bool prunes_add_one(void)
{
    uint64_t count = prunes_count() + 1;
    return write_mark(PRUNES, &count, sizeof count);
}

void mark_tables_restored(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    int64_t tick = G_USEC_PER_SEC / sysconf(_SC_CLK_TCK);
    struct moment moment = {boot_id(), (now.tv_sec * G_USEC_PER_SEC + now.tv_nsec / 1000) / tick};
    write_mark(RESTORED, &moment, sizeof moment);
    /* So that the next command starts in a later one. */
    g_usleep((gulong)tick);
}

bool tables_were_restored_since(const struct life *command)
{
    struct moment moment;
    return read_mark(RESTORED, &moment, sizeof moment) && moment.boot == boot_id() &&
           moment.ticks >= command->start;
}
