/* The thread that surveys the members whenever their locks, work or refs have changed. */
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/share/parts.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

/* In ms. */
enum { SOON = 250, LATER = 1000, LONGEST_REST = 1500, LAST_PATIENCE = 3000, MINUTE = 60000 };
enum { MOST_WATCHED = 256 };

static _Atomic int bell = -1;
static int watches = -1, counters = -1;
static pthread_t thread;
static _Atomic bool stopping, has_clashes;
static _Atomic unsigned pending;

/* The thread's own. */
static GHashTable *findings; /* by the member's id */
static bool blind;

void tend_later(unsigned errands)
{
    if ((pending & errands) == errands || (errands == TEND_CLASHES && !has_clashes))
        return;
    pending |= errands;
    if (bell >= 0)
        eventfd_write(bell, 1);
}

static bool watch(int directory, const char *name)
{
    g_autofree char *path = path_join(fd_path(directory).text, name);
    int watched = inotify_add_watch(watches, path, IN_MOVED_TO | IN_DELETE | IN_ONLYDIR);
    blind |= watched < 0 && errno != ENOENT && errno != ENOTDIR;
    return watched >= 0;
}

static void watch_beneath(int directory, const char *name, unsigned *budget)
{
    if (!*budget || !watch(directory, name))
        return;
    --*budget;
    g_auto(GStrv) names = list_directory(directory, name);
    for (char **each = names; *each; each++) {
        g_autofree char *path = path_join(name, *each);
        watch_beneath(directory, path, budget);
    }
}

static void watch_repository(const GArray *members)
{
    AUTO_FD common = repository_open_common("");
    unsigned budget = MOST_WATCHED;
    blind = false;
    watch(common, ".");
    watch(common, "reftable");
    watch(common, "worktrees");
    watch_beneath(common, "refs/heads", &budget);
    watch_beneath(common, "refs/remotes", &budget);
    for (unsigned i = 0; i < members->len; i++) {
        AUTO_FD own = repository_open(g_array_index(members, struct member, i).root);
        watch(own, ".");
        watch(own, "reftable");
    }
    g_autofree char *file = path_join(fd_path(guard.tree->state_fd).text, LOCKDB_COUNTERS_FILE);
    counters = inotify_add_watch(watches, file, IN_MODIFY);
}

static unsigned errands_of_events(void)
{
    char events[4096] __attribute__((aligned(8)));
    unsigned errands = 0;
    for (ssize_t size; (size = read(watches, events, sizeof events)) > 0;)
        for (const char *at = events; at < events + size;) {
            const struct inotify_event *event = (const void *)at;
            errands |= event->wd == counters                    ? TEND_LOCKS
                       : !event->len                            ? TEND_ALL
                       : g_str_has_prefix(event->name, "index") ? TEND_WORK
                                                                : TEND_COMMITS;
            at += sizeof *event + event->len;
        }
    return errands;
}

/* A worktree that was removed can give nothing back itself, and nor can this tree as it was under an earlier
 * choice. Their commits go on holding. */
static int drop_removed(const struct choice *choice)
{
    g_autoptr(GPtrArray) trees = NULL;
    g_autofree char *why = NULL;
    struct shared_link *link;
    if (link_take(choice, 0, &link, &why))
        return -ENOLINK;
    int error = shared_trees(link, choice->project, &trees);
    /* After the listing, so that whatever is in that has had its directory and its choice. */
    g_autoptr(GHashTable) ids = choice == choice_read() ? worktree_ids(choice) : NULL;
    for (unsigned i = 0; !error && ids && i < trees->len; i++) {
        char **tree = trees->pdata[i];
        if (same(tree[TREE_CLONE], choice->clone) && !g_hash_table_contains(ids, tree[TREE_ID]) &&
            !same(tree[TREE_EXPIRES], "0"))
            error = shared_leave(link, choice->project, tree[TREE_ID], true);
    }
    return link_give(choice, link, error, &why);
}

static void prune_grants(const struct choice *choice)
{
    struct section section = SECTION;
    while (section_next(&section)) {
        g_autoptr(GHashTable) ids = choice == choice_read() ? worktree_ids(choice) : NULL;
        g_autofree char **each = ids ? (char **)g_hash_table_get_keys_as_array(ids, NULL) : NULL;
        g_autofree char *kept = each ? g_strjoinv(" ", each) : NULL;
        section.again = kept && lockdb_grants_prune(guard.db, kept);
    }
}

