/* The thread that follows the repository's choice, renews the leases and hears from other trees. It never
 * waits for git, which could take longer than a lease lasts. While sharing is off, it sleeps. */
#include "fs/git/repository.h"
#include "fs/share/parts.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

/* In ms. */
enum { RETRY = 500, MINUTE = 60000, WAITER_STAYS = 2000, UNWATCHED = 500 };

static int bell = -1, watches = -1;
static bool blind, found;
static pthread_t thread;
static _Atomic bool stopping, doubted;
static _Atomic uint64_t news;
static _Atomic int64_t awaited_until;

struct session {
    const struct choice *choice;
    struct shared_link *link;
    int socket;
    int64_t renews, audits; /* when next */
};

void listener_wake(bool doubts)
{
    if (doubts)
        doubted = true;
    eventfd_write(bell, 1);
}

uint64_t sharing_news(void)
{
    awaited_until = lockdb_now() + WAITER_STAYS;
    return news;
}

void note_news(void)
{
    news++;
    struct section section = SECTION;
    if (lockdb_now() < awaited_until)
        while (section_next(&section))
            lockdb_wake_waiters(guard.db);
}

static int read_all_mail(const struct session *session, const GArray *members)
{
    int error = 0;
    for (unsigned i = 0; !error && i < members->len; i++)
        error = read_mail(&g_array_index(members, struct member, i), session->link);
    return error;
}

static int renew(struct session *session, const GArray *members)
{
    session->renews = lockdb_now() + MIN(session->choice->ttl / 4, MINUTE);
    for (unsigned i = 0; i < members->len; i++) {
        int result = renew_lease(&g_array_index(members, struct member, i), session->link);
        if (result < 0)
            return result;
        if (result)
            tend_later(TEND_ALL);
    }
    links_note_health(session->choice, 0);
    if (lockdb_now() < session->audits)
        return 0;
    session->audits = lockdb_now() + MINUTE;
    tend_later(TEND_AUDIT | TEND_CLASHES);
    /* A pooler of transactions passes no notification on. */
    return read_all_mail(session, members) ?: shared_tidy(session->link, session->choice->project);
}

static int connect_session(struct session *session, const GArray *members)
{
    const struct choice *choice = session->choice;
    session->socket =
        link_make(choice, false, 0, &session->link) ?: shared_listen(session->link, choice->project);
    session->audits = 0;
    int error = MIN(session->socket, 0) ?: renew(session, members);
    if (error)
        return error;
    /* So that the first change finds one idle. */
    struct shared_link *spare;
    g_autofree char *why = NULL;
    if (link_take(choice, 0, &spare, &why) == 0)
        link_give(choice, spare, 0, &why);
    tend_later(TEND_ALL);
    note_news();
    return 0;
}

/* Until there is no more, since an answer may bring news with it that the socket will not announce again. */
static int hear(const struct session *session, const GArray *members)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    for (unsigned i = 0; i < members->len; i++)
        g_ptr_array_add(ids, g_array_index(members, struct member, i).id);
    int heard;
    while ((heard = shared_hear(session->link, ids)) > 0) {
        if (heard & NEWS_RELEASE) {
            note_news();
            tend_later(TEND_CLASHES);
        }
        int error = heard & NEWS_MAIL ? read_all_mail(session, members) : 0;
        if (error || lockdb_now() >= session->renews)
            return error;
    }
    return heard;
}

static int step(struct session *session)
{
    bool due = atomic_exchange(&doubted, false) || lockdb_now() >= session->renews;
    if (!session->link && !due)
        return 0;
    g_autoptr(GArray) members = members_of(session->choice);
    int error = !session->link ? connect_session(session, members) : due ? renew(session, members) : 0;
    return error ?: send_report(session->choice, session->link) ?: hear(session, members);
}

static int next_wake(const struct session *session)
{
    int64_t left = session->choice && !session->choice->problem ? MAX(session->renews - lockdb_now(), 0) : -1;
    return (int)(blind && (left < 0 || left > UNWATCHED) ? UNWATCHED : left);
}

/* The directory of the choice; until there is one, the git directory in which it will be made. */
static void watch_choice(void)
{
    static int above = -1;
    AUTO_FD common = repository_open_common("");
    if (above < 0)
        above = inotify_add_watch(watches, fd_path(common).text, IN_CREATE);
    AUTO_FD directory = choice_open_directory(false);
    if (directory >= 0)
        inotify_rm_watch(watches, take_fd(&above));
    blind = directory < 0 ? common >= 0 && above < 0
                          : inotify_add_watch(watches, fd_path(directory).text, IN_MOVED_TO | IN_DELETE) < 0;
    found = directory >= 0;
}

static void *run(void *unused G_GNUC_UNUSED)
{
    struct session session = {0};
    for (bool reads = false; !stopping;) {
        if (reads && !found)
            watch_choice();
        const struct choice *choice = reads ? choice_read() : choice_now();
        if (session.choice != choice) {
            shared_close(session.link);
            session = (struct session){.choice = choice};
            tender_start();
            tend_later(TEND_ALL);
            note_news();
        }
        int error = choice && !choice->problem ? step(&session) : 0;
        if (error) {
            links_note_health(choice, error);
            g_clear_pointer(&session.link, shared_close);
            session.renews = lockdb_now() + RETRY;
        }
        struct pollfd sources[] = {
            {bell, POLLIN, 0}, {watches, POLLIN, 0}, {session.link ? session.socket : -1, POLLIN, 0}};
        poll(sources, G_N_ELEMENTS(sources), next_wake(&session));
        eventfd_read(bell, &(eventfd_t){0});
        reads = blind;
        for (char events[4096]; read(watches, events, sizeof events) > 0;)
            reads = true;
    }
    shared_close(session.link);
    return NULL;
}

void sharing_start(int64_t ttl)
{
    if (!guard.tree->git_dir)
        return;
    bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    watches = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    watch_choice();
    sharing_load(ttl);
    guard.sharing = &gate_hooks;
    start_thread(run, NULL, &thread);
}

void sharing_stop(void)
{
    if (!guard.sharing)
        return;
    stopping = true;
    listener_wake(false);
    pthread_join(thread, NULL);
    tender_stop();
}
