#include "fs/git/head.h"

#include "fs/git/reftable.h"
#include "fs/git/repository.h"
#include "fs/util/path.h"
#include "fs/util/stamp.h"

#include <git2.h>
#include <git2/sys/odb_backend.h>
#include <limits.h>
#include <openssl/evp.h>

enum { MOST_COMPARED = 64 };
enum { MOST_REPOSITORIES = 8, LARGEST_REFS = 8 << 20, REOPENED = 1000 /* ms */, TICK = 20 /* ms */ };

struct head {
    int git_fd, common, tables;
    int64_t opened;
    uint64_t stamp; /* of the git directory when `tree` was found */
    git_repository *objects;
    git_odb *database;
    git_tree *tree;
    char *directory;   /* of the last name that was looked for */
    git_tree *entries; /* NULL if `tree` lacks that directory */
};

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards `heads` and all in it */
static GHashTable *heads;                     /* work tree -> struct head */

static void forget_directory(struct head *head)
{
    g_clear_pointer(&head->directory, g_free);
    g_clear_pointer(&head->entries, git_tree_free);
}

static void head_free(void *data)
{
    struct head *head = data;
    forget_directory(head);
    git_tree_free(head->tree);
    git_repository_free(head->objects);
    git_odb_free(head->database);
    close_fd(&head->git_fd);
    close_fd(&head->common);
    close_fd(&head->tables);
    g_free(head);
}

static char *read_text(int directory, const char *name)
{
    AUTO_FD fd = open_beneath(directory, name, O_RDONLY | O_NONBLOCK, 0);
    GString *text = fd < 0 ? NULL : read_all(fd, LARGEST_REFS);
    return text ? g_strchomp(g_string_free(text, false)) : NULL;
}

/* As a loose ref would read. The newest table that has the name counts. */
static char *read_from_tables(int directory, const char *name)
{
    g_autofree char *list = read_text(directory, TABLE_LIST);
    g_auto(GStrv) tables = g_strsplit(list ?: "", "\n", -1);
    for (unsigned i = g_strv_length(tables); i-- > 0;) {
        g_autofree char *path = path_join("reftable", tables[i]);
        AUTO_FD fd = open_beneath(directory, path, O_RDONLY | O_NONBLOCK, 0);
        g_autoptr(GString) bytes = fd < 0 ? NULL : read_all(fd, LARGEST_REFS);
        g_autoptr(GHashTable) refs =
            bytes ? reftable_parse((const unsigned char *)bytes->str, bytes->len) : NULL;
        if (!refs || g_hash_table_contains(refs, name))
            return refs ? g_strdup(g_hash_table_lookup(refs, name)) : NULL;
    }
    return NULL;
}

static char *read_ref(const struct head *head, int directory, const char *name)
{
    if (head->tables >= 0)
        return read_from_tables(directory, name);
    char *loose = read_text(directory, name);
    g_autofree char *packed =
        loose || !path_within(name, "refs") ? NULL : read_text(directory, "packed-refs");
    g_autofree char *lines = g_strconcat(packed ?: "", "\n", NULL), *ending = g_strdup_printf(" %s\n", name);
    const char *found = strstr(lines, ending);
    const char *start = found;
    while (start && start > lines && start[-1] != '\n')
        start--;
    return found ? g_strndup(start, (size_t)(found - start)) : loose;
}

static git_tree *tree_of(const struct head *head, const char *text)
{
    git_oid id;
    git_commit *commit = NULL;
    git_tree *tree = NULL;
    if (head->objects && text && strlen(text) == GIT_OID_HEXSZ && git_oid_fromstr(&id, text) == 0 &&
        git_commit_lookup(&commit, head->objects, &id) == 0)
        git_commit_tree(&tree, commit);
    git_commit_free(commit);
    return tree;
}

static git_tree *find_tree(const struct head *head)
{
    g_autofree char *value = read_ref(head, head->git_fd, "HEAD");
    g_autofree char *branch = value && g_str_has_prefix(value, "ref: ") && path_is_plain(value + 5)
                                  ? read_ref(head, head->common, value + 5)
                                  : NULL;
    return tree_of(head, branch ?: value);
}

static void open_objects(struct head *head)
{
    g_autofree char *objects = path_join(fd_path(head->common).text, "objects");
    git_odb_backend *packed = NULL, *loose = NULL;
    if (head->common < 0 || git_odb_new(&head->database) != 0)
        return;
    if (git_odb_backend_pack(&packed, objects) == 0)
        git_odb_add_backend(head->database, packed, 2);
    if (git_odb_backend_loose(&loose, objects, -1, 0, 0, 0) == 0)
        git_odb_add_backend(head->database, loose, 1);
    git_repository_wrap_odb(&head->objects, head->database);
}

