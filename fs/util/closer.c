#include "fs/util/closer.h"

/* Freeing a file's blocks may wait for the disk, which can do several at once. */
enum { THREADS = 3, SHARE = 16, MOST_WAITING = THREADS * SHARE + SHARE };
/* In µs. Waking a thread for each file would cost the requests half as much as closing it. */
enum { LINGER = 1000 };

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards this group */
static pthread_cond_t arrived = PTHREAD_COND_INITIALIZER;
static int waiting[MOST_WAITING];
static unsigned count, awake = THREADS;

static int next(void)
{
    HOLD(&mutex);
    return count ? waiting[--count] : -1;
}

static void await_work(void)
{
    HOLD(&mutex);
    awake--;
    while (count == 0)
        pthread_cond_wait(&arrived, &mutex.lock);
    awake++;
}

static void *run(void *unused G_GNUC_UNUSED)
{
    for (;; g_usleep(LINGER)) {
        await_work();
        for (int fd; (fd = next()) >= 0;)
            close(fd);
    }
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
    bool room = count < MOST_WAITING, wakes = count >= awake * SHARE;
    if (room)
        waiting[count++] = fd;
    mutex_unlock(&mutex);
    if (wakes)
        pthread_cond_signal(&arrived);
    if (!room)
        close(fd);
}
