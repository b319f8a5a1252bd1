/* Changing several files, all or none: each is written beside its place, all are locked, and then all are
 * renamed. */
#include "fs/cli/work/checkout.h"
#include "fs/gate/keep/keep.h"
#include "fs/util/path.h"

#include <signal.h>
#include <stdio.h>

struct put {
    const json_t *row;
    char *path;
    char *staged; /* NULL for a removal */
    bool written;
};

struct putting {
    struct checkout *checkout;
    GArray *puts;
    GHashTable *removed; /* paths */
};

#define FOR_EACH_PUT(put, putting)                                                                           \
    for (struct put *put = (struct put *)(putting)->puts->data;                                              \
         (put) < (struct put *)(putting)->puts->data + (putting)->puts->len; (put)++)

static void put_clear(void *put)
{
    g_free(((struct put *)put)->path);
    g_free(((struct put *)put)->staged);
}

/* Where a path of the mounted part of the tree is. */
static char *place_of(const struct putting *putting, const char *path)
{
    const struct link *link = &putting->checkout->link;
    return path_join(link->point, path_within(path, link->prefix));
}

/* 0 if nothing is there. */
static mode_t type_at(const struct putting *putting, const char *path)
{
    g_autofree char *place = place_of(putting, path);
    struct stat file;
    return lstat(place, &file) == 0 ? file.st_mode & S_IFMT : 0;
}

/* Whether a directory has nothing in it but what is to be removed. With `clears`, removes its directories. */
static bool is_emptied(const struct putting *putting, const char *directory, bool clears)
{
    g_autofree char *place = place_of(putting, directory);
    g_auto(GStrv) names = list_directory(AT_FDCWD, place);
    for (char **name = names; *name; name++) {
        g_autofree char *path = path_join(directory, *name);
        if (type_at(putting, path) == S_IFDIR ? !is_emptied(putting, path, clears)
                                              : !g_hash_table_contains(putting->removed, path))
            return false;
    }
    return !clears || rmdir(place) == 0;
}

/* The deepest directory above the path that is there now, or NULL if something is in the way. */
static char *find_room(const struct putting *putting, const char *path)
{
    const char *prefix = putting->checkout->link.prefix;
    g_autofree char *room = g_strdup(prefix);
    for (const char *slash = path + strlen(prefix); (slash = strchr(slash + 1, '/'));) {
        g_autofree char *above = g_strndup(path, (size_t)(slash - path));
        mode_t type = type_at(putting, above);
        if (type && type != S_IFDIR && !g_hash_table_contains(putting->removed, above)) {
            say("nothing was changed: %s is no longer a directory, so %s cannot be put back. Move it aside",
                above, path);
            return NULL;
        }
        if (type != S_IFDIR)
            return g_steal_pointer(&room);
        g_free(room);
        room = g_steal_pointer(&above);
    }
    if (type_at(putting, path) == S_IFDIR && !is_emptied(putting, path, false)) {
        say("nothing was changed: %s is a directory now. Move it aside", path);
        return NULL;
    }
    return g_steal_pointer(&room);
}

static bool prepare(struct putting *putting, const json_t *rows)
{
    const struct link *link = &putting->checkout->link;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        struct put put = {json_array_get(rows, i), json_get_path(json_array_get(rows, i)), NULL, false};
        g_array_append_val(putting->puts, put);
        if (!path_within(put.path, link->prefix)) {
            say("nothing was changed: %s is outside the mount at %s. Name the paths inside it", put.path,
                link->point);
            return false;
        }
        if (json_object_get(put.row, "remove"))
            g_hash_table_add(putting->removed, put.path);
    }
    FOR_EACH_PUT (put, putting) {
        if (json_object_get(put->row, "remove"))
            continue;
        g_autofree char *room = find_room(putting, put->path);
        g_autofree char *name = g_strdup_printf(".axis-%08x%08x", g_random_int(), g_random_int());
        if (!room)
            return false;
        put->staged = path_join(room, name);
    }
    return true;
}

static bool stage(struct putting *putting)
{
    FOR_EACH_PUT (put, putting) {
        g_autofree char *place = put->staged ? place_of(putting, put->staged) : NULL;
        put->written = place != NULL;
        if (place && !copy_out(putting->checkout, put->row, place))
            return false;
    }
    return true;
}

/* Where no mount does it, the change passes the gate here. */
static int pass_gate(const struct put *put)
{
    struct caller caller;
    struct stat staged;
    caller_identify(getpid(), &caller);
    if (put->staged && tree_stat(guard.tree, put->staged, &staged) == 0)
        keep_note_write(&caller, &staged);
    struct change change = {.operation = put->staged ? OP_RENAME : OP_UNLINK, .caller = &caller};
    const struct end *ends = change.ends;
    int error;
    do {
        error = gate_enter(&change) ?: gate_resolve(&change.ends[0], put->staged ?: put->path);
        if (!error && put->staged)
            error = gate_resolve(&change.ends[1], put->path);
        if (!error)
            error = gate_finish(&change, gate_admit(&change)
                                             ?: checked(put->staged ? renameat(ends[0].parent, ends[0].name,
                                                                               ends[1].parent, ends[1].name)
                                                                    : unlinkat(ends->parent, ends->name, 0)));
    } while (gate_leave(&change));
    return error;
}