static void start(void)
{
    heads = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, head_free);
    git_libgit2_init();
    /* By default only a small directory's tree is kept. */
    git_libgit2_opts(GIT_OPT_SET_CACHE_OBJECT_LIMIT, GIT_OBJECT_TREE, (size_t)16 << 20);
    git_libgit2_opts(GIT_OPT_SET_CACHE_MAX_SIZE, (ssize_t)16 << 20);
    /* Or all that was ever read of a pack stays mapped. */
    git_libgit2_opts(GIT_OPT_SET_MWINDOW_SIZE, (size_t)512 << 10);
    git_libgit2_opts(GIT_OPT_SET_MWINDOW_MAPPED_LIMIT, (size_t)2 << 20);
}

static struct head *head_of(const char *root)
{
    if (!heads)
        start();
    struct head *head = g_hash_table_lookup(heads, root);
    if (head && lockdb_now() < head->opened + REOPENED)
        return head;
    AUTO_FD git_fd = repository_open(root);
    if (head && lockdb_inode(git_fd, "") == lockdb_inode(head->git_fd, "")) {
        /* A branch can also move without a trace in the git directory itself. */
        head->stamp = 0;
        head->opened = lockdb_now();
        return head;
    }
    if (g_hash_table_size(heads) >= MOST_REPOSITORIES)
        g_hash_table_remove_all(heads);
    head = g_new(struct head, 1);
    *head = (struct head){take_fd(&git_fd), repository_open_common(root), .opened = lockdb_now()};
    head->tables = open_beneath(head->common, "reftable", O_PATH, 0);
    open_objects(head);
    g_hash_table_insert(heads, g_strdup(root), head);
    return head;
}

/* git makes a lock file in one of these whenever it moves HEAD or writes the index. */
static uint64_t stamp_of(const struct head *head)
{
    uint64_t stamp = 0;
    const int directories[] = {head->git_fd, head->tables};
    for (size_t i = 0; i < G_N_ELEMENTS(directories) && directories[i] >= 0; i++) {
        struct stat directory;
        /* A second change within one tick of the disk's clock would leave the same time. */
        if (fstat(directories[i], &directory) < 0 ||
            ABS(g_get_real_time() / 1000 - last_change(&directory)) < TICK)
            return (uint64_t)g_get_monotonic_time();
        stamp += content_stamp(&directory);
    }
    return stamp;
}

uint64_t head_stamp(const char *root)
{
    HOLD(&mutex);
    return stamp_of(head_of(root));
}

static void read_head(struct head *head)
{
    head->stamp = stamp_of(head);
    git_tree *tree = find_tree(head);
    forget_directory(head);
    git_tree_free(head->tree);
    head->tree = tree;
}

bool head_read_again(const char *root)
{
    HOLD(&mutex);
    struct head *head = head_of(root);
    read_head(head);
    return head->tree && faccessat(head->common, "objects/info/alternates", F_OK, 0) < 0;
}

char *head_ref(const char *root, const char *name)
{
    HOLD(&mutex);
    const struct head *head = head_of(root);
    return read_ref(head, path_within(name, "refs") ? head->common : head->git_fd, name);
}

static const git_tree *directory_of(struct head *head, const char *name)
{
    g_autofree char *directory = path_parent(name);
    if (!*directory || !head->tree)
        return head->tree;
    if (same(directory, head->directory))
        return head->entries;
    forget_directory(head);
    git_tree_entry *found = NULL;
    if (git_tree_entry_bypath(&found, head->tree, directory) == 0 &&
        git_tree_entry_type(found) == GIT_OBJECT_TREE)
        git_tree_lookup(&head->entries, head->objects, git_tree_entry_id(found));
    git_tree_entry_free(found);
    head->directory = g_steal_pointer(&directory);
    return head->entries;
}

static bool find_entry(struct head *head, const char *name, struct head_entry *entry)
{
    const git_tree *directory = name ? directory_of(head, name) : NULL;
    const git_tree_entry *found = directory ? git_tree_entry_byname(directory, path_name(name)) : NULL;
    if (!found)
        return false;
    memcpy(entry->id, git_tree_entry_id(found)->id, HEAD_ID_SIZE);
    entry->mode = git_tree_entry_filemode(found);
    return S_ISREG(entry->mode) || S_ISLNK(entry->mode);
}

bool head_find(const char *root, const char *path, struct head_entry *entry)
{
    HOLD(&mutex);
    struct head *head = head_of(root);
    if (stamp_of(head) != head->stamp)
        read_head(head);
    return find_entry(head, path_within(path, root), entry);
}

bool head_find_again(const char *root, const char *path, struct head_entry *entry)
{
    HOLD(&mutex);
    struct head *head = head_of(root);
    if (!head->tree)
        read_head(head);
    return find_entry(head, path_within(path, root), entry);
}

