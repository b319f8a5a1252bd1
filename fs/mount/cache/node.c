#include "fs/mount/cache/node.h"

#include "fs/mount/session/ids.h"
#include "fs/util/closer.h"
#include "fs/util/path.h"

#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/statfs.h>

#define WATCHED_EVENTS                                                                                       \
    (IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_EXCL_UNLINK | IN_ONLYDIR)

static pthread_rwlock_t names = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static struct mutex mutex = MUTEX(RANK_NODES); /* guards this group, and the nodes */
static struct node *root;
static struct id_table ids;
static GHashTable *by_watch; /* a watch is the one name for a directory that is never reused */

/* Constant from nodes_start on. */
static int watches = -1;
static void (*report_move)(const struct node *parent, const char *name);

static __thread enum { NOT_HELD, SHARED, EXCLUSIVE } holding; /* how this thread holds `names` */

bool names_held(void)
{
    return holding != NOT_HELD;
}

bool names_held_exclusively(void)
{
    return holding == EXCLUSIVE;
}

void names_share(void)
{
    rank_take(RANK_NAMES);
    pthread_rwlock_rdlock(&names);
    holding = SHARED;
}

void names_exclude(void)
{
    rank_take(RANK_NAMES);
    pthread_rwlock_wrlock(&names);
    holding = EXCLUSIVE;
}

void names_release(void)
{
    rank_drop(RANK_NAMES);
    holding = NOT_HELD;
    pthread_rwlock_unlock(&names);
}

/* Others change these filesystems without this kernel knowing. */
static bool is_remote(int fd)
{
    /* Linux 5.14's headers name only the first two. */
    static const unsigned long remote[] = {
        NFS_SUPER_MAGIC, V9FS_MAGIC, 0x65735546, /* FUSE */
        0x00c36400,                              /* Ceph */
        0xff534d42,                              /* CIFS */
        0xfe534d42,                              /* SMB2 */
    };
    struct statfs disk;
    bool found = fstatfs(fd, &disk) < 0;
    for (size_t i = 0; !found && i < G_N_ELEMENTS(remote); i++)
        found = (unsigned long)disk.f_type == remote[i];
    return found;
}

static int add_watch(int fd)
{
    return fd < 0 || is_remote(fd) ? 0 : MAX(inotify_add_watch(watches, fd_path(fd).text, WATCHED_EVENTS), 0);
}

static void set_watch(struct node *node, int watch)
{
    node->watch = watch;
    node->trust = watch ? TRUST_WATCHED : TRUST_BRIEFLY;
    if (watch)
        g_hash_table_insert(by_watch, GINT_TO_POINTER(watch), node);
}

struct node *node_of(fuse_ino_t id)
{
    G_STATIC_ASSERT(offsetof(struct node, id) == 0);
    if (id == FUSE_ROOT_ID)
        return root;
    HOLD(&mutex);
    return ids_find(&ids, id);
}

struct node *node_find(fuse_ino_t id)
{
    HOLD(&mutex);
    return ids_look_up(&ids, id);
}

fuse_ino_t node_id_at(const struct node *parent, const char *name)
{
    HOLD(&mutex);
    const struct node *node = node_child(parent, name);
    return node ? node->id : 0;
}

fuse_ino_t node_id(const struct node *node)
{
    return node->id;
}

bool node_is(const struct node *node, const struct stat *file)
{
    /* A disk that folds may number one file anew at any time, and nothing of it is cached. */
    bool numbered_alike =
        guard.tree->disk_folds || (node->number == file->st_ino && node->device == file->st_dev);
    return node->type == (file->st_mode & S_IFMT) && (numbered_alike || node->virtual);
}

static void append_path(GString *path, const struct node *node, bool *lost)
{
    if (node == root)
        return;
    append_path(path, node->parent, lost);
    *lost |= node->detached;
    g_string_append(path->len ? g_string_append_c(path, '/') : path, node->name);
}

static char *path_of(const struct node *node, const char *name, bool *lost)
{
    GString *path = g_string_append(g_string_sized_new(100), guard.tree->prefix);
    bool former = false;
    append_path(path, node, &former);
    if (name)
        g_string_append(path->len ? g_string_append_c(path, '/') : path, name);
    if (lost)
        *lost = former;
    return g_string_free(path, false);
}

char *node_path(const struct node *node, const char *name, bool *lost)
{
    HOLD(&mutex);
    return path_of(node, name, lost);
}

struct node *node_child(const struct node *parent, const char *name)
{
    g_assert(names_held());
    return parent->type == S_IFDIR && parent->children
               ? g_hash_table_lookup(parent->children, &(struct node){.name = (char *)name})
               : NULL;
}

void node_detach(struct node *node)
{
    g_assert(names_held());
    if (!node || node->detached)
        return;
    g_hash_table_remove(node->parent->children, node);
    node->detached = true;
}

void node_lose_watch(struct node *node)
{
    g_assert(names_held());
    g_hash_table_remove(by_watch, GINT_TO_POINTER(node->watch));
    set_watch(node, 0);
}

