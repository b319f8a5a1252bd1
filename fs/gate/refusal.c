#include "fs/gate/refusal.h"

#include "fs/git/repository.h"
#include "fs/undo/undo.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

enum {
    LINES_KEPT = 1000,    /* for each agent... */
    BYTES_KEPT = 8 << 20, /* ...and for all together */
    RETRY = 3000,         /* ms within which the same refusal is a retry */
    REMEMBERED = 256,
};

/* Kept here, not in the database, since a broken database has to be explained too. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards this group; nothing is taken inside it */
static GHashTable *recent;                                /* agent -> GQueue of lines */
static size_t bytes;
static struct {
    uint64_t what;
    int64_t when;
} told[REMEMBERED], stale[REMEMBERED];

/* Where a path of the tree is in this mount, or NULL. */
static char *absolute(const char *path)
{
    const char *mounted = path_within(path, guard.tree->prefix);
    return mounted ? path_join(guard.mountpoint, mounted) : NULL;
}

char *refusal_line(const struct agent *refused, const char *path, const struct lock *lock,
                   const char **subject)
{
    bool reserved = (lock->flags & LOCK_DIRECTORY) && !path_within(lock->path, path);
    *subject = reserved ? path : lock->path;
    g_autofree char *target = absolute(*subject) ?: absolute(path) ?: path_join(guard.tree->root, path);
    g_autofree char *quoted = text_quote(target);
    g_autofree char *age = text_duration(lock->age);

    GString *line = g_string_new(**subject ? *subject : ".");
    g_string_append_printf(line, "%s is locked by %s", !reserved && (lock->flags & LOCK_DIRECTORY) ? "/" : "",
                           lock->holder);
    if (lock->intent && *lock->intent)
        g_string_append_printf(line, " for \"%s\"", lock->intent);
    g_string_append_printf(line, " (%s ago)", age);
    if (reserved)
        g_string_append_printf(line, ", who reserved %s/", *lock->path ? lock->path : ".");
    /* The command comes last, so that the rest of the line can be pasted. */
    if (refused->kind == AGENT_GUEST)
        g_string_append(line, ". Take it over with axisfs unlock --force, or run: ");
    else
        g_string_append(line, ". Work on another file, or run: ");
    g_string_append_printf(line, "axisfs wait %s", quoted);
    return g_string_free(line, false);
}

int refuse_because(struct refusal *refusal, int error, const char *path, const char *why)
{
    if (!refusal->error)
        *refusal = (struct refusal){.error = error, .path = g_strdup(path ?: ""), .line = g_strdup(why)};
    return error;
}

void refusal_undo(struct refusal *refusal, const struct caller *caller, const char *path)
{
    bool is_the_command = caller->command.pid && (caller->is_git || (path && is_git_path(path)));
    if (!guard.guards_git || !is_the_command || refusal->second_line)
        return;
    g_autoptr(GPtrArray) restored = g_ptr_array_new_with_free_func(g_free);
    refusal->second_line = undo_roll_back(caller, restored);
    for (unsigned i = 0; i < restored->len; i++)
        guard.restored(restored->pdata[i]);
}

int refuse_held(struct refusal *refusal, const struct caller *caller, const char *path,
                const struct lock *lock)
{
    const char *subject;
    g_autofree char *line = refusal_line(&caller->agent, path ?: lock->path, lock, &subject);
    lockdb_log(guard.db,
               &(struct event){
                   .event = "refused", .agent = caller->agent.name, .path = subject, .holder = lock->holder});
    refuse_because(refusal, -EBUSY, subject, line);
    refusal->holder = lock->holder_id;
    refusal_undo(refusal, caller, path);
    return -EBUSY;
}

static uint64_t hash_of(pid_t pid, const char *text)
{
    return lockdb_hash(lockdb_hash(LOCKDB_HASH_SEED, &pid, sizeof pid), text, strlen(text));
}

