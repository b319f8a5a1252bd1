/* Where a member's HEAD is, and what has been found out about that commit. */
#include "fs/git/head.h"
#include "fs/git/ignore.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/share/parts.h"

#include <git2.h>

#define LEFT_OUT ".axisunshared"

/* A branch can move without a trace in the git directory, so its value is trusted this long, in ms. */
enum { TRUSTED = 1000, GIT_PATIENCE = 1000 };
enum { MOST_MEMBERS = 256, LONGEST_LIST = 32 << 10 };

struct known {
    uint64_t stamp, shallow;
    int64_t read;
    char *head, *branch, *announced;
    bool prepared, readable;
    struct head_entry patterns; /* from which `left_out` was read */
    struct rules *left_out;
    GHashTable *verdicts;
    GString *merged;
};

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards `by_id` and all in it */
static GHashTable *by_id;

static void known_free(void *data)
{
    struct known *known = data;
    g_free(known->head);
    g_free(known->branch);
    g_free(known->announced);
    rules_free(known->left_out);
    g_hash_table_unref(known->verdicts);
    g_string_free(known->merged, true);
    g_free(known);
}

static struct known *known_of(const struct member *member)
{
    by_id = by_id ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, known_free);
    struct known *known = g_hash_table_lookup(by_id, member->id);
    if (known)
        return known;
    if (g_hash_table_size(by_id) >= MOST_MEMBERS)
        g_hash_table_remove_all(by_id);
    known = g_new(struct known, 1);
    *known = (struct known){.verdicts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                            .merged = g_string_new(NULL)};
    g_hash_table_insert(by_id, g_strdup(member->id), known);
    return known;
}

static char *announcement(const struct member *member, const char *branch)
{
    return g_strconcat(member->root, ":", branch, NULL);
}

static struct position describe(const struct member *member, const struct known *known)
{
    const struct choice *choice = member->choice;
    g_autofree char *current = announcement(member, known->branch);
    struct position position = {.place = path_join(guard.tree->root, member->root),
                                .branch = g_strdup(known->branch),
                                .head = g_strdup(known->head),
                                .prepared = known->prepared,
                                .readable = known->readable,
                                .announced = same(known->announced, current)};
    position.tree = (struct shared_tree){choice->project, member->id,      choice->clone, g_get_host_name(),
                                         position.place,  position.branch, choice->ttl};
    return position;
}

uint64_t shallow_mark(void)
{
    AUTO_FD common = repository_open_common("");
    return lockdb_inode(common, "shallow");
}

static struct position read_position(const struct member *member, uint64_t stamp)
{
    g_autofree char *value = head_ref(member->root, "HEAD") ?: g_strdup("");
    const char *ref = g_str_has_prefix(value, SYMBOLIC) ? value + strlen(SYMBOLIC) : NULL;
    g_autofree char *tip = ref && path_is_plain(ref) ? head_ref(member->root, ref) : g_strdup(value);
    const char *head = tip && is_object_id(tip) ? tip : "";
    uint64_t shallow = shallow_mark();
    HOLD(&mutex);
    struct known *known = known_of(member);
    if (!same(known->head, head) || known->shallow != shallow) {
        known->prepared = false;
        g_hash_table_remove_all(known->verdicts);
        g_string_truncate(known->merged, 0);
    }
    g_free(known->head);
    g_free(known->branch);
    known->head = g_strdup(head);
    known->branch = g_strdup(ref ? path_within(ref, "refs/heads") ?: ref : "HEAD");
    known->stamp = stamp;
    known->shallow = shallow;
    known->read = lockdb_now();
    return describe(member, known);
}

struct position position_of(const struct member *member)
{
    uint64_t stamp = head_stamp(member->root);
    {
        HOLD(&mutex);
        const struct known *known = known_of(member);
        if (known->head && known->stamp == stamp && lockdb_now() < known->read + TRUSTED)
            return describe(member, known);
    }
    return read_position(member, stamp);
}

