/* What leaves the history: by age, by size, or because somebody says so. */
#include "fs/history/store.h"

enum { HOUR = 3600 * 1000, DAY = 24 * HOUR };

static void erase(const struct version *version)
{
    SQL("DELETE FROM versions WHERE id = ?", "i", version->id);
    if (version->found == FOUND_CONTENT)
        content_release(version->hash);
}

/* The unlisted rows that no owner can come back to have served only to tell stale reads. */
static void sweep(int64_t now)
{
    SQL("DELETE FROM versions WHERE found NOT IN (3, 4) AND time < ? AND id NOT IN (SELECT base FROM owners "
        "UNION "
        "SELECT first FROM owners UNION SELECT same FROM owners UNION SELECT base FROM versions)",
        "i", now - DAY);
    SQL("DELETE FROM intents WHERE agent NOT IN (SELECT owner FROM owners WHERE owner IS NOT NULL) AND time "
        "< ?",
        "i", now - DAY);
    contents_sweep();
    meta_set("swept", now);
}

void history_enforce(const struct history_limits *limits)
{
    int64_t now = g_get_real_time() / 1000;
    while (!store.error) {
        g_autoptr(GPtrArray) oldest = versions_read(statement(
            SELECT_VERSIONS "INDEXED BY versions_by_age WHERE found IN (3, 4) ORDER BY time LIMIT 1", ""));
        const struct version *version = oldest->len ? oldest->pdata[0] : NULL;
        if (!version || (version->time > now - limits->age && meta_get("bytes") <= limits->size))
            break;
        erase(version);
    }
    /* Only with nothing left in the log is an incoming file known to be an orphan. */
    if (ABS(now - meta_get("swept")) > HOUR && meta_get("log") >= history_log_end())
        sweep(now);
}

bool history_compact(void)
{
    int64_t taken = meta_get("log");
    store.erased = 0;
    if (!store_sync() || log_erase(store.log, taken) < 0)
        return false;
    if (taken && taken == history_log_end()) {
        /* Zeros are skipped, so this is right whether or not the log is then cut. */
        meta_set("log", 0);
        store.erased = store_sync() ? taken : 0;
    }
    return !store.error;
}

void history_cut_log(void)
{
    if (store.erased && history_log_end() == store.erased)
        (void)!ftruncate(store.log, 0);
}

unsigned history_forget(const char *path, uid_t user)
{
    unsigned count = 0;
    for (bool more = true; more;) {
        g_autoptr(GPtrArray) versions = versions_read(
            statement(SELECT_VERSIONS
                      "WHERE key >= ? AND key < ? AND found IN (3, 4) AND ? IN (0, uid, reader) LIMIT 256",
                      "kKi", path, path, (int64_t)user));
        for (unsigned i = 0; i < versions->len; i++)
            erase(versions->pdata[i]);
        count += versions->len;
        more = versions->len > 0;
    }
    return count;
}
