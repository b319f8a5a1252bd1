/* A refusal in words. */
#include "fs/gate/refusal.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

/* Where a path of the tree is in this mount, or NULL. */
static char *absolute(const char *path)
{
    const char *mounted = path_within(path, guard.tree->prefix);
    return mounted ? path_join(guard.mountpoint, mounted) : NULL;
}

char *quoted_path(const char *path)
{
    g_autofree char *target = absolute(path) ?: path_join(guard.tree->root, path);
    return text_quote(target);
}

static bool is_reserved(const struct refusal *refusal)
{
    return (refusal->lock->flags & LOCK_DIRECTORY) && !path_within(refusal->lock->path, refusal->path);
}

const char *refusal_subject(const struct refusal *refusal)
{
    return !refusal->lock || is_reserved(refusal) ? refusal->path : refusal->lock->path;
}

static char *held_sentence(const struct refusal *refusal)
{
    const struct lock *lock = refusal->lock;
    const char *subject = refusal_subject(refusal);
    bool reserved = is_reserved(refusal);
    g_autofree char *target =
        absolute(subject) ?: absolute(refusal->path) ?: path_join(guard.tree->root, refusal->path);
    g_autofree char *quoted = text_quote(target);
    g_autofree char *age = text_duration(lock->age);

    GString *line = g_string_new(*subject ? subject : ".");
    g_string_append_printf(line, "%s is locked by %s", !reserved && (lock->flags & LOCK_DIRECTORY) ? "/" : "",
                           lock->holder);
    if (lock->intent && *lock->intent)
        g_string_append_printf(line, " for \"%s\"", lock->intent);
    g_string_append_printf(line, " (%s ago)", age);
    if (reserved)
        g_string_append_printf(line, ", who reserved %s/", *lock->path ? lock->path : ".");
    /* The command comes last, so that the rest of the line can be pasted. */
    if (refusal->to_guest)
        g_string_append(line, ". Take it over with axisfs unlock --force, or run: ");
    else
        g_string_append(line, ". Work on another file, or run: ");
    /* A shell tool is killed after two minutes, and its model then sees no message. */
    g_string_append_printf(line, "axisfs wait %s%s", refusal->to_started ? "--timeout 90s " : "", quoted);
    return g_string_free(line, false);
}

char *refusal_sentence(const struct refusal *refusal)
{
    if (refusal->kind == REFUSAL_HELD)
        return held_sentence(refusal);
    if (refusal->kind == REFUSAL_STALE)
        return g_strdup_printf("%s was changed%s%s since you read it. Read it again, then redo your change%s",
                               refusal->path, refusal->changer ? " by " : "", refusal->changer ?: "",
                               refusal->to_started ? ". If a tool generates it, read all of that tool's "
                                                     "outputs (cat FILES >/dev/null) before you run it again"
                                                   : "");
    return g_strdup(refusal->why);
}

char *refusal_line(const char *sentence)
{
    g_autofree char *escaped = text_escape(sentence);
    return g_strconcat("axisfs: ", escaped, "\n", NULL);
}
