/* What can be wrong with a tree and its mounts. */
#include "fs/cli/bounded.h"
#include "fs/cli/doctor/doctor.h"
#include "fs/cli/link.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

#include <fts.h>

enum { MOST_NAMED = 10 };

struct survey {
    unsigned directories;
    GPtrArray *symlinks;
};

static void survey_clear(struct survey *survey)
{
    g_ptr_array_unref(survey->symlinks);
}

#define AUTO_SURVEY __attribute__((cleanup(survey_clear))) struct survey

static struct survey survey_of(const char *root)
{
    struct survey survey = {.symlinks = g_ptr_array_new_with_free_func(g_free)};
    FTS *walk = fts_open((char *[]){(char *)root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        survey.directories += entry->fts_info == FTS_D;
        if (entry->fts_info == FTS_SL)
            g_ptr_array_add(survey.symlinks, g_strdup(entry->fts_path));
    }
    if (walk)
        fts_close(walk);
    return survey;
}

static void check_symlinks(const struct link *link, const GPtrArray *symlinks)
{
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    unsigned found = 0;
    for (unsigned i = 0; i < symlinks->len; i++) {
        g_autofree char *target = NULL;
        if (path_resolve(symlinks->pdata[i], &target) || mounts_find_axisfs(mounts, target))
            continue;
        /* A bind mount gives the backing directory another name. */
        g_autofree char *widest = mounts_widest_path(mounts, target);
        if ((path_within(target, link->root) || path_within(widest, link->root)) && found++ < MOST_NAMED)
            doctor_problem("the symlink %s leads round the mount to %s, where changes take no lock. Make it "
                           "relative, or mount in place",
                           (const char *)symlinks->pdata[i], target);
    }
    if (found > MOST_NAMED)
        doctor_problem("%u more symlinks lead round %s. Mend them alike", found - MOST_NAMED, link->point);
    if (!found)
        doctor_well("no symlink in %s leads round the mount", link->point);
}

static void check_saved(const char *git_dir)
{
    g_autofree char *saved = git_dir ? path_join(git_dir, "axis-saved") : NULL;
    g_auto(GStrv) names = saved ? list_directory(AT_FDCWD, saved) : NULL;
    if (names && *names)
        doctor_problem("%s has files from git commands that an earlier release could not undo. Copy back "
                       "what you miss, then "
                       "remove that directory. A mount copies them into axisfs history",
                       saved);
}

static void check_guards(const struct link *link, const char *git_dir)
{
    const json_t *notes = json_object_get(link->about, "notes");
    /* No way of mounting a linked worktree takes in its git directory, so there is nothing to mend. */
    bool is_linked = git_dir && !path_within(git_dir, link->root);
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const char *note = json_string_value(json_array_get(notes, i)) ?: "";
        if (is_linked && strstr(note, "lies outside the mount"))
            doctor_note("in %s, %s", link->point, note);
        else
            doctor_problem(
                "in %s, %s. For every guard, mount the root of a main checkout in which git status works",
                link->point, note);
    }
    if (!git_dir)
        doctor_well("%s is no git repository, so it has no git guards, and no commit ends a lock",
                    link->root);
    else if (!json_array_size(notes))
        doctor_well("the git guards of %s are on: undo of refused commands, commit guard, release on commit",
                    link->point);
}

static void check_database(struct link *link, const char *state)
{
    g_autoptr(json_t) reply = link_ask(link, json_pack("{ss}", "do", "verify"));
    if (reply_status_of(reply) == STATUS_DONE)
        doctor_well("the database %s/" LOCKDB_FILE " is sound", state);
    else
        doctor_problem("%s", json_string_value(json_array_get(json_object_get(reply, "messages"), 0)));
}

static void check_crashes(struct link *link)
{
    g_autoptr(json_t) reply = link_ask(link, json_pack("{ss}", "do", "log"));
    const json_t *last = NULL, *event;
    unsigned count = 0;
    size_t i;
    json_array_foreach (json_object_get(reply, "result"), i, event)
        if (same(json_text(event, "event"), "crashed")) {
            last = event;
            count++;
        }
    if (last)
        doctor_note(
            "the log has %u crash%s, the last at %s: %s. Unless it was killed on purpose, please report that",
            count, count == 1 ? "" : "es", json_text(last, "time"), json_text(last, "reason"));
}

