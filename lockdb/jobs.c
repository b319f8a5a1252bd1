/*
 * Moves of more locks than fit into a section. The rename only writes down what has to be done. Nobody
 * looks at either place before that is done, and whoever wants to does a page of it.
 *
 * A job copies until the rename is known to have happened, so a crash leaves both names held. An exchange
 * goes on copying. A job from a directory to itself tells its locks which files now have their names.
 */
#include "lockdb/store.h"

#include <string.h>

/* SWAPS tells the locks of an exchange their files. Halfway through, some files have no inode key. */
enum copies { MOVES, COPIES_FOR_NOW, COPIES, SWAPS };

struct job {
    int64_t id, agent;
    char *name, *from, *to, *after;
    bool copies;
};

static void add(struct lockdb *db, const struct agent *agent, const char *from, const char *to,
                enum copies copies)
{
    sql_change(db, "INSERT INTO jobs(agent, name, source, target, copies) VALUES (?, ?, ?, ?, ?)", "itppi",
               agent->id, agent->name, from, to, (int64_t)copies);
    if (!db->first_job && !db->error)
        db->first_job = sqlite3_last_insert_rowid(db->sql);
}

void jobs_defer(struct lockdb *db, const struct agent *agent, const char *from, const char *to, bool exchange)
{
    add(db, agent, from, to, exchange ? COPIES : COPIES_FOR_NOW);
    if (exchange) {
        add(db, agent, to, from, COPIES);
        add(db, agent, from, from, SWAPS);
    }
    add(db, agent, to, to, exchange ? SWAPS : COPIES);
}

void jobs_confirm(struct lockdb *db)
{
    sql_change(db, "UPDATE jobs SET copies = ? WHERE id = ? AND copies = ?", "iii", (int64_t)MOVES,
               db->first_job, (int64_t)COPIES_FOR_NOW);
}

static void rekey(struct lockdb *db, const struct lock *lock)
{
    uint64_t inode =
        db->options.inode_at && !(lock->flags & LOCK_DIRECTORY) ? db->options.inode_at(lock->path) : 0;
    if (!inode || inode == lock->inode)
        return;
    /* Another agent holds the file that has arrived, by a hard link. */
    g_autoptr(LockdbLock) other =
        lockdb_conflict(db, &(struct agent){.id = lock->holder_id}, &(struct lock_target){.inode = inode});
    if (other)
        lockdb_release(db, lock, "a file that another agent holds has taken its name");
    else
        lockdb_rekey(db, lock->holder_id, lock->path, inode);
}

static void run_page(struct lockdb *db, struct job *job)
{
    g_autoptr(GPtrArray) moves = g_ptr_array_new_with_free_func(g_free);
    bool done = moves_find(db, job->agent, job->from, job->to, &job->after, moves);
    if (!job->copies)
        moves_apply(db, moves, job->name);
    for (unsigned i = 0; job->copies && i < moves->len; i++) {
        struct move *move = moves->pdata[i];
        move->lock.holder = job->name;
        if (strcmp(job->from, job->to) == 0)
            rekey(db, &move->lock);
        else
            move_copy(db, move);
    }
    if (done)
        sql_change(db, "DELETE FROM jobs WHERE id = ?", "i", job->id);
    else
        sql_change(db, "UPDATE jobs SET after = ? WHERE id = ?", "pi", job->after, job->id);
}

static bool overlap(const struct lockdb *db, const GString *key, const char *path)
{
    g_autoptr(GString) other = key_of(db, path ?: "");
    return memcmp(key->str, other->str, MIN(key->len, other->len)) == 0;
}

/* The oldest job, if any stands in the way: a later one may depend on it. */
static struct job job_before(struct lockdb *db, const char *path)
{
    QUERY *query =
        sql_query(db, "SELECT id, agent, name, source, target, after, copies FROM jobs ORDER BY id", "");
    if (!sql_next(db, query)) {
        db->no_jobs = true;
        return (struct job){0};
    }
    g_autoptr(GString) key = key_of(db, path);
    /* A file without its inode key could be taken through a hard link anywhere. */
    bool in_the_way = sqlite3_column_int(query, 6) == SWAPS;
    do
        in_the_way |= overlap(db, key, sql_text(query, 3)) || overlap(db, key, sql_text(query, 4));
    while (!in_the_way && sql_next(db, query));
    sqlite3_reset(query);
    if (!in_the_way || !sql_next(db, query))
        return (struct job){0};
    return (struct job){sqlite3_column_int64(query, 0),       sqlite3_column_int64(query, 1),
                        g_strdup(sql_text(query, 2) ?: ""),   g_strdup(sql_text(query, 3) ?: ""),
                        g_strdup(sql_text(query, 4) ?: ""),   g_strdup(sql_text(query, 5)),
                        sqlite3_column_int(query, 6) != MOVES};
}

void jobs_catch_up(struct lockdb *db, const char *path)
{
    /* The section that defers a job has already looked, and must not be restarted after its rename. */
    if (db->no_jobs || db->first_job || db->format == 1)
        return;
    struct job job = job_before(db, path);
    if (!job.id)
        return;
    run_page(db, &job);
    store_restart(db);
    g_free(job.name);
    g_free(job.from);
    g_free(job.to);
    g_free(job.after);
}
