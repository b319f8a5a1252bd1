/* A command speaks to its mount through the control file. Without a mount, it opens the state itself. */
#include "fs/cli/link.h"

#include "fs/cli/paths.h"
#include "fs/gate/guard.h"
#include "fs/git/exempt.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/history/history.h"
#include "fs/share/sharing.h"
#include "fs/tree/mounts.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>

void link_close(struct link *link)
{
    close_fd(&link->control);
    if (link->tree) {
        g_clear_pointer(&guard.db, lockdb_close);
        tree_clear(link->tree);
    }
    g_free(link->tree);
    g_free(link->point);
    g_free(link->root);
    g_free(link->prefix);
    json_decref(link->about);
    *link = (struct link)NO_LINK;
}

static json_t *exchange(int control, const json_t *request)
{
    g_autofree char *text = json_dumps(request, JSON_COMPACT);
    size_t size = strlen(text);
    for (size_t sent = 0; sent < size;) {
        struct control_chunk chunk = {.size = (uint32_t)MIN(size - sent, sizeof chunk.bytes)};
        memcpy(chunk.bytes, text + sent, chunk.size);
        sent += chunk.size;
        chunk.last = sent == size;
        if (ioctl(control, CONTROL_SEND, &chunk) < 0)
            return NULL;
    }
    g_autoptr(GString) reply = lseek(control, 0, SEEK_SET) == 0 ? read_all(control, SIZE_MAX) : NULL;
    return reply ? json_loadb(reply->str, reply->len, 0, NULL) : NULL;
}

static char *failure(const char *point, int error)
{
    g_autofree char *quoted = text_quote(point);
    if (error == -ENOTCONN || error == -ECONNABORTED)
        return g_strdup_printf(
            "the mount at %s has lost its daemon. Repair it with axisfs mount, or run: axisfs unmount %s",
            point, quoted);
    if (error == -E2BIG)
        return g_strdup_printf("the request is larger than the limit of %d MiB. Give fewer paths at a time",
                               SERVICE_REQUEST_MAX >> 20);
    return g_strdup_printf("cannot reach the mount at %s: %s", point, g_strerror(-error));
}

json_t *link_ask(struct link *link, json_t *given)
{
    g_autoptr(json_t) request = given;
    if (link->tree && !guard.db)
        return json_pack("{si s[]}", "status", STATUS_DONE, "result");
    if (link->tree) {
        struct caller caller;
        caller_identify(getpid(), &caller);
        static struct client client;
        client.user = geteuid();
        if (sharing_is_on())
            link_prepare_work(link);
        return service_answer(request, &caller, &client);
    }
    json_t *reply = exchange(link->control, request);
    g_autofree char *why = reply ? NULL : failure(link->point, -errno);
    g_autofree char *escaped = why ? text_escape(why) : NULL;
    return reply ?: json_pack("{si s[s]}", "status", STATUS_ERROR, "messages", escaped);
}

int link_connect(struct link *link, const char *point)
{
    g_autofree char *file = path_join(point, CONTROL_FILE);
    g_autoptr(json_t) request = json_pack("{ss}", "do", "about");
    link_close(link);
    link->point = g_strdup(point);
    link->control = open(file, O_RDONLY | O_CLOEXEC);
    g_autoptr(json_t) reply = link->control < 0 ? NULL : exchange(link->control, request);
    if (!reply)
        return -errno;
    link->about = json_incref(json_object_get(reply, "result"));
    link->root = json_get_path(json_object_get(link->about, "root"));
    link->prefix = json_get_path(json_object_get(link->about, "prefix"));
    return link->root && link->prefix ? 0 : -EPROTO;
}

int link_watch_daemon(const struct link *link, pid_t *pid)
{
    const json_t *daemon = json_object_get(link->about, "supervisor") ?: link->about;
    struct process process;
    *pid = (pid_t)json_integer_value(json_object_get(daemon, "pid"));
    bool visible =
        process_read(*pid, &process) && process.start == json_integer_value(json_object_get(daemon, "start"));
    return visible ? process_watch(*pid) : -1;
}

char *uncover(const char *path)
{
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    const struct mounted *mount = mounts_find_axisfs(mounts, path);
    AUTO_LINK link = NO_LINK;
    if (!mount)
        return g_strdup(path);
    if (link_connect(&link, mount->point) < 0)
        return NULL;
    g_autofree char *beneath = path_join(json_text(link.about, "beneath"), path_within(path, mount->point));
    return access(beneath, F_OK) == 0 ? g_steal_pointer(&beneath) : NULL;
}

