#include "fs/mount/daemon/buffers.h"

#include "fs/util/mutex.h"

#include <sys/mman.h>

struct spare {
    struct spare *next;
};

static struct mutex mutex = MUTEX(RANK_LEAF);
static struct spare *spares; /* guarded by mutex */

/*
 * If the kernel has to fault a page in for a process that is being killed, it fails the request that it was
 * copying. So these pages are there from the start, and no fork makes them copy-on-write.
 */
static void *map_buffer(void)
{
    void *buffer = mmap(NULL, LARGEST_REQUEST, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (buffer == MAP_FAILED)
        g_error("cannot map a buffer");
    madvise(buffer, LARGEST_REQUEST, MADV_DONTFORK);
    return buffer;
}

void *buffer_take(void)
{
    mutex_lock(&mutex);
    struct spare *spare = spares;
    if (spare)
        spares = spare->next;
    mutex_unlock(&mutex);
    return spare ?: map_buffer();
}

void buffer_give_back(void *buffer)
{
    struct spare *spare = buffer;
    HOLD(&mutex);
    spare->next = spares;
    spares = spare;
}
