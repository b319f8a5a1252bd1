/* What each record of the log means for the owners and the versions. */
#include "fs/history/store.h"
#include "fs/util/path.h"

enum { RECORDS_AT_ONCE = 4096 };

/* A record, and its content once that is stored. */
struct finding {
    const struct record *record;
    enum found found;
    uint8_t hash[HASH_SIZE];
};

static struct finding take_content(const struct record *record)
{
    const struct record_head *head = &record->head;
    struct finding finding = {record, head->found, {0}};
    memcpy(finding.hash, head->blob, sizeof head->blob);
    bool fits = finding.found != FOUND_CONTENT || (head->flags & ANY_SIZE) || settings_admit(head->length);
    if (!fits && head->file)
        g_ptr_array_add(store.spent, path_join("incoming", incoming_name(head->file).text));
    if (finding.found == FOUND_CONTENT && !(fits && content_add(record, finding.hash)))
        finding.found = FOUND_NOT_KEPT;
    return finding;
}

static bool is_listed(enum found found)
{
    return found == FOUND_CONTENT || found == FOUND_NOT_KEPT;
}

/* `owner` is whose version it is. Returns its id. */
static int64_t add_version(const struct finding *finding, const char *path, const struct owner *owner,
                           const char *at)
{
    const struct record *record = finding->record;
    const struct record_head *head = &record->head;
    g_autoptr(GPtrArray) earlier = versions_read(
        statement(SELECT_VERSIONS "WHERE command = ? AND key = ? AND listed ORDER BY id DESC LIMIT 1", "ik",
                  head->command, path));
    const struct version *last = earlier->len ? earlier->pdata[0] : NULL;
    /* A change that had to start over is in the log twice. */
    if (last && last->found == finding->found && last->mode == head->mode && last->size == head->length &&
        memcmp(last->hash, finding->hash, HASH_SIZE) == 0 &&
        (head->type == RECORD_SAVED || same(owner->name, last->owner ?: "")))
        return last->id;
    return SQL("INSERT INTO versions VALUES (NULL, ?, ?, ?, ?, nullif(?, ''), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
               "?, ?, ?, ?) RETURNING id",
               "iikptttiiiiphiiiiii", head->command, head->time, path, path, owner->name, record->agent,
               record->program, (int64_t)finding->found, (int64_t)is_listed(finding->found),
               (int64_t)(last != NULL), owner->base, at, finding->hash, head->length, (int64_t)head->mode,
               (int64_t)head->uid, (int64_t)head->reader, (int64_t)((head->flags & PUBLIC) != 0),
               (int64_t)head->stamp);
}

/* Versions that were still in the tree, at this path, now have their content here. */
static void fill_moved(const struct finding *finding, const char *path)
{
    const struct record_head *head = &finding->record->head;
    g_autoptr(GPtrArray) moved =
        versions_read(statement(SELECT_VERSIONS "WHERE at = ? AND found = 5", "p", path));
    for (unsigned i = 0; i < moved->len; i++) {
        const struct version *version = moved->pdata[i];
        struct stat file;
        /* As vim saves: the file is renamed, a new one takes its name, and the old one is removed. */
        bool replaced = is_listed(finding->found) && !same(version->path, path) &&
                        tree_stat(store.tree, version->path, &file) == 0;
        SQL("UPDATE versions SET found = ?, listed = ?, hash = ?, size = ?, mode = ?, uid = ?, "
            "reader = ?, public = ?, stamp = ? WHERE id = ?",
            "iihiiiiiii", (int64_t)(finding->found == FOUND_NOTHING ? FOUND_UNKNOWN : finding->found),
            (int64_t)replaced, finding->hash, head->length, (int64_t)head->mode, (int64_t)head->uid,
            (int64_t)head->reader, (int64_t)((head->flags & PUBLIC) != 0), (int64_t)head->stamp, version->id);
    }
}

/* A change that was never reviewed may have left, or brought back, the bytes of an earlier version. */
static void review_late(struct owner *owner, const struct finding *finding, const char *path)
{
    if (!owner->review || (owner->review & REVIEW_LOCKED) || finding->found != FOUND_CONTENT)
        return;
    g_autoptr(GPtrArray) alike =
        versions_read(statement(SELECT_VERSIONS "WHERE hash = ? AND found = 3 AND key = ? AND (mode & 64) = "
                                                "(? & 64) AND (id = ? OR ?) ORDER BY id DESC LIMIT 1",
                                "hkiii", finding->hash, path, (int64_t)finding->record->head.mode,
                                owner->base, (int64_t)(owner->review & REVIEW_PUT_BACK)));
    if (alike->len)
        owner_from(owner, alike->pdata[0]);
}

static void give_to_agent(const char *path, struct owner *owner, const struct record *record, int64_t base,
                          bool anew)
{
    const struct record_head *head = &record->head;
    if (anew || !same(owner->name, record->agent))
        owner->base = base;
    if (anew || !owner->known)
        owner->first = base;
    g_strlcpy(owner->name, record->agent, sizeof owner->name);
    owner->same = BASE_UNKNOWN;
    owner->time = head->time;
    owner->agent_id = head->agent_id;
    /* These two remove a file of their own accord, and not because a stash says so. */
    bool chooses = same(record->program, "git rm") || same(record->program, "git mv");
    owner->review = REVIEW_SAME |
                    (head->flags & PUTS_BACK ? REVIEW_PUT_BACK | (chooses ? 0 : REVIEW_REMOVAL) : 0) |
                    (head->type == RECORD_TAKE ? REVIEW_LOCKED : 0);
    owner_set(path, owner);
}