static int open_state(struct tree *tree, char **why)
{
    struct lockdb_options store = {
        .boot = boot_id(), .alive = life_goes_on, .inode_at = guard_inode_at, .flock_holder = flock_holder};
    return tree_open_state(tree, store, &guard.db, why);
}

bool link_make_state(struct link *link)
{
    g_autofree char *why = NULL;
    if (link->tree && !guard.db && link->tree->git_dir && open_state(link->tree, &why) == 0)
        naming_start(guard.db, NULL);
    if (link->tree && !guard.db)
        say("%s", why ?: "sharing needs git, and this is no git repository");
    return !link->tree || guard.db;
}

bool link_open_state(struct link *link, const char *path, char **why)
{
    g_autofree char *directory = g_strdup(path);
    while (!g_file_test(directory, G_FILE_TEST_IS_DIR)) {
        g_autofree char *child = directory;
        directory = path_parent(child);
    }
    struct tree *tree = link->tree = guard.tree = g_new(struct tree, 1);
    int error = tree_find(tree, directory, uncover, why);
    /* Asking must not create a state. */
    if (!error && tree_has_state(tree))
        error = open_state(tree, why);
    if (error)
        return false;
    link->point = tree_root_of(directory);
    link->root = g_strdup(tree->root);
    link->prefix = g_strdup("");
    guard.mountpoint = tree->root;
    guard.fold = tree->disk_folds;
    naming_start(guard.db, NULL);
    repositories_start(tree);
    history_start(tree);
    sharing_load(0);
    return true;
}

static bool connect_or_explain(struct link *link, const char *point)
{
    int error = link_connect(link, point);
    g_autofree char *why = error ? failure(point, error) : NULL;
    if (why)
        say("%s", why);
    return !error;
}

bool link_open(struct link *link, const char *path, enum link_need need)
{
    g_autofree char *here = NULL, *entry = NULL, *target = NULL;
    path_resolve(".", &here);
    int error = resolve_entry(path ?: ".", &entry);
    if (error) {
        say("cannot resolve %s: %s", path ?: "the current directory", g_strerror(-error));
        return false;
    }
    path_resolve(entry, &target);
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    const struct mounted *mount =
        mounts_find_axisfs(mounts, entry) ?: mounts_find_axisfs(mounts, target ?: entry);
    if (mount)
        return connect_or_explain(link, mount->point);

    /* The path may name the backing directory of the mount that we are in. */
    const struct mounted *around = here ? mounts_find_axisfs(mounts, here) : NULL;
    if (around && (!connect_or_explain(link, around->point) || need == NEED_MOUNT ||
                   path_within(target ?: entry, link->root)))
        return link->root != NULL;
    link_close(link);
    g_autofree char *why = NULL;
    if (need == NEED_STATE && !link_open_state(link, target ?: entry, &why)) {
        say("%s", why);
        return false;
    }
    if (need == NEED_STATE && (!around || guard.db))
        return true;
    if (around)
        say("%s is outside the tree mounted at %s", path, around->point);
    else
        say("%s is outside every axisfs mount. Start with axisfs run, or axisfs mount", entry);
    return false;
}

bool link_keep_open(struct link *link)
{
    if (link->control >= 0 || guard.db)
        return true;
    link_close(link);
    return link_open(link, NULL, NEED_STATE);
}

void link_prepare_work(const struct link *link)
{
    static bool prepared;
    if (!link->tree || !guard.db || prepared)
        return;
    prepared = true;
    git_start(link->tree, true);
    exempt_start(link->tree);
}

void link_await(const struct link *link, int64_t milliseconds)
{
    poll(&(struct pollfd){.fd = link->control, .events = POLLIN}, 1, (int)MAX(milliseconds, 0));
}

int reply_status_of(const json_t *reply)
{
    return (int)json_integer_value(json_object_get(reply, "status"));
}

int reply_report(const json_t *reply)
{
    const json_t *messages = json_object_get(reply, "messages");
    for (size_t i = 0; i < json_array_size(messages); i++)
        say("%s", json_string_value(json_array_get(messages, i)));
    return reply_status_of(reply);
}