static void check_history(struct link *link)
{
    link_prepare_work(link);
    for (json_int_t next = 0;;) {
        g_autoptr(json_t) reply = link_ask(link, json_pack("{ss sI}", "do", "health", "next", next));
        const json_t *health = json_object_get(reply, "result");
        g_autofree char *size = g_format_size_full(
            (guint64)json_integer_value(json_object_get(health, "bytes")), G_FORMAT_SIZE_IEC_UNITS);
        json_int_t count = json_integer_value(json_object_get(health, "versions"));
        next = json_integer_value(json_object_get(health, "next"));
        if (reply_status_of(reply) != STATUS_DONE)
            doctor_problem("%s", json_string_value(json_array_get(json_object_get(reply, "messages"), 0)));
        else if (next)
            continue;
        else
            doctor_well("the history is sound, and has %" JSON_INTEGER_FORMAT " version%s in %s", count,
                        count == 1 ? "" : "s", size);
        return;
    }
}

static void check_live_mount(const struct mounted *mount, struct link *link)
{
    g_autofree char *state = json_get_path(json_object_get(link->about, "state"));
    g_autofree char *git_dir = json_get_path(json_object_get(link->about, "git"));
    g_autofree char *beneath = processes_beneath(mount->point, mount->device);
    g_autofree char *quoted = text_quote(mount->point);
    if (same(json_text(link->about, "version"), AXISFS_VERSION))
        doctor_well("the mount at %s answers", mount->point);
    else
        doctor_problem("the mount at %s runs axisfs %s, and this is " AXISFS_VERSION
                       ". To hand it over, run: axisfs restart %s",
                       mount->point, json_text(link->about, "version"), quoted);
    if (beneath)
        doctor_problem("these are beneath the mount at %s, so take no locks: %s. In each, run: cd \"$PWD\"",
                       mount->point, beneath);
    else
        doctor_well("no process is beneath the mount at %s", mount->point);
    check_database(link, state);
    check_crashes(link);
    check_history(link);
    check_guards(link, git_dir);
    check_saved(git_dir);
    check_rules(link->root, git_dir);
    AUTO_SURVEY survey = survey_of(mount->point);
    check_symlinks(link, survey.symlinks);
    check_inotify(mount->source, survey.directories);
}

static char *probe(const void *point)
{
    return mount_is_dead(point) ? "dead" : "live";
}

static void report_dead(const struct mounted *mount)
{
    g_autofree char *point = text_quote(mount->point), *source = text_quote(mount->source);
    if (same(point, source))
        doctor_problem("the mount at %s is dead: its daemon has gone. Run: axisfs mount %s && cd \"$PWD\"",
                       mount->point, point);
    else
        doctor_problem(
            "the mount at %s is dead: its daemon has gone. Run, with the options that it had: axisfs "
            "mount %s %s",
            mount->point, source, point);
}

bool check_mount(const struct mounted *mount)
{
    g_autofree char *condition = run_bounded(probe, mount->point);
    AUTO_LINK link = NO_LINK;
    int error = same(condition, "live") ? link_connect(&link, mount->point) : 0;
    if (!condition)
        doctor_problem(
            "the mount at %s does not answer. If its daemon is stopped (state T in: ps -C axisfs -o "
            "pid,state,args), resume it with kill -CONT; else kill the child of its two processes, and "
            "another takes over",
            mount->point);
    else if (same(condition, "dead") || error == -ENOTCONN || error == -ECONNABORTED)
        report_dead(mount);
    else if (error)
        doctor_problem("cannot reach the mount at %s: %s. Another user's mount needs -o allow_other",
                       mount->point, g_strerror(-error));
    else
        check_live_mount(mount, &link);
    return same(condition, "live") && !error;
}

void check_unmounted(const char *root)
{
    AUTO_LINK link = NO_LINK;
    g_autofree char *why = NULL;
    if (!link_open_state(&link, root, &why))
        doctor_problem("%s", why);
    else if (guard.db)
        check_database(&link, link.tree->state);
    else
        doctor_well("%s has never been mounted, so has no database yet", root);
    if (guard.db) {
        check_crashes(&link);
        check_history(&link);
    }
    /* Any other directory, such as the home, could take minutes to walk. */
    bool is_tree = link.tree->git_dir || guard.db;
    if (is_tree) {
        AUTO_SURVEY survey = survey_of(root);
        check_saved(link.tree->git_dir);
        check_rules(root, link.tree->git_dir);
        check_inotify(root, survey.directories);
    }
    doctor_well(
        "this directory is outside every mount, so changes made here take no locks. Start agents with: "
        "axisfs run -- COMMAND");
}
