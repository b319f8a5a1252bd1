#include "lockdb/shared/libpq.h"

#include "lockdb/lockdb.h"

#include <dlfcn.h>

struct libpq pq;

static void *load(void *unused G_GNUC_UNUSED)
{
    void *library = dlopen("libpq.so.5", RTLD_NOW);
#define FIND(name) library = library && (pq.name = dlsym(library, "PQ" #name)) ? library : NULL;
    LIBPQ_FUNCTIONS(FIND)
    return library;
}

bool libpq_load(void)
{
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, load, NULL);
}

static void finish(void *server)
{
    pq.finish(server);
}

struct attempt {
    char *uri;
    GAsyncQueue *answer;
};

static void *try_to_connect(void *data)
{
    struct attempt *attempt = data;
    /* The URI comes last, and so may set the others too. */
    PGconn *server = pq.connectdbParams(
        (const char *const[]){"fallback_application_name", "connect_timeout", "keepalives_idle",
                              "keepalives_interval", "keepalives_count", "dbname", NULL},
        (const char *const[]){"axisfs", "3", "30", "10", "3", attempt->uri, NULL}, true);
    if (server)
        g_async_queue_push(attempt->answer, server);
    g_async_queue_unref(attempt->answer);
    g_free(attempt->uri);
    g_free(attempt);
    return NULL;
}

/* In a thread of its own, because libpq sets no limit on looking up the host's name. */
PGconn *libpq_connect(const char *uri, int64_t deadline)
{
    g_autoptr(GAsyncQueue) answer = g_async_queue_new_full(finish);
    struct attempt attempt = {g_strdup(uri), g_async_queue_ref(answer)};
    g_thread_unref(g_thread_new("axis-connect", try_to_connect, g_memdup2(&attempt, sizeof attempt)));
    return g_async_queue_timeout_pop(answer, (uint64_t)MAX(deadline - lockdb_now(), 0) * 1000);
}
