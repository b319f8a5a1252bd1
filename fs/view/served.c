/* The files that git gets in place of real ones. They live in memory, and the last few indexes are kept. */
#include "fs/util/path.h"
#include "fs/view/parts.h"

#include <sys/mman.h>

/* The newest is kept whatever its size. */
enum { KEPT = 4, MOST_BYTES = 16 << 20 };

struct served {
    GBytes *recipe;
    int fd;
    off_t size;
};

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards these two */
static GQueue kept;                           /* the newest first */
static off_t bytes_kept;

static int finish(int *file, const struct stat *like)
{
    (void)!fchown(*file, like->st_uid, like->st_gid);
    fchmod(*file, like->st_mode);
    futimens(*file, (struct timespec[]){like->st_atim, like->st_mtim});
    return take_fd(file);
}

int serve(const GString *bytes, const struct stat *like)
{
    AUTO_FD file = checked(memfd_create("view", MFD_CLOEXEC));
    return MIN(file, 0) ?: write_all(file, bytes->str, bytes->len) ?: finish(&file, like);
}

int serve_index(const struct index *index, const struct stat *like)
{
    AUTO_FD file = checked(memfd_create("view", MFD_CLOEXEC));
    return MIN(file, 0) ?: index_write(index, file) ?: finish(&file, like);
}

static void served_free(void *data)
{
    struct served *served = data;
    bytes_kept -= served->size;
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
    struct stat file;
    if (fstat(served.fd, &file) < 0)
        return;
    served.size = file.st_size;
    served.recipe = g_bytes_ref(recipe);
    HOLD(&mutex);
    g_queue_push_head(&kept, g_memdup2(&served, sizeof served));
    bytes_kept += served.size;
    while (kept.length > KEPT || (kept.length > 1 && bytes_kept > MOST_BYTES))
        served_free(g_queue_pop_tail(&kept));
}

void served_forget(void)
{
    HOLD(&mutex);
    g_queue_clear_full(&kept, served_free);
}
