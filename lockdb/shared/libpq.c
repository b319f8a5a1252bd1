#include "lockdb/shared/libpq.h"

#include "lockdb/lockdb.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

struct libpq pq;
static bool loaded;

static void load(void)
{
    void *library = dlopen("libpq.so.5", RTLD_NOW);
#define FIND(name) library = library && (pq.name = dlsym(library, "PQ" #name)) ? library : NULL;
    LIBPQ_FUNCTIONS(FIND)
    loaded = library;
}

bool libpq_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return loaded;
}

/* Freed by whichever of the two threads leaves it last. */
struct attempt {
    char *uri;
    PGconn *_Atomic server;
    sem_t done;
    atomic_int users;
};

static void leave(struct attempt *attempt)
{
    if (--attempt->users > 0)
        return;
    if (attempt->server)
        pq.finish(attempt->server);
    sem_destroy(&attempt->done);
    g_free(attempt->uri);
    g_free(attempt);
}

static void *try_to_connect(void *data)
{
    struct attempt *attempt = data;
    /* The URI comes last, and so may set the others too. */
    attempt->server = pq.connectdbParams(
        (const char *const[]){"fallback_application_name", "connect_timeout", "keepalives_idle",
                              "keepalives_interval", "keepalives_count", "dbname", NULL},
        (const char *const[]){"axisfs", "3", "30", "10", "3", attempt->uri, NULL}, true);
    sem_post(&attempt->done);
    leave(attempt);
    return NULL;
}

/* In a thread of its own, because libpq sets no limit on looking up the host's name. */
PGconn *libpq_connect(const char *uri, int64_t deadline)
{
    struct attempt *attempt = g_new0(struct attempt, 1);
    attempt->uri = g_strdup(uri);
    attempt->users = 2;
    sem_init(&attempt->done, 0, 0);
    pthread_t thread;
    if (pthread_create(&thread, NULL, try_to_connect, attempt) != 0)
        g_error("cannot start a thread");
    pthread_detach(thread);
    struct timespec until = {deadline / 1000, deadline % 1000 * 1000000};
    while (sem_clockwait(&attempt->done, CLOCK_MONOTONIC, &until) < 0 && errno == EINTR) {
    }
    PGconn *server = atomic_exchange(&attempt->server, NULL);
    leave(attempt);
    return server;
}
