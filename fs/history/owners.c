/* Who owns each changed file, and giving work back whose bytes have returned. */
#include "fs/history/store.h"
#include "fs/util/stamp.h"

/* A file that has changed this many ms after its last record was changed behind the mount. */
enum { SLACK = 5000 };
enum { REVIEWED_AT_ONCE = 256, MOST_CANDIDATES = 8 };

struct owner owner_get(const char *path, int64_t changed)
{
    ROWS *row = statement("SELECT owner, base, first, same, time, agent, review FROM owners WHERE key = ?",
                          "k", path);
    if (!row_follows(row))
        return (struct owner){.base = BASE_UNKNOWN, .same = BASE_UNKNOWN};
    struct owner owner = {.known = true,
                          .base = sqlite3_column_int64(row, 1),
                          .first = sqlite3_column_int64(row, 2),
                          .same = sqlite3_column_int64(row, 3),
                          .time = sqlite3_column_int64(row, 4),
                          .agent_id = sqlite3_column_int64(row, 5),
                          .review = (unsigned)sqlite3_column_int(row, 6)};
    if (changed > owner.time + SLACK)
        return (struct owner){
            .known = true, .base = BASE_UNKNOWN, .first = owner.first, .same = BASE_UNKNOWN};
    g_strlcpy(owner.name, (const char *)sqlite3_column_text(row, 0) ?: "", sizeof owner.name);
    return owner;
}

void owner_set(const char *path, const struct owner *owner)
{
    SQL("INSERT OR REPLACE INTO owners VALUES (?, ?, nullif(?, ''), ?, ?, ?, ?, ?, ?, random())", "kptiiiiii",
        path, path, owner->name, owner->base, owner->first, owner->same, owner->time, owner->agent_id,
        (int64_t)owner->review);
}

void owner_touch(const char *path, int64_t changed, int64_t time)
{
    struct owner owner = owner_get(path, changed);
    owner.time = time;
    if (owner.known)
        owner_set(path, &owner);
}

void owner_from(struct owner *owner, const struct version *version)
{
    /* Whoever took a file over by locking it has found it so, and discard goes no further back. */
    if (version->id != owner->base || !same(version->owner, owner->name))
        owner->base = version->base;
    g_strlcpy(owner->name, version->owner ?: "", sizeof owner->name);
    owner->same = version->id;
}

struct current {
    const char *path;
    int fd; /* negative if no file is there */
    struct stat file;
};

static bool is_as_in(const struct current *now, const struct version *version)
{
    if (!version || now->fd < 0 || version->found == FOUND_NOTHING)
        return version && now->fd < 0 && version->found == FOUND_NOTHING;
    if (version->found == FOUND_MOVED)
        return same(version->at, now->path);
    return !((now->file.st_mode ^ version->mode) & S_IXUSR) && content_matches(version, now->fd, &now->file);
}

static bool is_as_base(const struct current *now, int64_t base)
{
    g_autoptr(Version) version = history_version(base);
    return base == BASE_NOTHING ? now->fd < 0 : is_as_in(now, version);
}

/* The latest version of the path that git or restore may have brought back. */
static struct version *put_back(const struct current *now, const struct owner *owner)
{
    if (!(owner->review & (now->fd < 0 ? REVIEW_REMOVAL : REVIEW_PUT_BACK)))
        return NULL;
    g_autoptr(GPtrArray) candidates = versions_read(statement(
        SELECT_VERSIONS
        "WHERE key = ? AND found = ? AND size = ? GROUP BY hash HAVING id = max(id) ORDER BY id DESC LIMIT ?",
        "kiii", now->path, (int64_t)(now->fd < 0 ? FOUND_NOTHING : FOUND_CONTENT), (int64_t)now->file.st_size,
        (int64_t)MOST_CANDIDATES));
    for (unsigned i = 0; i < candidates->len; i++)
        if (is_as_in(now, candidates->pdata[i]))
            return g_ptr_array_steal_index(candidates, i);
    return NULL;
}

static void review(const struct current *now, GArray *given)
{
    struct owner owner = owner_get(now->path, 0), before = owner;
    g_autoptr(Version) base = history_version(owner.base);
    bool as_found =
        !(owner.review & REVIEW_LOCKED) && (owner.base == BASE_NOTHING ? now->fd < 0 : is_as_in(now, base));
    g_autoptr(Version) returned = as_found ? g_steal_pointer(&base) : put_back(now, &owner);
    if (returned)
        owner_from(&owner, returned);
    else if (as_found)
        *owner.name = '\0';
    owner.review = 0;
    /* Without git, work is the difference from the first version, so a file that has any needs its row. */
    bool ends = store.tree->git_dir ? !*owner.name && owner.same <= 0 : is_as_base(now, owner.first);
    if (ends)
        SQL("DELETE FROM owners WHERE key = ?", "k", now->path);
    else
        owner_set(now->path, &owner);
    bool is_work = returned && returned->found != FOUND_COMMITTED;
    if (is_work && (before.review & REVIEW_PUT_BACK) && !same(owner.name, before.name))
        g_array_append_vals(given,
                            &(struct given_back){g_strdup(now->path), before.agent_id,
                                                 now->fd < 0 ? 0 : content_stamp(&now->file)},
                            1);
}

static void given_back_clear(void *given)
{
    g_free(((struct given_back *)given)->path);
}

static struct current look_at(const char *path)
{
    struct current now = {path, tree_open(store.tree, path, O_PATH | O_NOFOLLOW), {0}};
    if (now.fd >= 0 && (stat_afresh(now.fd, "", &now.file) < 0 || S_ISDIR(now.file.st_mode))) {
        close(now.fd);
        now = (struct current){path, -ENOENT, {0}};
    }
    return now;
}