struct position position_afresh(const struct member *member)
{
    return read_position(member, head_stamp(member->root));
}

void position_clear(struct position *position)
{
    g_free(position->place);
    g_free(position->branch);
    g_free(position->head);
}

static bool has_patterns(const struct member *member, const struct head_entry *entry)
{
    HOLD(&mutex);
    return memcmp(known_of(member)->patterns.id, entry->id, sizeof entry->id) == 0;
}

/* Only what is committed counts, or an agent could exempt itself. */
struct position position_prepare(const struct member *member)
{
    struct position position = position_of(member);
    if (position.prepared)
        return position;
    g_autofree char *path = path_join(member->root, LEFT_OUT),
                    *name = g_strconcat(position.head, ":" LEFT_OUT, NULL);
    struct head_entry entry = {0};
    position.readable = head_read_again(member->root);
    bool found = head_find(member->root, path, &entry);
    bool stays = (found || position.readable) && has_patterns(member, &entry);
    bool asks = !stays && *position.head && (found || !position.readable);
    int64_t deadline = lockdb_now() + GIT_PATIENCE;
    g_autoptr(GString) text = asks ? GIT_BENEATH(deadline, NULL, "cat-file", "blob", name) : NULL;
    bool failed = asks && !text && (lockdb_now() >= deadline || git_is_paused());
    HOLD(&mutex);
    struct known *known = known_of(member);
    if (!stays) {
        rules_free(known->left_out);
        known->left_out = text && text->len <= IGNORE_FILE_MAX ? rules_parse(text->str, text->len) : NULL;
        known->patterns = failed ? (struct head_entry){0} : entry;
    }
    known->readable = position.readable;
    position.prepared = known->prepared = !failed && same(known->head, position.head);
    return position;
}

void position_note_announced(const struct member *member, const struct position *position)
{
    HOLD(&mutex);
    struct known *known = known_of(member);
    g_free(known->announced);
    known->announced = announcement(member, position->branch);
}

bool is_left_out(const struct member *member, const char *path, bool directory)
{
    HOLD(&mutex);
    const struct rules *rules = known_of(member)->left_out;
    /* A line that could not be read may be a negation. */
    if (!rules || rules_unread(rules).negation)
        return false;
    g_autofree char *name = g_strdup(path_within(path, member->root));
    for (; *name; directory = true) {
        if (rules_match(rules, name, directory, false) == VERDICT_IGNORED)
            return true;
        *(strrchr(name, '/') ?: name) = '\0';
    }
    return false;
}

enum verdict_on_id position_verdict(const struct member *member, const struct position *position,
                                    const char *id)
{
    HOLD(&mutex);
    const struct known *known = known_of(member);
    return same(known->head, position->head) ? GPOINTER_TO_UINT(g_hash_table_lookup(known->verdicts, id))
                                             : ID_UNKNOWN;
}

void position_note_verdict(const struct member *member, const struct position *position, const char *id,
                           bool merged)
{
    HOLD(&mutex);
    struct known *known = known_of(member);
    if (same(known->head, position->head) &&
        g_hash_table_insert(known->verdicts, g_strdup(id),
                            GUINT_TO_POINTER(merged ? ID_MERGED : ID_UNMERGED)) &&
        merged && known->merged->len < LONGEST_LIST)
        shared_merged_add(known->merged, id);
}

GString *position_merged(const struct member *member, const struct position *position)
{
    HOLD(&mutex);
    const struct known *known = known_of(member);
    return g_string_new(same(known->head, position->head) ? known->merged->str : "");
}

char *blob_in_head(const struct member *member, const char *name)
{
    g_autofree char *path = path_join(member->root, name);
    struct head_entry entry;
    if (!path_is_plain(name) || !head_find(member->root, path, &entry))
        return NULL;
    git_oid id;
    git_oid_fromraw(&id, entry.id);
    return g_strdup(git_oid_tostr_s(&id));
}
