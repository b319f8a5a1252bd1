/* The files under .axis. That directory is always there, and shows a real one's content besides. */
#pragma once

#include "fs/gate/gate.h"
#include "fs/mount/cache/node.h"
#include "fs/mount/session/listing_reply.h"

/* What an open virtual file has in place of a descriptor: one of the two. Constant from virtual_open on. */
struct virtual_content {
    struct text_file *text;
    struct control *control;
    uint64_t ref; /* of the control; or of the text's bytes, unless those are produced as they are read */
};

bool is_virtual_entry(const struct node *parent, const char *name);
/* Whether a virtual entry of this directory, which a real file also has, appears in its listing. */
bool virtual_is_listed(const struct node *parent, int parent_fd);
/* Before a change to an entry: refuses a virtual one, and makes the real .axis if that is its parent. */
int virtual_prepare_entry(fuse_req_t request, const struct node *parent, const char *name,
                          enum operation operation);

int virtual_lookup(fuse_req_t request, struct node *parent, const char *name, struct fuse_entry_param *entry);
int virtual_stat(fuse_req_t request, const struct node *node, struct stat *file);
int virtual_open(fuse_req_t request, const struct node *node, struct virtual_content *content);
/* Replies to `request`. */
void virtual_read(fuse_req_t request, const struct virtual_content *content, size_t size, off_t offset);
/* In a successor, for any content. */
void virtual_load(struct virtual_content *content);
/* Does nothing to a zeroed `content`. */
void virtual_close(struct virtual_content *content);

/* ---- lock_files.c: .axis/locks ---- */

/* The path in the tree that a node or its entry stands for. */
char *lock_file_subject(const struct node *node, const char *name);
/* Where a lock is shown. */
char *lock_file_path(const struct lock *lock);
/*
 * Sets `kind` to VIRTUAL_LOCKS for a directory with locks beneath it, or to VIRTUAL_LOCK, and `seconds` to
 * how long the kernel may keep the name.
 */
int lock_file_find(fuse_req_t request, const struct node *parent, const char *name, enum virtual_kind *kind,
                   double *seconds);
/* Fails for a directory that is gone, but whose name the kernel kept. Takes any node. Hold no mutex. */
int virtual_check(fuse_req_t request, const struct node *node);
int lock_file_read(const struct node *node, char **text);
int virtual_remove(fuse_req_t request, const struct node *parent, const char *name, bool directory);

/* ---- lock_entries.c ---- */

int virtual_list(struct listing *listing, const struct node *directory, off_t offset);
