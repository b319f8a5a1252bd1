#include "fs/cli/packages.h"

#include "fs/util/path.h"

/* The first group of `pattern` in a file, or NULL. */
static char *search_file(const char *directory, const char *name, const char *pattern)
{
    enum { LARGEST = 16 << 20 };
    g_autofree char *file = path_join(directory, name);
    AUTO_FD fd = open(file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    g_autoptr(GString) text = fd < 0 ? NULL : read_all(fd, LARGEST);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return text && g_regex_match(regex, text->str, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

/* The same for the nearest file of that name which has it, from `here` up to `root`. */
static char *search_project(const char *root, const char *here, const char *name, const char *pattern)
{
    char *found = search_file(here, name, pattern);
    g_autofree char *above = path_parent(here);
    return found || same(here, above) || !path_within(above, root)
               ? found
               : search_project(root, above, name, pattern);
}

/* Frees what a search gave. */
static bool found(char *text)
{
    bool exists = text != NULL;
    g_free(text);
    return exists;
}

static bool has_file(const char *root, const char *here, const char *name)
{
    return found(search_project(root, here, name, "()"));
}

static bool has_chosen_store(const char *root, const char *here)
{
    g_auto(GStrv) variables = g_listenv();
    for (char **name = variables; *name; name++)
        if (g_regex_match_simple("^p?npm_config_store[_-]dir$", *name, G_REGEX_CASELESS | G_REGEX_RAW, 0))
            return true;
    const char *setting = "^\\s*[\"']?(store-dir|storeDir)\\b";
    return found(search_project(root, here, ".npmrc", setting)) ||
           found(search_project(root, here, "pnpm-workspace.yaml", setting)) ||
           found(search_file(g_get_home_dir(), ".npmrc", setting)) ||
           found(search_file(g_get_user_config_dir(), "pnpm/rc", setting)) ||
           found(search_file(g_get_user_config_dir(), "pnpm/config.yaml", setting));
}

/* Of the path, or of its nearest ancestor that exists. */
static dev_t device_of(const char *path)
{
    struct stat file;
    if (stat(path, &file) == 0)
        return file.st_dev;
    g_autofree char *above = path_parent(path);
    return same(above, path) ? 0 : device_of(above);
}

/* As pnpm chooses without a mount: in the home if that is on the tree's disk, else as high as it can on that.
 */
static char *default_store(const char *root)
{
    char *store = g_getenv("PNPM_HOME") ? path_join(g_getenv("PNPM_HOME"), "store")
                                        : path_join(g_get_user_data_dir(), "pnpm/store");
    g_autofree char *directory = path_parent(root);
    dev_t disk = device_of(directory);
    if (device_of(store) == disk)
        return store;
    while (device_of(directory) == disk) {
        if (access(directory, W_OK) == 0) {
            g_free(store);
            store = path_join(directory, ".pnpm-store");
        }
        g_autofree char *child = directory;
        directory = path_parent(child);
        if (same(directory, child))
            break;
    }
    return store;
}

static void add(GArray *settings, const char *variable, const char *value, const char *trouble)
{
    struct package_setting setting = {variable, g_strdup(value), trouble};
    g_array_append_val(settings, setting);
}

static void add_pnpm(GArray *settings, const char *root, const char *here)
{
    /* The file is YAML or JSON, by version. pnpm appends the store's version to what it is given. */
    g_autofree char *store = search_project(root, here, "node_modules/.modules.yaml",
                                            "^\\s*\"?storeDir\"?: [\"']?(/.*)/v\\d+[\"']?,?$");
    bool is_used = store || has_file(root, here, "pnpm-lock.yaml");
    if ((!is_used && !found(g_find_program_in_path("pnpm"))) || has_chosen_store(root, here))
        return;
    const char *trouble =
        store ? "pnpm fails with ERR_PNPM_UNEXPECTED_STORE" : "pnpm makes a new store in the tree";
    if (!store)
        store = default_store(root);
    add(settings, "pnpm_config_store_dir", store, is_used ? trouble : NULL);
    /* The name up to pnpm 10. npm warns of it at each run, so a project of npm's is spared. */
    if (is_used || !has_file(root, here, "package-lock.json"))
        add(settings, "npm_config_store_dir", store, is_used ? trouble : NULL);
}

static void add_uv(GArray *settings, const char *root, const char *here)
{
    const char *setting = "^\\s*(link-mode)\\b";
    if (g_getenv("UV_LINK_MODE") || found(search_project(root, here, "uv.toml", setting)) ||
        found(search_project(root, here, "pyproject.toml", setting)) ||
        found(search_file(g_get_user_config_dir(), "uv/uv.toml", setting)))
        return;
    bool is_used =
        has_file(root, here, "uv.lock") || found(search_project(root, here, ".venv/pyvenv.cfg", "^(uv) ="));
    add(settings, "UV_LINK_MODE", "copy", is_used ? "uv warns that it failed to hardlink files" : NULL);
}

static void clear_setting(void *setting)
{
    g_free(((struct package_setting *)setting)->value);
}

GArray *package_settings(const char *root, const char *here)
{
    GArray *settings = g_array_new(false, false, sizeof(struct package_setting));
    g_array_set_clear_func(settings, clear_setting);
    add_pnpm(settings, root, here);
    add_uv(settings, root, here);
    return settings;
}