struct comparison {
    git_repository *objects;
    GPtrArray *names;
    unsigned budget; /* of trees, since others wait meanwhile */
};

static bool compare_trees(struct comparison *comparison, const git_tree *one, const git_tree *other,
                          const char *above);

static bool compare_entries(struct comparison *comparison, const git_tree_entry *one,
                            const git_tree_entry *other, const char *above)
{
    if (one && other && git_oid_equal(git_tree_entry_id(one), git_tree_entry_id(other)) &&
        git_tree_entry_filemode(one) == git_tree_entry_filemode(other))
        return true;
    g_autofree char *name = path_join(above, git_tree_entry_name(one ?: other));
    const git_tree_entry *entries[] = {one, other};
    git_tree *trees[] = {NULL, NULL};
    bool is_file = false, readable = true;
    for (int i = 0; i < 2; i++)
        if (entries[i] && git_tree_entry_type(entries[i]) == GIT_OBJECT_TREE)
            readable = readable && comparison->budget-- > 0 &&
                       git_tree_lookup(&trees[i], comparison->objects, git_tree_entry_id(entries[i])) == 0;
        else
            is_file |= entries[i] != NULL;
    if (is_file)
        g_ptr_array_add(comparison->names, g_strdup(name));
    readable = readable && compare_trees(comparison, trees[0], trees[1], name);
    git_tree_free(trees[0]);
    git_tree_free(trees[1]);
    return readable;
}

static bool compare_trees(struct comparison *comparison, const git_tree *one, const git_tree *other,
                          const char *above)
{
    bool readable = true;
    for (size_t i = 0; readable && one && i < git_tree_entrycount(one); i++) {
        const git_tree_entry *entry = git_tree_entry_byindex(one, i);
        readable =
            compare_entries(comparison, entry,
                            other ? git_tree_entry_byname(other, git_tree_entry_name(entry)) : NULL, above);
    }
    for (size_t i = 0; readable && other && i < git_tree_entrycount(other); i++) {
        const git_tree_entry *entry = git_tree_entry_byindex(other, i);
        if (!one || !git_tree_entry_byname(one, git_tree_entry_name(entry)))
            readable = compare_entries(comparison, NULL, entry, above);
    }
    return readable;
}

GPtrArray *head_changes(const char *root, const char *commit)
{
    HOLD(&mutex);
    struct head *head = head_of(root);
    read_head(head);
    git_tree *tree = head->tree ? tree_of(head, commit) : NULL;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    bool known = tree && compare_trees(&(struct comparison){head->objects, names, MOST_COMPARED}, head->tree,
                                       tree, "");
    git_tree_free(tree);
    return known ? g_steal_pointer(&names) : NULL;
}

bool head_has_tree(const char *root, const char *path, const uint8_t *id)
{
    struct head_entry entry = {0};
    head_find(root, path, &entry);
    return S_ISDIR(entry.mode) && memcmp(entry.id, id, sizeof entry.id) == 0;
}

int64_t head_size(const char *root, const struct head_entry *entry)
{
    git_oid id;
    size_t size;
    git_object_t type;
    git_oid_fromraw(&id, entry->id);
    HOLD(&mutex);
    git_odb *database = head_of(root)->database;
    return database && git_odb_read_header(&size, &type, database, &id) == 0 ? (int64_t)size : -1;
}

bool head_has_mode(const struct head_entry *entry, const struct stat *file)
{
    return !((entry->mode ^ file->st_mode) & (S_ISREG(entry->mode) ? S_IFMT | S_IXUSR : S_IFMT));
}

bool is_blob(int fd, const struct stat *file, const uint8_t *id)
{
    g_autofree char *header = g_strdup_printf("blob %jd", (intmax_t)file->st_size);
    g_autoptr(GString) target = S_ISLNK(file->st_mode) ? read_content(fd, file, PATH_MAX) : NULL;
    AUTO_FD readable = S_ISREG(file->st_mode) ? open_unnoticed(fd) : -1;
    EVP_MD_CTX *sum = EVP_MD_CTX_new();
    bool sound = EVP_DigestInit(sum, EVP_sha1()) && EVP_DigestUpdate(sum, header, strlen(header) + 1) &&
                 (!target || EVP_DigestUpdate(sum, target->str, target->len));
    uint8_t chunk[1 << 14], found[HEAD_ID_SIZE];
    for (ssize_t size; sound && (size = read(readable, chunk, sizeof chunk)) > 0;)
        sound = EVP_DigestUpdate(sum, chunk, (size_t)size);
    sound = sound && EVP_DigestFinal(sum, found, NULL);
    EVP_MD_CTX_free(sum);
    return sound && memcmp(found, id, sizeof found) == 0;
}
