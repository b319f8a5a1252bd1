/* The files that git gets in place of real ones. They live in memory, and the last few indexes are kept. */
#include "fs/util/path.h"
#include "fs/view/parts.h"

#include <sys/mman.h>

enum { KEPT = 4 };

struct served {
    GBytes *recipe;
    int fd;
};

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards `kept` */
static GQueue kept;                           /* the newest first */

int serve(const GString *bytes, const struct stat *like)
{
    AUTO_FD file = checked(memfd_create("view", MFD_CLOEXEC));
    int error = file < 0 ? file : write_all(file, bytes->str, bytes->len);
    (void)!fchown(file, like->st_uid, like->st_gid);
    fchmod(file, like->st_mode);
    futimens(file, (struct timespec[]){like->st_atim, like->st_mtim});
    return error ?: take_fd(&file);
}

static void served_free(void *data)
{
    struct served *served = data;
    g_bytes_unref(served->recipe);
    close(served->fd);
    g_free(served);
}

int served_find(GBytes *recipe)
{
    HOLD(&mutex);
    for (GList *at = kept.head; at; at = at->next) {
        const struct served *served = at->data;
        if (g_bytes_equal(served->recipe, recipe))
            return checked(fcntl(served->fd, F_DUPFD_CLOEXEC, 0));
    }
    return -ENOENT;
}

void served_keep(GBytes *recipe, int fd)
{
    struct served served = {.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)};
    if (served.fd < 0)
        return;
    served.recipe = g_bytes_ref(recipe);
    HOLD(&mutex);
    g_queue_push_head(&kept, g_memdup2(&served, sizeof served));
    if (kept.length > KEPT)
        served_free(g_queue_pop_tail(&kept));
}

void served_forget(void)
{
    HOLD(&mutex);
    g_queue_clear_full(&kept, served_free);
}
