/* Changing several files, all or none: each is written beside its place, all are locked, and then all are
 * renamed. If a rename fails, those before it are taken back. */
#include "fs/cli/work/checkout.h"
#include "fs/cli/work/placing.h"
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
    struct placing placing;
};

#define FOR_EACH_PUT(put, putting)                                                                           \
    for (struct put *put = (struct put *)(putting)->puts->data;                                              \
         (put) < (struct put *)(putting)->puts->data + (putting)->puts->len; (put)++)

static void put_clear(void *put)
{
    g_free(((struct put *)put)->path);
    g_free(((struct put *)put)->staged);
}

static char *place_of(const struct putting *putting, const char *path)
{
    return placing_place(&putting->placing, path);
}

static mode_t type_at(const struct putting *putting, const char *path)
{
    return placing_type(&putting->placing, path);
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
    return !clears || placing_remove(&putting->placing, directory) == 0;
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
        if (!room)
            return false;
        put->staged = staged_in(room);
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
    if (!put->staged)
        return is_there(putting, put->path) ? placing_remove(&putting->placing, put->path) : 0;
    if (type_at(putting, put->path) == S_IFDIR)
        is_emptied(putting, put->path, true);
    int error = placing_rename(&putting->placing, put->staged, put->path);
    put->written &= error != 0;
    return error;
}

/* Returns the one at which it stopped, or NULL. */
static const struct put *apply_all(const struct putting *putting, int *error)
{
    /* Removals first, to make room. */
    for (int removes = 1; removes >= 0; removes--)
        FOR_EACH_PUT (put, putting)
            if ((put->staged == NULL) == removes && (*error = apply(putting, put)))
                return put;
    return NULL;
}

static void conclude(const struct putting *putting)
{
    for (int removes = 1; removes >= 0; removes--)
        FOR_EACH_PUT (put, putting) {
            if ((put->staged == NULL) != removes)
                continue;
            g_autofree char *escaped = text_escape(put->path);
            printf("%s %s\n", removes ? "removed" : "put back", escaped);
            if (removes)
                remove_empty_parents(putting, put->path);
        }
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

static void roll_back(const struct putting *putting, const struct put *failed, int error)
{
    const char *verb = failed->staged ? "put back" : "remove";
    g_autoptr(GPtrArray) left = placing_roll_back(&putting->placing);
    if (!left->len) {
        say("nothing was changed: cannot %s %s: %s", verb, failed->path, g_strerror(-error));
        return;
    }
    say("stopped half way: cannot %s %s: %s", verb, failed->path, g_strerror(-error));
    for (unsigned i = 0; i < left->len; i++) {
        const struct former *former = left->pdata[i];
        say("%s stays changed: %s", former->path, g_strerror(-former->error));
    }
    say_how_to_undo(&putting->checkout->link);
}

static int put_prepared(struct putting *putting, json_t *rows)
{
    struct checkout *checkout = putting->checkout;
    int status = checkout_ask(checkout, json_pack("{ss sb}", "do", "check", "record", true), rows);
    status = status
                 ?: stage(putting) ? checkout_ask(checkout, json_pack("{ss}", "do", "claim"), rows)
                                   : STATUS_ERROR;
    int error = 0;
    const struct put *failed = status == STATUS_DONE ? apply_all(putting, &error) : NULL;
    /* Before a roll-back, which may need their room. */
    FOR_EACH_PUT (put, putting) {
        g_autofree char *place = put->written ? place_of(putting, put->staged) : NULL;
        if (place)
            unlink(place);
    }
    if (failed) {
        roll_back(putting, failed, error);
    } else if (status == STATUS_DONE) {
        conclude(putting);
        say_how_to_undo(&checkout->link);
    }
    return failed ? STATUS_ERROR : status;
}

int put_files(struct checkout *checkout, json_t *rows)
{
    g_autoptr(GArray) puts = g_array_new(false, false, sizeof(struct put));
    g_autoptr(GHashTable) removed = g_hash_table_new(g_str_hash, g_str_equal);
    g_array_set_clear_func(puts, put_clear);
    g_autoptr(GArray) formers = g_array_new(false, false, sizeof(struct former));
    g_array_set_clear_func(formers, former_clear);
    struct putting putting = {checkout, puts, removed, {&checkout->link, formers}};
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
