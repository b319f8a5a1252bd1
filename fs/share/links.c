/* Connections to the shared store. Each request has its own, so that none waits for another's round trip. */
#include "fs/agent/process.h"
#include "fs/share/parts.h"

enum { MOST_IDLE = 4 };

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards this group */
static const struct choice *idle_for;
static GQueue idle = G_QUEUE_INIT;
/* Set once a wait has run out, until the listener gets an answer. The kernel queues changes to one directory,
 * and their waits would add up. */
static char *silence;

int link_make(const struct choice *choice, bool prepares, int64_t deadline, struct shared_link **link)
{
    if (!is_local(choice))
        return shared_open_server(choice->where, prepares, deadline ?: lockdb_now() + SHARED_PATIENCE, link);
    AUTO_FD directory = choice_open_directory(true);
    g_autofree char *place = fd_location(directory);
    return shared_open_file(directory, place ?: "axis", boot_id(), link);
}

static int unreachable(const char *cause, char **why)
{
    return explain(why, -ENOLINK,
                   "%s. Until then no other file can be locked. To work alone, run: axisfs share off", cause);
}

static void close_link(void *link)
{
    shared_close(link);
}

static void follow(const struct choice *choice)
{
    if (idle_for == choice)
        return;
    g_queue_clear_full(&idle, close_link);
    g_clear_pointer(&silence, g_free);
    idle_for = choice;
}

static int take_idle(const struct choice *choice, struct shared_link **link, char **why)
{
    HOLD(&mutex);
    follow(choice);
    if (choice->problem || silence)
        return unreachable(choice->problem ?: silence, why);
    while ((*link = g_queue_pop_head(&idle)) && !shared_is_open(*link))
        shared_close(*link);
    return 0;
}

int link_take(const struct choice *choice, int64_t deadline, struct shared_link **link, char **why)
{
    int error = take_idle(choice, link, why);
    if (error || (!*link && deadline == SHARED_NO_WAIT))
        return error ?: -EAGAIN;
    error = *link ? 0 : link_make(choice, false, deadline, link);
    if (error)
        return link_give(choice, NULL, error, why);
    shared_set_deadline(*link, deadline);
    return 0;
}

static void note_silence(const struct choice *choice, bool silent)
{
    HOLD(&mutex);
    if (choice != choice_now())
        return;
    follow(choice);
    g_free(silence);
    silence = silent ? g_strdup(shared_why()) : NULL;
    if (silent)
        g_queue_clear_full(&idle, close_link);
}

int link_give(const struct choice *choice, struct shared_link *link, int error, char **why)
{
    mutex_lock(&mutex);
    if (link && (!error || error == -EAGAIN) && idle_for == choice && idle.length < MOST_IDLE)
        g_queue_push_head(&idle, g_steal_pointer(&link));
    mutex_unlock(&mutex);
    shared_close(link);
    if (error == -ETIMEDOUT && guard.sharing) {
        note_silence(choice, true);
        listener_wake(true);
    }
    return error ? unreachable(shared_why(), why) : 0;
}

void links_note_health(const struct choice *choice, int error)
{
    note_silence(choice, error == -ETIMEDOUT);
}
