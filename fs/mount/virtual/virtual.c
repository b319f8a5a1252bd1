#include "fs/mount/virtual/virtual.h"

#include "fs/control/service.h"
#include "fs/gate/recent.h"
#include "fs/mount/session/credentials.h"
#include "fs/mount/virtual/control.h"
#include "fs/mount/virtual/text_file.h"
#include "fs/util/path.h"

#define AXIS ".axis"

enum { RECENT_EVENTS = 200 };

static char *read_log(const struct caller *caller)
{
    g_autoptr(json_t) request = json_pack("{ss si}", "do", "log", "limit", RECENT_EVENTS);
    g_autoptr(json_t) reply = service_answer(request, caller, &(struct client){0});
    const char *message = json_string_value(json_array_get(json_object_get(reply, "messages"), 0));
    return message ? g_strconcat("axisfs: ", message, "\n", NULL)
                   : events_text(json_object_get(reply, "result"));
}

static char *read_refused(const struct caller *caller)
{
    return recent_text(caller->agent.name);
}

static char *read_whoami(const struct caller *caller)
{
    return g_strconcat(caller->error ? "axisfs: " : "", caller->error ? caller->problem : caller->agent.name,
                       "\n", NULL);
}

static const struct virtual_file {
    const char *name;
    enum virtual_kind kind;
    char *(*read)(const struct caller *caller);
} files[] = {
    {"locks", VIRTUAL_LOCKS, NULL},          {"status", VIRTUAL_TEXT, NULL},
    {"refused", VIRTUAL_TEXT, read_refused}, {"whoami", VIRTUAL_TEXT, read_whoami},
    {"log", VIRTUAL_TEXT, read_log},         {"control", VIRTUAL_CONTROL, NULL},
};

static const struct virtual_file *file_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        if (same(files[i].name, name))
            return &files[i];
    return NULL;
}

bool is_virtual_entry(const struct node *parent, const char *name)
{
    if (parent->virtual)
        return parent->virtual == VIRTUAL_LOCKS || file_named(name);
    return node_id(parent) == FUSE_ROOT_ID && same(name, AXIS);
}

bool virtual_is_listed(const struct node *parent, int parent_fd)
{
    if (parent->virtual)
        return false;
    g_auto(GStrv) names = list_directory(parent_fd, AXIS);
    return !same(guard.tree->state_path, AXIS "/state") || *guard.tree->prefix || g_strv_length(names) > 1;
}

int virtual_prepare_entry(fuse_req_t request, const struct node *parent, const char *name,
                          enum operation operation)
{
    if (is_virtual_entry(parent, name))
        return !parent->virtual && operation == OP_RMDIR ? 0 : -EPERM;
    int error = 0;
    if (parent->virtual && operation != OP_UNLINK && operation != OP_RMDIR) {
        /* A request to rename or link brings no mask. */
        mode_t mask = umask(fuse_req_ctx(request)->umask ?: 022);
        error = become_caller(request) ?: checked(mkdirat(guard.tree->repo_fd, AXIS, 0777));
        become_daemon();
        umask(mask);
    }
    return error == -EEXIST ? 0 : error;
}

static void describe(fuse_req_t request, enum virtual_kind kind, const char *path, struct stat *file)
{
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    if (kind == VIRTUAL_AXIS && tree_stat(guard.tree, path, file) == 0 && S_ISDIR(file->st_mode))
        return;
    bool directory = kind == VIRTUAL_AXIS || kind == VIRTUAL_LOCKS;
    *file = (struct stat){
        .st_ino = lockdb_hash(LOCKDB_HASH_SEED, path, strlen(path)) | UINT64_C(1) << 63,
        /* A lock is writable so that rm does not ask first. A link count of 1 promises find nothing. */
        .st_mode = directory ? S_IFDIR | 0755 : S_IFREG | (kind == VIRTUAL_LOCK ? 0644 : 0444),
        .st_nlink = 1,
        .st_uid = caller->uid,
        .st_gid = caller->gid,
    };
    clock_gettime(CLOCK_REALTIME, &file->st_mtim);
    file->st_atim = file->st_ctim = file->st_mtim;
}

int virtual_lookup(fuse_req_t request, struct node *parent, const char *name, struct fuse_entry_param *entry)
{
    enum virtual_kind kind = parent->virtual == VIRTUAL_AXIS ? file_named(name)->kind : VIRTUAL_AXIS;
    int error = parent->virtual == VIRTUAL_LOCKS
                    ? lock_file_find(request, parent, name, &kind, &entry->entry_timeout)
                    : 0;
    if (error)
        return error;
    g_autofree char *path = node_path(parent, name, NULL);
    describe(request, kind, path, &entry->attr);
    names_share();
    entry->ino = node_id(node_learn(parent, -1, name, &entry->attr, kind));
    names_release();
    return 0;
}

int virtual_stat(fuse_req_t request, const struct node *node, struct stat *file)
{
    g_autofree char *path = node_path(node, NULL, NULL);
    describe(request, node->virtual, path, file);
    return 0;
}

/* NULL for the listing of locks. */
static char *read_text(fuse_req_t request, const struct node *node)
{
    g_autofree char *path = node_path(node, NULL, NULL);
    const struct virtual_file *file = file_named(path_name(path));
    if (!file->read)
        return NULL;
    struct caller caller;
    caller_identify(thread_of(request), &caller);
    return file->read(&caller);
}

int virtual_open(fuse_req_t request, const struct node *node, struct virtual_content *content)
{
    if (node->virtual == VIRTUAL_CONTROL) {
        content->control = control_new();
        content->ref = handover_ref(content->control);
        return 0;
    }
    g_autofree char *text = node->virtual == VIRTUAL_LOCK ? NULL : read_text(request, node);
    int error = node->virtual == VIRTUAL_LOCK ? lock_file_read(node, &text) : 0;
    if (text)
        handover_append(&content->ref, text, strlen(text) + 1);
    if (!error)
        content->text = text ? text_file_new(text) : text_file_of_locks(false);
    return error;
}

void virtual_load(struct virtual_content *content)
{
    void *part = handover_claim(content->ref);
    if (content->control)
        content->control = control_load(part);
    else if (content->text)
        content->text = part ? text_file_new(handover_bytes_at(content->ref)->at) : text_file_of_locks(true);
}

void virtual_read(fuse_req_t request, const struct virtual_content *content, size_t size, off_t offset)
{
    if (content->control)
        control_read(request, content->control, size, offset);
    else
        text_file_read(request, content->text, size, offset);
}

void virtual_close(struct virtual_content *content)
{
    if (content->text) {
        text_file_free(content->text);
        handover_replace(&content->ref, NULL);
    }
    if (content->control)
        control_free(content->control);
}