/* So that a claim can say what HEAD has merged, and needs no second round trip. */
static void look_ahead(const struct member *member)
{
    g_autofree char *after = NULL, *why = NULL;
    g_autoptr(GPtrArray) claims = NULL;
    list_unmerged(member, true, &after, &claims, &why);
}

/* Returns the errands that are left. */
static unsigned tend(const struct choice *choice, unsigned errands)
{
    g_autoptr(GArray) members = members_of(choice);
    g_autoptr(GHashTable) before = findings;
    findings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)findings_free);
    unsigned left = 0;
    if (errands & (TEND_COMMITS | TEND_AUDIT)) {
        watch_repository(members);
        prune_grants(choice);
        left |= drop_removed(choice) ? TEND_AUDIT : 0;
    }
    if (errands & TEND_COMMITS)
        note_news();
    bool clashes = false;
    for (unsigned i = 0; i < members->len; i++) {
        const struct member *member = &g_array_index(members, struct member, i);
        void *id = NULL, *found = NULL;
        bool is_new = !before || !g_hash_table_steal_extended(before, member->id, &id, &found);
        g_hash_table_insert(findings, id ?: g_strdup(member->id),
                            found = found ?: g_new0(struct findings, 1));
        if (is_new && !(errands & TEND_COMMITS))
            left |= TEND_COMMITS;
        left |= survey(member, found, errands | (is_new ? TEND_ALL : 0), &clashes);
        if ((errands & TEND_COMMITS) && !(errands & TEND_LAST))
            look_ahead(member);
    }
    has_clashes = clashes;
    return left | (blind ? TEND_WORK | TEND_COMMITS : 0);
}

static int64_t sooner(int64_t planned, int64_t time)
{
    return planned ? MIN(planned, time) : time;
}

static void *run(void *unused G_GNUC_UNUSED)
{
    /* `left` waits longer than what is pending, and a lost claim is looked for at ever longer intervals. */
    int64_t due = 0, rested = 0, seeks = 0, interval = 0;
    for (unsigned left = 0; !stopping;) {
        pending |= errands_of_events();
        unsigned errands = pending;
        int64_t now = lockdb_now();
        if (errands)
            due = sooner(due, MAX(rested, now + (errands == TEND_CHANGE ? LATER : SOON)));
        int64_t next = seeks ? sooner(due, seeks) : due;
        const struct choice *choice = choice_now();
        if (!next || now < next) {
            /* While a survey is near, events can wait. */
            struct pollfd sources[] = {{bell, POLLIN, 0},
                                       {next && next <= now + SOON ? -1 : watches, POLLIN, 0}};
            poll(sources, G_N_ELEMENTS(sources), next ? (int)(next - now) : -1);
            eventfd_read(bell, &(eventfd_t){0});
            continue;
        }
        errands = atomic_exchange(&pending, 0) | left;
        if ((errands & TEND_LOST) || (seeks && now >= seeks)) {
            errands |= TEND_AUDIT;
            interval = errands & TEND_LOST ? LATER : 2 * interval;
            seeks = interval < MINUTE ? now + interval : 0;
        }
        left = choice && !choice->problem ? tend(choice, errands & ~(unsigned)TEND_LOST) : 0;
        rested = lockdb_now() + MIN(4 * (lockdb_now() - now), LONGEST_REST);
        due = left ? MAX(rested, lockdb_now() + (left & TEND_CHANGE ? SOON : LATER)) : 0;
    }
    return NULL;
}

void tender_start(void)
{
    if (bell >= 0)
        return;
    watches = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    start_thread(run, NULL, &thread);
}

void tender_stop(void)
{
    if (bell < 0)
        return;
    stopping = true;
    eventfd_write(bell, 1);
    pthread_join(thread, NULL);
}

void sharing_finish(void)
{
    const struct choice *choice = choice_now();
    git_resume();
    int64_t deadline = lockdb_now() + LAST_PATIENCE;
    while (choice && !choice->problem && (tend(choice, TEND_ALL | TEND_LAST) & TEND_CHANGE) &&
           lockdb_now() < deadline)
        g_usleep(SOON * 1000UL);
}