/* A file that has changed places with a directory, or lies behind a symlink, is not there to be removed. */
static bool is_there(const struct putting *putting, const char *path)
{
    g_autofree char *above = g_strdup(path);
    for (char *slash;
         (slash = strrchr(above, '/')) && slash > above + strlen(putting->checkout->link.prefix);) {
        *slash = '\0';
        if (type_at(putting, above) != S_IFDIR)
            return false;
    }
    return type_at(putting, path) && type_at(putting, path) != S_IFDIR;
}

/* As git does, but never the directory that the user is in. */
static void remove_empty_parents(const struct putting *putting, const char *path)
{
    g_autofree char *above = g_strdup(path), *here = NULL;
    path_resolve(".", &here);
    for (char *slash;
         (slash = strrchr(above, '/')) && slash > above + strlen(putting->checkout->link.prefix);) {
        *slash = '\0';
        g_autofree char *place = place_of(putting, above);
        g_auto(GStrv) names = list_directory(AT_FDCWD, place);
        if (*names || same(place, here) || rmdir(place) < 0)
            return;
    }
}

static int apply(const struct putting *putting, struct put *put)
{
    g_autofree char *place = place_of(putting, put->path), *above = path_parent(place);
    g_autofree char *staged = put->staged ? place_of(putting, put->staged) : NULL;
    if (!staged && !is_there(putting, put->path))
        return 0;
    if (staged && g_mkdir_with_parents(above, 0777) < 0)
        return -errno;
    if (staged && type_at(putting, put->path) == S_IFDIR)
        is_emptied(putting, put->path, true);
    int error = putting->checkout->link.tree ? pass_gate(put)
                                             : checked(staged ? rename(staged, place) : unlink(place));
    put->written &= error != 0;
    return error;
}

static bool apply_all(const struct putting *putting)
{
    unsigned done = 0;
    /* Removals first, to make room. */
    for (int removes = 1; removes >= 0; removes--)
        FOR_EACH_PUT (put, putting) {
            if ((put->staged == NULL) != removes)
                continue;
            int error = apply(putting, put);
            if (error) {
                say("stopped at %s, with %u of %u files done: %s", put->path, done, putting->puts->len,
                    g_strerror(-error));
                return false;
            }
            done++;
            g_autofree char *escaped = text_escape(put->path);
            printf("%s %s\n", removes ? "removed" : "put back", escaped);
        }
    FOR_EACH_PUT (put, putting)
        if (!put->staged)
            remove_empty_parents(putting, put->path);
    return true;
}

static void say_how_to_undo(struct link *link)
{
    g_autoptr(json_t) reply = link_ask(link, json_pack("{ss}", "do", "versions"));
    const json_t *versions = json_object_get(reply, "result");
    const char *id = NULL;
    for (size_t i = 0; i < json_array_size(versions); i++) {
        const json_t *version = json_array_get(versions, i);
        g_autofree char *path = json_get_path(version);
        if (json_is_true(json_object_get(version, "kept")))
            id = json_text(version, "id");
        else
            say("what was in %s is gone for good, being over axisfs.historyFileSize or unreadable", path);
    }
    if (id)
        printf("To bring back what this replaced, run: axisfs restore %s\n", id);
}

static int put_prepared(struct putting *putting, json_t *rows)
{
    struct checkout *checkout = putting->checkout;
    int status = checkout_ask(checkout, json_pack("{ss sb}", "do", "check", "record", true), rows);
    status = status
                 ?: stage(putting) ? checkout_ask(checkout, json_pack("{ss}", "do", "claim"), rows)
                                   : STATUS_ERROR;
    if (status == STATUS_DONE) {
        status = apply_all(putting) ? STATUS_DONE : STATUS_ERROR;
        say_how_to_undo(&checkout->link);
    }
    FOR_EACH_PUT (put, putting) {
        g_autofree char *place = put->written ? place_of(putting, put->staged) : NULL;
        if (place)
            unlink(place);
    }
    return status;
}

int put_files(struct checkout *checkout, json_t *rows)
{
    g_autoptr(GArray) puts = g_array_new(false, false, sizeof(struct put));
    g_autoptr(GHashTable) removed = g_hash_table_new(g_str_hash, g_str_equal);
    g_array_set_clear_func(puts, put_clear);
    struct putting putting = {checkout, puts, removed};
    if (!prepare(&putting, rows))
        return STATUS_ERROR;
    /* Neither Ctrl-C nor a reader that has gone may stop it half way. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    int status = put_prepared(&putting, rows);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}
