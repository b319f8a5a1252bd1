/*
 * The names that the kernel knows. A node is one name of one file, not an inode, so that a request always
 * says which name it is about. Nodes keep no descriptor: each request finds its file by path (place.h).
 */
#pragma once

#include "fs/handover/memory.h"
#include "fs/mount/session/mount.h"

/* How long the kernel may believe what it was told about a directory and its entries. */
enum trust {
    TRUST_NONE,    /* .git, virtual files, and disks where one file has several spellings */
    TRUST_BRIEFLY, /* inotify cannot tell us of changes */
    TRUST_WATCHED,
};

enum virtual_kind { REAL, VIRTUAL_AXIS, VIRTUAL_LOCKS, VIRTUAL_LOCK, VIRTUAL_TEXT, VIRTUAL_CONTROL };

/* Where a node is. It is replaced whole, so that a kill never leaves a name in the wrong directory. */
struct node_entry {
    uint64_t parent;
    char name[];
};

/* A piece that is handed over. The pointers and `references` are made anew from the rest. There is one for
 * each file of the tree, so the order leaves few gaps. */
struct node {
    /* Constant. */
    uint64_t id; /* first, for ids.h */
    dev_t device;
    ino_t number;
    uint16_t type;
    uint8_t virtual; /* an enum virtual_kind */
    bool is_view;    /* see node_for_view */

    /* Guarded by the mutexes of links.c and node_fd.c. */
    int pin;             /* keeps a file reachable that has lost its name; -1 if none */
    GSList *descriptors; /* of its open handles */
    union {
        struct node *next_link; /* of a file: another name of the same inode */
        GHashTable *children;   /* of a directory: a set, by name. Guarded as the next group is */
    };

    /* Guarded by the table's mutex. With `names` held exclusively, the watcher reads them freely. */
    struct node *parent;
    char *name;
    uint64_t entry;      /* the ref of its struct node_entry, in which `name` lies */
    uint64_t lookups;    /* the kernel's. After a takeover, a few may be counted that it never got */
    uint32_t references; /* one for all of those, and one for each node that has this one as parent */
    int watch;
    bool moved; /* found under another name, which the kernel has not looked up yet */

    /* Unguarded: each is read and written on its own. */
    _Atomic uint8_t trust;       /* an enum trust; a file has its directory's */
    _Atomic bool detached;       /* `name` is the one that it had */
    _Atomic bool removed;        /* and the kernel knows */
    _Atomic bool listed, misses; /* the kernel may have cached a listing; a missing name */
    _Atomic bool record_locked;  /* fcntl locks were taken on it */
    _Atomic int64_t removed_by;
    _Atomic uint64_t told;   /* stamp of the attributes that the kernel has */
    _Atomic uint64_t cached; /* stamp of the content that it may have */
};
HANDED_OVER(struct node, 120);

/* Shared from computing a path until the table reflects what was found there. Exclusive to move names. */
void names_share(void);
void names_exclude(void);
void names_release(void);
/* For asserts. A thread may not take `names` while it holds it: a waiting writer would block it for ever. */
bool names_held(void);
bool names_held_exclusively(void);

/*
 * Starts the table, or loads a predecessor's. `watches` is the inotify descriptor, or -1. `on_move` hears the
 * old entry of a directory found elsewhere.
 */
void nodes_start(int watches, void (*on_move)(const struct node *parent, const char *name));
/* The node lives until the kernel forgets it, so at least until the request that named it is answered. */
struct node *node_of(fuse_ino_t id);
/* NULL if there is none. */
struct node *node_find(fuse_ino_t id);
/* The id of the node that has this entry, or 0. Call with `names` held. */
fuse_ino_t node_id_at(const struct node *parent, const char *name);
fuse_ino_t node_id(const struct node *node);
bool node_is(const struct node *node, const struct stat *file);
/* Its path in the tree, with `name` appended unless that is NULL. `lost` is set if the path is a former one.
 */
char *node_path(const struct node *node, const char *name, bool *lost);

/*
 * Counts a lookup of the entry `name` in `parent_fd`, making its node if need be. Refreshes `file` for a
 * directory, whose watch has to come before its attributes. Call with `names` held.
 */
struct node *node_learn(struct node *parent, int parent_fd, const char *name, struct stat *file,
                        enum virtual_kind virtual);
/* Takes back a lookup that was counted twice. */
void node_uncount(struct node *node);
/*
 * Counts a lookup of a node that no other lookup gives. git maps its index, and the kernel keeps the pages by
 * the node, so each reader of a view needs one.
 */
struct node *node_for_view(struct node *parent, const char *name, const struct stat *file);
/* Whether the kernel was told of this entry, and of nothing since that would make it ask again. */
bool node_is_current(const struct node *parent, const char *name);
/* Whether the kernel may know it, or a directory above it, by a name that it no longer has. */
bool node_has_moved(const struct node *node);
/* Frees the node with its last reference. Call without `names`. */
void node_forget(struct node *node, uint64_t lookups);
/* The kernel removed the entry. Takes over `fd`, which names its file. Call with `names` held. */
void node_remove(struct node *parent, const char *name, int fd, int64_t agent);
/* Call with `names` held exclusively. */
void node_rename(struct node *parent, const char *name, struct node *new_parent, const char *new_name,
                 bool exchange);

/* For a successor: the same two for nodes that may be NULL, which can be repeated. */
void node_mark_removed(struct node *node, int64_t agent);
void nodes_move(struct node *node, struct node *new_parent, const char *new_name, struct node *other,
                struct node *parent, const char *name);

/* ---- links.c ---- */

void links_start(void);
void links_add(struct node *node);
void links_remove(struct node *node);
/* Visits the nodes of a file with several links whose attributes the kernel has otherwise. `visit` may not
 * wait. */
void links_outdated(const struct stat *file, void (*visit)(struct node *node));

/* ---- node_fd.c ---- */

void node_add_descriptor(struct node *node, int fd);
void node_remove_descriptor(struct node *node, int fd);
/* Takes over `fd`. Only so many pins are kept. */
void node_pin(struct node *node, int fd);
/* In a successor, for a node that has a pin. */
void node_pin_again(struct node *node);
/* Hands the pin over; -1 if there is none. */
int node_unpin(struct node *node);
/* A new descriptor from an open handle or the pin, or a negative errno. */
int node_dup_fd(struct node *node);
bool node_stat_open(struct node *node, struct stat *file);

/* ---- For the watcher, with `names` held exclusively ---- */

struct node *node_watched_by(int watch);
struct node *node_child(const struct node *parent, const char *name);
GList *nodes_watched(void);
void node_detach(struct node *node);
void node_lose_watch(struct node *node);
/* Follows a directory that was moved to `name`. Returns its node if there is one. */
struct node *node_follow(struct node *parent, int parent_fd, const char *name);