/* What the log says beyond the part that was taken in. */
struct newer {
    int64_t offset;
    GHashTable *paths;
};

static bool has_changed_again(struct newer *newer, const char *path)
{
    g_autoptr(GByteArray) buffer = g_byte_array_new();
    struct record record = {0};
    for (int64_t end = history_log_end(); log_next(store.log, &newer->offset, end, buffer, &record);) {
        g_hash_table_add(newer->paths, g_strdup(record.path));
        g_hash_table_add(newer->paths, g_strdup(record.other));
    }
    return g_hash_table_contains(newer->paths, path);
}

GArray *history_review(bool (*is_open)(int fd))
{
    GArray *given = g_array_new(false, false, sizeof(struct given_back));
    g_array_set_clear_func(given, given_back_clear);
    g_autoptr(GHashTable) changed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct newer newer = {meta_get("log"), changed};
    g_autofree char *after = g_strdup("");
    for (bool more = true; more;) {
        g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
        sqlite3_stmt *query = statement("SELECT path FROM owners INDEXED BY owners_to_review WHERE review != "
                                        "0 AND key > ? ORDER BY key LIMIT ?",
                                        "ki", after, (int64_t)REVIEWED_AT_ONCE);
        while (row_follows(query))
            g_ptr_array_add(paths, column_text(query, 0));
        sqlite3_reset(query);
        for (unsigned i = 0; i < paths->len; i++) {
            struct current now = look_at(paths->pdata[i]);
            bool absent = now.fd == -ENOENT || now.fd == -ENOTDIR || now.fd == -ELOOP;
            if ((absent || (now.fd >= 0 && !is_open(now.fd))) && !has_changed_again(&newer, now.path))
                review(&now, given);
            close_fd(&now.fd);
        }
        g_free(after);
        after = (more = paths->len == REVIEWED_AT_ONCE) ? g_strdup(paths->pdata[paths->len - 1]) : NULL;
    }
    return given;
}

static void work_free(void *data)
{
    struct work *work = data;
    g_free(work->path);
    g_free(work->owner);
    g_free(work->intent);
    g_free(work);
}

#define SELECT_WORK                                                                                          \
    "SELECT path, owner, intent, base, first, serial, owners.time, review FROM owners LEFT JOIN intents ON " \
    "intents.agent = owner "

static GPtrArray *work_read(sqlite3_stmt *query)
{
    GPtrArray *all = g_ptr_array_new_with_free_func(work_free);
    while (row_follows(query)) {
        struct work work = {column_text(query, 0),
                            column_text(query, 1),
                            column_text(query, 2),
                            sqlite3_column_int64(query, 3),
                            sqlite3_column_int64(query, 4),
                            sqlite3_column_int64(query, 5),
                            sqlite3_column_int(query, 7) != 0,
                            {0}};
        if (tree_stat(store.tree, work.path, &work.file) < 0 || S_ISDIR(work.file.st_mode))
            work.file = (struct stat){0};
        if (last_change(&work.file) > sqlite3_column_int64(query, 6) + SLACK)
            g_clear_pointer(&work.owner, g_free);
        g_ptr_array_add(all, g_memdup2(&work, sizeof work));
    }
    sqlite3_reset(query);
    return all;
}

GPtrArray *history_work(const char *after, unsigned limit)
{
    return work_read(
        statement(SELECT_WORK "WHERE key > ? ORDER BY key LIMIT ?", "ki", after, (int64_t)limit));
}

GPtrArray *history_work_at(const char *path)
{
    return work_read(statement(SELECT_WORK "WHERE key = ?", "k", path));
}

GPtrArray *history_work_of(const char *owner)
{
    return work_read(statement(SELECT_WORK "WHERE owner = ?", "t", owner));
}

bool history_has_work(const char *owner)
{
    return SQL("SELECT 1 FROM owners WHERE owner = ? LIMIT 1", "t", owner);
}

uint64_t history_state_of(const char *owner)
{
    return (uint64_t)SQL(
        "SELECT iif(max(review), 0, ifnull(sum(serial & 0xffffffffff), 0) + 1) FROM owners WHERE owner = ?",
        "t", owner);
}

void history_disown(const struct work *work)
{
    SQL("DELETE FROM owners WHERE key = ? AND serial = ?", "ki", work->path, work->serial);
}

char *history_victim(int64_t command, const char *path)
{
    ROWS *row = statement("SELECT * FROM (SELECT owner, id FROM versions WHERE command = ?1 AND key = ?2 "
                          "ORDER BY id DESC LIMIT 1)"
                          " UNION ALL SELECT owner, 0 FROM owners WHERE key = ?2 ORDER BY 2 DESC",
                          "ik", command, path);
    return row_follows(row) ? column_text(row, 0) : NULL;
}

bool history_others_have_work(const char *agent)
{
    return SQL("SELECT 1 FROM owners WHERE owner != ? LIMIT 1", "t", agent);
}

void history_count_work(void (*visit)(const char *owner, unsigned files, const char *first, void *data),
                        void *data)
{
    ROWS *query =
        statement("SELECT owner, count(*), min(path) FROM owners WHERE owner IS NOT NULL GROUP BY owner", "");
    while (row_follows(query))
        visit((const char *)sqlite3_column_text(query, 0), (unsigned)sqlite3_column_int(query, 1),
              (const char *)sqlite3_column_text(query, 2), data);
}
