#include "fs/util/closer.h"

/* Freeing a file's blocks may wait for the disk, which can do several at once. */
enum { THREADS = 3, MOST_WAITING = 16 };

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards this group */
static pthread_cond_t arrived = PTHREAD_COND_INITIALIZER;
static int waiting[MOST_WAITING];
static unsigned count;

static int next(void)
{
    HOLD(&mutex);
    while (count == 0)
        pthread_cond_wait(&arrived, &mutex.lock);
    return waiting[--count];
}

static void *run(void *unused G_GNUC_UNUSED)
{
    for (;;)
        close(next());
    return NULL;
}

void closer_start(void)
{
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        start_thread(run, NULL, &thread);
        pthread_detach(thread);
    }
}

void close_soon(int fd)
{
    if (fd < 0)
        return;
    mutex_lock(&mutex);
    bool room = count < MOST_WAITING;
    if (room)
        waiting[count++] = fd;
    mutex_unlock(&mutex);
    if (room)
        pthread_cond_signal(&arrived);
    else
        close(fd);
}
