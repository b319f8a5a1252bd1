/* What the view says, and notes. */
#include "fs/gate/section.h"
#include "fs/git/repository.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

enum { MOST_TOLD = 10000 };

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards `told` */
static GHashTable *told;

int refuse_for(struct refusal *refusal, const struct caller *caller, const char *path, const char *other,
               const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *why = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    struct event event = {.event = "refused", .agent = caller->agent.name, .path = path, .holder = other};
    struct section section = SECTION;
    if (rank_is_held(RANK_SECTION))
        lockdb_log(guard.db, &event);
    else
        while (section_next(&section))
            lockdb_log(guard.db, &event);
    refuse_because(refusal, -EBUSY, path, why);
    refusal_undoes(refusal, caller, path);
    return -EBUSY;
}

/* Until a stopped operation is over, it is no use waiting for another's commit. */
static bool resumes(const struct caller *caller)
{
    g_autoptr(GitProcess) command = caller->command.pid ? process_find(&caller->command) : NULL;
    return command && (command->command.traits & RESUMES);
}

static char *way_past(const char *path, const char *holder)
{
    g_autofree char *quoted = quoted_path(path);
    return g_strdup_printf(
        "ask %s to put off any change to it until this is over, and to run: axisfs discard %s; "
        "axisfs unlock %s",
        holder, quoted, quoted);
}

char *advise(const struct caller *caller, const struct refusal *refusal)
{
    if (refusal->error != -EBUSY || is_git_path(refusal->path) || is_repository(refusal->path))
        return NULL;
    if (resumes(caller)) {
        g_autofree char *way =
            refusal->lock ? way_past(refusal_subject(refusal), refusal->lock->holder) : NULL;
        return way ? g_strconcat("commits wait for this command, so if that lock stays, ", way, NULL) : NULL;
    }
    g_autoptr(GitProcess) process = same(caller->subcommand, "rebase") ? process_find(&caller->life) : NULL;
    return process && !(process->command.traits & QUITS)
               ? g_strdup("a rebase rewrites the files of every commit that it replays. A merge may do: git "
                          "pull --no-rebase")
               : NULL;
}

int refuse_hidden(struct refusal *refusal, const struct caller *caller, const struct hidden_file *file)
{
    g_autofree char *quoted = quoted_path(file->path);
    if (file->behind)
        return refuse_for(refusal, caller, file->path, file->owner,
                          "%s is behind the commit that %s has brought in, so this would revert that. First "
                          "run: git submodule update %s",
                          file->path, file->owner, quoted);
    if (file->commit && file->live)
        return refuse_for(
            refusal, caller, file->path, file->owner,
            "%s has a commit checked out that is work of %s, so your git may not move or record "
            "it. Leave it out, or try again once %s has committed the submodule itself",
            file->path, file->owner, file->owner);
    if (!file->live && S_ISDIR(file->file.st_mode))
        return refuse_for(
            refusal, caller, file->path, file->owner,
            "%s is a repository of %s, who has ended, so your git may not change or commit it. Leave it "
            "out, or ask the user to add it",
            file->path, file->owner);
    if (file->passed && resumes(caller))
        return refuse_for(
            refusal, caller, file->path, file->owner,
            "%s is uncommitted work of %s, and this rebase cannot go on without changing it. Run "
            "git rebase --abort, and try again once %s has committed it",
            file->path, file->owner, file->owner);
    g_autofree char *way = file->live && resumes(caller) ? way_past(file->path, file->owner) : NULL;
    if (way)
        return refuse_for(
            refusal, caller, file->path, file->owner,
            "%s is uncommitted work of %s, whose commit waits for this command. To get past it, %s",
            file->path, file->owner, way);
    if (file->live)
        return refuse_for(
            refusal, caller, file->path, file->owner,
            "%s is uncommitted work of %s, so your git may not change or commit it. Leave that file out, "
            "or try again once %s has committed it",
            file->path, file->owner, file->owner);
    return refuse_for(
        refusal, caller, file->path, file->owner,
        "%s is uncommitted work of %s, who has ended, so your git may not change or commit it. To take "
        "it over, run: axisfs lock %s",
        file->path, file->owner, quoted);
}

void tell_once(const struct caller *caller, const char *subject, const char *format, ...)
{
    g_autofree char *key = g_strdup_printf("%" G_GINT64_FORMAT " %s", caller->agent.id, subject);
    {
        HOLD(&mutex);
        told = told ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        if (g_hash_table_contains(told, key))
            return;
    }
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sentence = g_strdup_vprintf(format, arguments), *line = refusal_line(sentence);
    va_end(arguments);
    if (!tell(caller->thread, line, guard.tree->root))
        return;
    HOLD(&mutex);
    if (g_hash_table_size(told) >= MOST_TOLD)
        g_hash_table_remove_all(told);
    g_hash_table_add(told, g_steal_pointer(&key));
}

GHashTable *made_by_all(enum made kind)
{
    if (rank_is_held(RANK_SECTION))
        return lockdb_made(guard.db, kind);
    GHashTable *made = g_hash_table_new(g_str_hash, g_str_equal);
    struct section section = SECTION;
    while (section_next(&section)) {
        g_hash_table_unref(made);
        made = lockdb_made(guard.db, kind);
    }
    return made;
}

static gboolean is_among(void *id G_GNUC_UNUSED, void *maker, void *agents)
{
    return g_hash_table_contains(agents, maker);
}

bool made_by_any(enum made kind, GHashTable *agents)
{
    g_autoptr(GHashTable) made = g_hash_table_size(agents) ? made_by_all(kind) : NULL;
    return made && g_hash_table_find(made, is_among, agents);
}

void made_by(const struct caller *caller, enum made kind, const char *id)
{
    struct section section = SECTION;
    while (section_next(&section))
        lockdb_made_add(guard.db, kind, id, caller->family.name);
}