static void release(struct node *node)
{
    g_assert(node == root || node->references > 0);
    while (node != root && --node->references == 0) {
        struct node *parent = node->parent;
        node_detach(node);
        ids_remove(&ids, &node->id);
        node_pin(node, -1);
        if (node->type == S_IFDIR) {
            g_assert(!node->children || g_hash_table_size(node->children) == 0);
            g_clear_pointer(&node->children, g_hash_table_destroy);
        } else {
            links_remove(node);
        }
        if (node->watch) {
            inotify_rm_watch(watches, node->watch);
            node_lose_watch(node);
        }
        void *entry = handover_at(node->entry);
        handover_free(node);
        handover_free(entry);
        node = parent;
    }
}

static struct node *node_new(const struct stat *file, enum virtual_kind virtual)
{
    struct node *node = handover_new(sizeof *node);
    *node = (struct node){.device = file->st_dev,
                          .number = file->st_ino,
                          .type = file->st_mode & S_IFMT,
                          .virtual = virtual,
                          .pin = -1};
    ids_add(&ids, &node->id);
    return node;
}

static void set_entry(struct node *node, struct node *parent, const char *name)
{
    struct node_entry *entry = handover_new(sizeof *entry + strlen(name) + 1);
    entry->parent = parent->id;
    g_stpcpy(entry->name, name);
    handover_replace(&node->entry, entry);
    node->parent = parent;
    node->name = entry->name;
    parent->references++;
}

static guint name_hash(const void *node)
{
    return g_str_hash(((const struct node *)node)->name);
}

static gboolean name_equal(const void *one, const void *other)
{
    return same(((const struct node *)one)->name, ((const struct node *)other)->name);
}

static void add_child(struct node *node)
{
    struct node *parent = node->parent;
    if (!parent->children)
        parent->children = g_hash_table_new(name_hash, name_equal);
    g_hash_table_add(parent->children, node);
}

static void attach(struct node *node, struct node *parent, const char *name)
{
    g_assert(node != root && parent->type == S_IFDIR);
    struct node *former = node->parent;
    if (former)
        node_detach(node);
    node_detach(node_child(parent, name));
    set_entry(node, parent, name);
    node->detached = node->removed = false;
    if (node->type != S_IFDIR)
        node->trust = parent->trust;
    add_child(node);
    if (former)
        release(former);
}

static void load(struct node *node)
{
    struct node_entry *entry = handover_claim(node->entry);
    if (entry) {
        node->parent = ids_find(&ids, entry->parent);
        node->name = entry->name;
        node->parent->references++;
    }
    if (entry && !node->detached)
        add_child(node);
    if (node->watch)
        set_watch(node, node->watch);
    if (node->type != S_IFDIR && !node->virtual)
        links_add(node);
    if (node->pin >= 0)
        node_pin_again(node);
}

static void load_all(void)
{
    FOR_EACH_FOUND (struct node, node, PIECE_NODE) {
        node->parent = node->next_link = NULL;
        node->descriptors = NULL;
        /* One more, which is given up below. */
        node->references = (node->lookups > 0) + 1;
        /* The answer to an open may have been lost. */
        node->cached = 0;
        ids_restore(&ids, &node->id);
    }
    root = ids_find(&ids, FUSE_ROOT_ID);
    FOR_EACH_FOUND (struct node, node, PIECE_NODE)
        load(node);
    names_exclude();
    FOR_EACH_FOUND (struct node, node, PIECE_NODE)
        release(node);
    names_release();
}

void nodes_start(int inotify, void (*on_move)(const struct node *, const char *))
{
    watches = inotify;
    report_move = on_move;
    by_watch = g_hash_table_new(NULL, NULL);
    links_start();
    if (handover_found(PIECE_NODE, 0)) {
        load_all();
        return;
    }
    struct stat file = {.st_mode = S_IFDIR};
    fstat(guard.tree->repo_fd, &file);
    root = handover_commit(node_new(&file, REAL), PIECE_NODE);
    g_assert(root->id == FUSE_ROOT_ID);
    if (!guard.tree->disk_folds)
        set_watch(root, add_watch(guard.tree->repo_fd));
}

/* False for a second name of a directory, as a bind mount gives, and where the table is too far behind. */
static bool may_move(const struct node *directory, const struct node *parent)
{
    for (const struct node *above = parent; above; above = above->parent)
        if (above == directory)
            return false;
    bool lost;
    g_autofree char *path = path_of(directory, NULL, &lost);
    struct stat file;
    return lost || tree_stat(guard.tree, path, &file) < 0 || !node_is(directory, &file);
}

/* The node of a directory that is known under this or another name. If there is none, `watch` is free to use.
 */
static struct node *known_directory(struct node *parent, int fd, const char *name, int *watch)
{
    *watch = add_watch(fd);
    struct node *known = node_watched_by(*watch);
    if (!known || known == node_child(parent, name))
        return known;
    *watch = 0;
    if (!may_move(known, parent))
        return NULL;
    if (!known->detached)
        report_move(known->parent, known->name);
    attach(known, parent, name);
    known->moved = true;
    return known;
}

