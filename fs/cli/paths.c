#include "fs/cli/paths.h"

#include "fs/cli/link.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

int resolve_entry(const char *path, char **resolved)
{
    const char *name = path_name(path);
    if (!*name || same(name, ".") || same(name, ".."))
        return path_resolve(path, resolved);
    g_autofree char *above = path_parent(path), *directory = NULL;
    int error = path_resolve(*above ? above : ".", &directory);
    if (!error)
        *resolved = path_join(directory, name);
    return error;
}

char *link_path(const struct link *link, const char *resolved)
{
    const char *mounted = path_within(resolved, link->point);
    return mounted ? path_join(link->prefix, mounted) : g_strdup(path_within(resolved, link->root));
}

static bool add_path(json_t *paths, const struct link *link, const char *resolved, bool directory)
{
    g_autofree char *path = link_path(link, resolved);
    if (path)
        json_array_append_new(paths, json_set_path(json_pack("{sb}", "directory", directory), path));
    return path;
}

static json_t *list_paths(const struct link *link, char **paths, bool targets, bool symlinks_too)
{
    g_autoptr(json_t) list = json_array();
    if (g_strv_length(paths) > SERVICE_PATHS_MAX) {
        say("more paths than the limit of %d. Name their directory, or fewer at a time", SERVICE_PATHS_MAX);
        return NULL;
    }
    for (char **path = paths; *path; path++) {
        g_autofree char *target = NULL, *entry = NULL;
        int error = targets ? path_resolve(*path, &target) : resolve_entry(*path, &target);
        bool added = !error && add_path(list, link, target, g_str_has_suffix(*path, "/"));
        if (symlinks_too && resolve_entry(*path, &entry) == 0 && !same(entry, target))
            added |= add_path(list, link, entry, false);
        if (added)
            continue;
        if (error)
            say("cannot resolve %s: %s", *path, g_strerror(-error));
        else
            say("%s is outside the tree at %s. Give a path inside it", *path, link->point);
        return NULL;
    }
    return g_steal_pointer(&list);
}

json_t *link_paths(const struct link *link, char **paths, bool symlinks_too)
{
    return list_paths(link, paths, true, symlinks_too);
}

json_t *link_entries(const struct link *link, char **paths)
{
    return list_paths(link, paths, false, false);
}
