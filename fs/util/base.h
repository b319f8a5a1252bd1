/* Small things that every part uses. Functions return 0 or a negative errno unless they say otherwise. */
#pragma once

#include "fs/util/mutex.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static inline void close_fd(const int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    errno = saved;
}

/* A descriptor that is closed with its scope, unless take_fd hands it over. */
#define AUTO_FD __attribute__((cleanup(close_fd))) int

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* A system call's result, with -errno for a failure. */
static inline int checked(long result)
{
    return result < 0 ? -errno : (int)result;
}

static inline bool same(const char *one, const char *other)
{
    return g_strcmp0(one, other) == 0;
}

static inline void start_thread(void *(*body)(void *), void *data, pthread_t *thread)
{
    if (pthread_create(thread, NULL, body, data) != 0)
        g_error("cannot start a thread");
}