static bool is_watchable(const struct node *parent, const char *name)
{
    return parent->trust != TRUST_NONE && !same(name, ".git");
}

struct node *node_follow(struct node *parent, int parent_fd, const char *name)
{
    g_assert(names_held_exclusively());
    AUTO_FD fd = is_watchable(parent, name) ? open_beneath(parent_fd, name, O_PATH | O_DIRECTORY, 0) : -1;
    int watch;
    HOLD(&mutex);
    struct node *known = known_directory(parent, fd, name, &watch);
    if (!known && watch)
        inotify_rm_watch(watches, watch);
    return known;
}

struct node *node_learn(struct node *parent, int parent_fd, const char *name, struct stat *file,
                        enum virtual_kind virtual)
{
    g_assert(names_held());
    bool watchable = S_ISDIR(file->st_mode) && !virtual && is_watchable(parent, name);
    AUTO_FD fd = watchable ? open_beneath(parent_fd, name, O_PATH | O_DIRECTORY, 0) : -1;
    HOLD(&mutex);
    int watch = 0;
    struct node *node = watchable ? known_directory(parent, fd, name, &watch) : NULL;
    if (fd >= 0)
        fstat(fd, file);
    struct node *child = node_child(parent, name);
    /* A watched directory that was not recognised is a new one with the old one's inode number. */
    if (!node && child && node_is(child, file) && child->virtual == virtual && !(watch && child->watch)) {
        node = child;
        if (watch)
            inotify_rm_watch(watches, watch);
    }
    if (!node) {
        node = node_new(file, virtual);
        attach(node, parent, name);
        if (watchable)
            set_watch(node, watch);
        if (node->type != S_IFDIR && !virtual)
            links_add(node);
        handover_commit(node, PIECE_NODE);
    }
    node->moved = false;
    node->references += node->lookups++ == 0;
    return node;
}

void node_uncount(struct node *node)
{
    HOLD(&mutex);
    g_assert(node->lookups > 1);
    node->lookups--;
}

struct node *node_for_view(struct node *parent, const char *name, const struct stat *file)
{
    HOLD(&mutex);
    struct node *node = node_new(file, REAL);
    node->is_view = true;
    node->detached = true;
    node->lookups = node->references = 1;
    set_entry(node, parent, name);
    links_add(node);
    return handover_commit(node, PIECE_NODE);
}

bool node_is_current(const struct node *parent, const char *name)
{
    HOLD(&mutex);
    const struct node *node = node_child(parent, name);
    return node && node->told && parent->trust == TRUST_WATCHED;
}

bool node_has_moved(const struct node *node)
{
    HOLD(&mutex);
    while (node && !node->moved)
        node = node->parent;
    return node;
}

void node_forget(struct node *node, uint64_t lookups)
{
    int pin = -1;
    names_share();
    mutex_lock(&mutex);
    g_assert(node == root || node->lookups >= lookups);
    node->lookups -= lookups;
    if (node->lookups == 0 && node->references == 1)
        pin = node_unpin(node);
    if (node->lookups == 0 && lookups)
        release(node);
    mutex_unlock(&mutex);
    names_release();
    close_soon(pin);
}

void node_mark_removed(struct node *node, int64_t agent)
{
    if (!node)
        return;
    node_detach(node);
    node->removed = true;
    node->removed_by = agent;
}

void node_remove(struct node *parent, const char *name, int fd, int64_t agent)
{
    g_assert(names_held());
    AUTO_FD file = fd;
    HOLD(&mutex);
    struct node *node = node_child(parent, name);
    node_mark_removed(node, agent);
    struct stat about;
    if (node && fstat(file, &about) == 0 && node_is(node, &about))
        node_pin(node, take_fd(&file));
}

void nodes_move(struct node *node, struct node *new_parent, const char *new_name, struct node *other,
                struct node *parent, const char *name)
{
    g_assert(names_held_exclusively());
    if (node)
        attach(node, new_parent, new_name);
    if (other)
        attach(other, parent, name);
}

void node_rename(struct node *parent, const char *name, struct node *new_parent, const char *new_name,
                 bool exchange)
{
    HOLD(&mutex);
    struct node *node = node_child(parent, name);
    struct node *other = exchange ? node_child(new_parent, new_name) : NULL;
    /* The kernel moves an entry that the table had dropped. The watcher will treat it like a cached miss. */
    if (!node || (exchange && !other))
        parent->misses = new_parent->misses = true;
    nodes_move(node, new_parent, new_name, other, parent, name);
}

struct node *node_watched_by(int watch)
{
    g_assert(names_held());
    return g_hash_table_lookup(by_watch, GINT_TO_POINTER(watch));
}

GList *nodes_watched(void)
{
    g_assert(names_held_exclusively());
    return g_hash_table_get_values(by_watch);
}
