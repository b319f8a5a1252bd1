/* The file that a tool will change, given the path that its model wrote. Each program has its own leniency.
 */
#include "fs/cli/hook/tool_event.h"

#include "fs/util/path.h"

/* Gemini CLI's own bound. */
enum { MOST_SEARCHED = 50 };

/* The programs drop ".." from the text, before any symlink is followed. */
static char *absolute(const char *directory, const char *path)
{
    g_autofree char *joined = *path == '/' ? g_strdup(path) : path_join(directory, path);
    return g_canonicalize_filename(joined, NULL);
}

static bool begins_with_entry(const char *directory, const char *path)
{
    g_autofree char *first = g_strndup(path, strcspn(path, "/"));
    g_autofree char *entry = absolute(directory, first);
    return access(entry, F_OK) == 0;
}

/* People mention a file to Gemini as @src/main.c, and its model repeats that. A real @types stays. */
static const char *without_mention(const char *directory, const char *path)
{
    if (*path != '@' || !path[1])
        return path;
    const char *rest = path + 1 + strspn(path + 1, "/");
    if (path[1] == '/')
        return begins_with_entry(directory, path) ? path : rest;
    return !begins_with_entry(directory, path) && begins_with_entry(directory, rest) ? rest : path;
}

/* The only file near the top of `directory` that has this name and whose path ends so, or NULL. */
static char *search(const char *directory, const char *ending)
{
    g_autoptr(GPtrArray) queue = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(queue, absolute(directory, "."));
    for (unsigned i = 0; i < MIN(queue->len, MOST_SEARCHED); i++) {
        g_auto(GStrv) names = list_directory(AT_FDCWD, queue->pdata[i]);
        for (char **name = names; *name; name++) {
            g_autofree char *path = path_join(queue->pdata[i], *name);
            struct stat file;
            if (same(*name, ".git") || same(*name, "node_modules") || lstat(path, &file) < 0)
                continue;
            if (S_ISDIR(file.st_mode))
                g_ptr_array_add(queue, g_steal_pointer(&path));
            else if (same(*name, path_name(ending)) && g_str_has_suffix(path, ending))
                g_ptr_array_add(found, g_steal_pointer(&path));
        }
    }
    return found->len == 1 ? g_ptr_array_steal_index(found, 0) : NULL;
}

static char *gemini_path(const struct tool_event *event, const char *written)
{
    const char *path = without_mention(event->directory, written);
    g_autofree char *direct = absolute(event->directory, path);
    char *file = g_uri_unescape_string(direct, NULL) ?: g_strdup(direct);
    bool searches = same(event->tool, "replace") && *path != '/' && access(file, F_OK) < 0;
    char *elsewhere = searches ? search(event->directory, path) : NULL;
    if (elsewhere)
        g_free(file);
    return elsewhere ?: file;
}

char *tool_path(const struct tool_event *event, const char *written)
{
    if (same(event->tool, "write_file") || same(event->tool, "replace"))
        return gemini_path(event, written);
    g_autofree char *path = g_strdup(written);
    /* A patch's header has lost only the blanks at its end. */
    if (!same(event->tool, "apply_patch"))
        g_strstrip(path);
    return g_str_has_prefix(path, "~/") ? absolute(g_get_home_dir(), path + strspn(path + 1, "/") + 1)
                                        : absolute(event->directory, path);
}
