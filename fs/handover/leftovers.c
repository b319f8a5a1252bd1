#include "fs/handover/leftovers.h"

#include "fs/util/path.h"

#include <stdlib.h>

static GHashTable *unclaimed;

void leftovers_list(void)
{
    unclaimed = g_hash_table_new(NULL, NULL);
    g_auto(GStrv) names = list_directory(AT_FDCWD, "/proc/self/fd");
    for (char **name = names; *name; name++) {
        int fd = (int)strtol(*name, NULL, 10);
        /* The listing's own is closed by now. */
        if (fd > STDERR_FILENO && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0)
            g_hash_table_add(unclaimed, GINT_TO_POINTER(fd));
    }
}

int leftover_claim(int fd)
{
    if (unclaimed)
        g_hash_table_remove(unclaimed, GINT_TO_POINTER(fd));
    return fd;
}

int leftover_claim_open(dev_t device, ino_t number)
{
    int best = -1;
    GHashTableIter position;
    g_hash_table_iter_init(&position, unclaimed);
    for (void *key; g_hash_table_iter_next(&position, &key, NULL);) {
        int fd = GPOINTER_TO_INT(key), flags = fcntl(fd, F_GETFL);
        struct stat file;
        if (!(flags & O_PATH) && (best < 0 || (flags & O_ACCMODE) != O_RDONLY) && fstat(fd, &file) == 0 &&
            file.st_dev == device && file.st_ino == number)
            best = fd;
    }
    return leftover_claim(best);
}

void leftovers_close(void)
{
    GHashTableIter position;
    g_hash_table_iter_init(&position, unclaimed);
    for (void *fd; g_hash_table_iter_next(&position, &fd, NULL);)
        close(GPOINTER_TO_INT(fd));
    g_clear_pointer(&unclaimed, g_hash_table_destroy);
}