/* The kernel answers ESTALE by trying once more, which is not a second refusal. */
static bool is_kernel_retry(pid_t thread, const char *path)
{
    uint64_t what = hash_of(thread, path);
    HOLD(&mutex);
    unsigned slot = what % REMEMBERED;
    bool retry = stale[slot].what == what && lockdb_now() < stale[slot].when + RETRY;
    stale[slot].what = retry ? 0 : what;
    stale[slot].when = lockdb_now();
    return retry;
}

int refuse_stale(struct refusal *refusal, const struct caller *caller, const char *path)
{
    if (is_kernel_retry(caller->thread, path))
        return -ESTALE;
    g_autofree char *changer = lockdb_last_holder(guard.db, path);
    bool known = changer && !same(changer, caller->agent.name);
    g_autofree char *line =
        g_strdup_printf("%s was changed%s%s since you read it. Read it again, then redo your change", path,
                        known ? " by " : "", known ? changer : "");
    lockdb_log(guard.db, &(struct event){.event = "refused",
                                         .agent = caller->agent.name,
                                         .path = path,
                                         .holder = known ? changer : NULL,
                                         .detail = "it changed after it was read"});
    return refuse_because(refusal, -ESTALE, path, line);
}

static void drop_oldest(void *agent G_GNUC_UNUSED, void *lines, void *unused G_GNUC_UNUSED)
{
    g_autofree char *line = g_queue_pop_head(lines);
    bytes -= line ? strlen(line) : 0;
}

static gboolean is_empty(void *agent G_GNUC_UNUSED, void *lines, void *unused G_GNUC_UNUSED)
{
    return g_queue_is_empty(lines);
}

static char *shown(const char *line)
{
    g_autofree char *escaped = text_escape(line);
    return g_strconcat("axisfs: ", escaped, "\n", NULL);
}

void refusal_record(const char *agent, const char *line)
{
    HOLD(&mutex);
    if (!recent)
        recent = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_queue_free);
    while (bytes > BYTES_KEPT) {
        g_hash_table_foreach(recent, drop_oldest, NULL);
        g_hash_table_foreach_remove(recent, is_empty, NULL);
    }
    if (!g_hash_table_contains(recent, agent))
        g_hash_table_insert(recent, g_strdup(agent), g_queue_new());
    GQueue *lines = g_hash_table_lookup(recent, agent);
    g_queue_push_tail(lines, shown(line));
    bytes += strlen(g_queue_peek_tail(lines));
    /* Many at once, so that a reader who compares can always tell that a line was added. */
    for (unsigned drop = lines->length > LINES_KEPT ? LINES_KEPT / 2 : 0; drop > 0; drop--)
        drop_oldest(NULL, lines, NULL);
}

char *refusals_of(const char *agent)
{
    HOLD(&mutex);
    const GQueue *lines = recent ? g_hash_table_lookup(recent, agent) : NULL;
    GString *text = g_string_new(NULL);
    for (const GList *at = lines ? lines->head : NULL; at; at = at->next)
        g_string_append(text, at->data);
    return g_string_free(text, false);
}

static bool was_just_told(const struct caller *caller, const struct refusal *refusal)
{
    uint64_t what = hash_of(caller->pid ^ refusal->error, refusal->path) ^ (uint64_t)refusal->holder;
    HOLD(&mutex);
    unsigned slot = what % REMEMBERED;
    bool retry = told[slot].what == what && lockdb_now() < told[slot].when + RETRY;
    told[slot].what = what;
    told[slot].when = lockdb_now();
    return retry;
}

void refusal_deliver(struct refusal *refusal, const struct caller *caller)
{
    if (refusal->line) {
        /* The refusal stays the last line. */
        if (refusal->second_line)
            refusal_record(caller->agent.name, refusal->second_line);
        refusal_record(caller->agent.name, refusal->line);
        if (!was_just_told(caller, refusal)) {
            g_autofree char *first = shown(refusal->line);
            g_autofree char *second = refusal->second_line ? shown(refusal->second_line) : NULL;
            g_autofree char *both = g_strconcat(first, second, NULL);
            tell(caller->thread, both, guard.tree->root);
        }
    }
    undo_stop_command(caller);
    g_free(refusal->path);
    g_free(refusal->line);
    g_free(refusal->second_line);
    *refusal = (struct refusal){0};
}