static void change(const struct finding *finding, const char *path)
{
    const struct record *record = finding->record;
    enum found found = finding->found;
    struct owner owner = owner_get(path, found == FOUND_NOTHING ? 0 : record->head.changed);
    review_late(&owner, finding, path);
    if (found == FOUND_COMMITTED)
        owner = (struct owner){.base = BASE_UNKNOWN};
    bool removed_by_another =
        (*owner.name || (record->head.flags & IN_HEAD)) && !same(owner.name, record->agent);
    int64_t base = found == FOUND_UNKNOWN                          ? owner.same
                   : found == FOUND_NOTHING && !removed_by_another ? BASE_NOTHING
                                                                   : add_version(finding, path, &owner, NULL);
    if (found != FOUND_UNKNOWN)
        fill_moved(finding, path);
    give_to_agent(path, &owner, record, base, found == FOUND_COMMITTED);
}

/* The agent finds the file at `path` as it is, and the content stays in the tree, at `at`. */
static void take(const struct record *record, const char *path, const char *at)
{
    struct owner owner = owner_get(path, record->head.changed), found = owner;
    /* Taken over for good, so that finding the same bytes gives nothing back. */
    if (record->head.type == RECORD_TAKE)
        g_strlcpy(found.name, record->agent, sizeof found.name);
    enum found kind =
        record->head.type == RECORD_TAKE && record->head.found == FOUND_NOTHING ? FOUND_NOTHING : FOUND_MOVED;
    bool own = same(owner.name, record->agent);
    int64_t base = own ? owner.base
                       : add_version(&(struct finding){record, kind, {0}}, path, &found,
                                     kind == FOUND_MOVED ? at : NULL);
    give_to_agent(path, &owner, record, base, false);
}

static void move(const struct record *record, const char *from, const char *to)
{
    if (record->head.found == FOUND_NOTHING)
        fill_moved(&(struct finding){record, FOUND_NOTHING, {0}}, to);
    struct record arrival = *record;
    arrival.head.changed = 0;
    change(&(struct finding){&arrival, record->head.found, {0}}, to);
    SQL("UPDATE versions SET at = ? WHERE at = ?", "pp", to, from);
    if (!(record->head.flags & FROM_EXEMPT))
        take(record, from, to);
}

static void move_many(const struct record *record)
{
    char *list = path_join("incoming", incoming_name(record->head.file).text);
    g_ptr_array_add(store.spent, list);
    AUTO_FD fd = open_beneath(store.directory, list, O_RDONLY | O_NONBLOCK, 0);
    g_autoptr(GString) names = read_all(fd, SIZE_MAX);
    for (const char *name = names ? names->str : NULL; names && name < names->str + names->len;
         name += strlen(name) + 1) {
        g_autofree char *from = path_join(record->path, name), *to = path_join(record->other, name);
        move(record, from, to);
    }
}

static void save(const struct finding *finding)
{
    const struct record *record = finding->record;
    struct owner owner = record->head.flags & OWNED ? owner_get(record->path, record->head.changed)
                                                    : (struct owner){.base = BASE_UNKNOWN};
    add_version(finding, record->path, &owner, NULL);
}

static void ingest(const struct record *record)
{
    const struct record_head *head = &record->head;
    struct finding finding = take_content(record);
    switch (head->type) {
    case RECORD_CHANGE:
        change(&finding, record->path);
        break;
    case RECORD_MOVE:
        move(record, record->path, record->other);
        break;
    case RECORD_MOVE_MANY:
        move_many(record);
        break;
    case RECORD_TAKE:
        take(record, record->path, record->path);
        break;
    case RECORD_TOUCH:
        owner_touch(record->path, head->changed, head->time);
        break;
    case RECORD_INTENT:
        SQL("INSERT OR REPLACE INTO intents VALUES (?, ?, ?)", "tti", record->agent, record->other,
            head->time);
        break;
    case RECORD_SAVED:
        save(&finding);
        break;
    case RECORD_UNDONE:
        /* What git replaced is back. What its hooks replaced is not, and then there is no such record. */
        SQL("UPDATE versions SET listed = 0 WHERE command = ?", "i", head->command);
        break;
    default:
        break;
    }
}

int64_t history_log_end(void)
{
    struct stat file;
    return fstat(store.log, &file) == 0 ? file.st_size : 0;
}

void history_take_in(int64_t end, const struct history_limits *limits)
{
    g_autoptr(GByteArray) buffer = g_byte_array_new();
    int64_t start = meta_get("log"), offset = start <= end ? start : 0;
    struct record record = {0};
    for (unsigned count = 1; !store.error && log_next(store.log, &offset, end, buffer, &record); count++) {
        ingest(&record);
        /* So that neither the disk nor the memory has to hold a whole backlog twice. */
        if (count % RECORDS_AT_ONCE == 0 || (record.head.file && record.head.length > (1 << 20))) {
            meta_set("log", offset);
            history_enforce(limits);
            store_commit();
        }
    }
    if (record.damage)
        meta_set("damage", g_get_real_time() / 1000);
    if (offset != start)
        meta_set("log", offset);
}
