/* Finding versions. One that is not listed says only what an owner found: nothing, a commit's file, or a
 * moved one. */
#include "fs/history/store.h"

void version_free(struct version *version)
{
    if (!version)
        return;
    char *texts[] = {version->path,    version->owner, version->agent,
                     version->program, version->at,    version->hash_text};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_free(version);
}

static struct version *version_read(sqlite3_stmt *row)
{
    struct version *version = g_new(struct version, 1);
    *version = (struct version){
        .id = sqlite3_column_int64(row, 0),
        .command = sqlite3_column_int64(row, 1),
        .time = sqlite3_column_int64(row, 2),
        .size = sqlite3_column_int64(row, 3),
        .base = sqlite3_column_int64(row, 4),
        .path = column_text(row, 5) ?: g_strdup(""),
        .owner = column_text(row, 6),
        .agent = column_text(row, 7),
        .program = column_text(row, 8),
        .at = column_text(row, 9),
        .found = (enum found)sqlite3_column_int(row, 10),
        .repeats = sqlite3_column_int(row, 11),
        .public = sqlite3_column_int(row, 12),
        .mode = (mode_t)sqlite3_column_int(row, 13),
        .uid = (uid_t)sqlite3_column_int64(row, 14),
        .reader = (uid_t)sqlite3_column_int64(row, 15),
        .hash_text = column_text(row, 17),
    };
    if (sqlite3_column_bytes(row, 16) == HASH_SIZE)
        memcpy(version->hash, sqlite3_column_blob(row, 16), HASH_SIZE);
    return version;
}

GPtrArray *versions_read(sqlite3_stmt *query)
{
    GPtrArray *versions = g_ptr_array_new_with_free_func((GDestroyNotify)version_free);
    while (row_follows(query))
        g_ptr_array_add(versions, version_read(query));
    sqlite3_reset(query);
    return versions;
}

struct version *history_version(int64_t id)
{
    ROWS *query = id > 0 ? statement(SELECT_VERSIONS "WHERE id = ?", "i", id) : NULL;
    return row_follows(query) ? version_read(query) : NULL;
}

struct version *history_origin(const char *path, const char *agent)
{
    ROWS *query =
        statement(SELECT_VERSIONS "WHERE at = ?1 AND path != ?1 AND agent = ?2 ORDER BY id DESC LIMIT 1",
                  "pt", path, agent);
    return row_follows(query) ? version_read(query) : NULL;
}

GPtrArray *history_versions(const char *path, int64_t after, unsigned limit)
{
    if (!*path)
        return versions_read(statement(SELECT_VERSIONS "WHERE id > ? AND listed ORDER BY id LIMIT ?", "ii",
                                       after, (int64_t)limit));
    return versions_read(statement(
        SELECT_VERSIONS
        "INDEXED BY versions_by_key WHERE key >= ? AND key < ? AND id > ? AND listed ORDER BY id LIMIT ?",
        "kKii", path, path, after, (int64_t)limit));
}

GPtrArray *history_versions_of(int64_t command, const char *path)
{
    return versions_read(
        statement(SELECT_VERSIONS
                  "INDEXED BY versions_by_command WHERE command = ? AND key >= ? AND key < ? AND listed",
                  "ikK", command, path, path));
}

bool history_same_bytes(const char *path, uint32_t stamp)
{
    g_autoptr(GPtrArray) read = versions_read(statement(
        SELECT_VERSIONS "WHERE key = ? AND stamp = ? ORDER BY id DESC LIMIT 1", "ki", path, (int64_t)stamp));
    AUTO_FD fd = tree_open(store.tree, path, O_PATH | O_NOFOLLOW);
    struct stat file;
    return read->len && fstat(fd, &file) == 0 && content_matches(read->pdata[0], fd, &file);
}

bool version_is_for(const struct version *version, uid_t user)
{
    return user == 0 || version->public || user == version->uid || user == version->reader;
}

bool history_has_imported(const char *name)
{
    g_autofree char *key = g_strconcat("imported ", name, NULL);
    return meta_get(key);
}

void history_note_import(const char *name)
{
    g_autofree char *key = g_strconcat("imported ", name, NULL);
    meta_set(key, 1);
}
