/* Which names take no lock. All state here is guarded by the step. */
#include "fs/git/git.h"
#include "fs/git/ignore.h"
#include "fs/util/path.h"
#include "fs/util/stamp.h"

enum { TRUSTED = 400 /* ms */, MOST_DIRECTORIES = 4096 };

/* A file of rules, parsed again only when it has changed. */
struct source {
    uint64_t stamp;
    struct rules *rules;
    bool unusable;
};

struct directory {
    char *path;
    struct directory *parent;
    struct directory *repository; /* the innermost work tree, which may be this; NULL without git */
    struct source gitignore, exclude;
    int64_t checked;
    bool ignored;          /* by git, itself or through an ancestor */
    bool unsure;           /* some of git's rules for it could not be read */
    enum verdict override; /* what .axisignore says of it, or of an ancestor */
};

static const struct tree *tree;
static GHashTable *directories;
static struct source axisignore, global;
static int global_directory = -1, common_directory = -1;
static char *global_name, *oversized;
static int64_t distrusted; /* nothing checked before this time counts */

static void directory_free(void *data)
{
    struct directory *directory = data;
    rules_free(directory->gitignore.rules);
    rules_free(directory->exclude.rules);
    g_free(directory->path);
    g_free(directory);
}

/* Opened now, because the way there may lead through the mount later. */
static int open_outside(const char *path)
{
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

void exempt_start(const struct tree *served)
{
    tree = served;
    directories = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, directory_free);
    g_autofree char *setting = git_line(GIT("", "config", "--path", "core.excludesFile"));
    g_autofree char *usual = g_build_filename(g_get_user_config_dir(), "git", "ignore", NULL);
    g_autofree char *absolute = g_canonicalize_filename(setting ?: usual, tree->root);
    g_autofree char *file = NULL;
    if (path_resolve(absolute, &file) == 0) {
        g_autofree char *parent = path_parent(file);
        global_directory = open_outside(parent);
        global_name = g_strdup(path_name(file));
    }
    /* A linked worktree has no info/exclude of its own. Its git directory is COMMON/worktrees/NAME. */
    if (faccessat(tree->git_fd, "commondir", F_OK, 0) == 0)
        common_directory = openat(tree->git_fd, "../..", O_PATH | O_CLOEXEC);
}

/* `fd` is closed. */
static void load(struct source *source, int fd, const char *shown)
{
    AUTO_FD file = fd;
    struct stat about;
    bool absent = fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP || fd == -EBADF;
    bool regular = fd >= 0 && stat_afresh(file, "", &about) == 0 && S_ISREG(about.st_mode);
    uint64_t stamp = regular ? full_stamp(&about) : 0;
    if (stamp && stamp == source->stamp && !source->unusable)
        return;
    g_autoptr(GString) text =
        regular && about.st_size <= IGNORE_FILE_MAX ? read_all(file, IGNORE_FILE_MAX) : NULL;
    if (regular && !text && stamp != source->stamp) {
        g_free(oversized);
        oversized = g_strdup(shown);
    }
    rules_free(source->rules);
    *source = (struct source){stamp, text ? rules_parse(text->str, text->len) : NULL,
                              regular ? !text : fd < 0 && !absent};
}

static void load_in_tree(struct source *source, const char *directory, const char *name)
{
    g_autofree char *path = path_join(directory, name);
    load(source, tree_open(tree, path, O_RDONLY | O_NONBLOCK), path);
}

static void load_exclude(struct directory *root)
{
    AUTO_FD own = repository_open(root->path);
    int git_fd = !root->parent && common_directory >= 0 ? common_directory : own;
    load(&root->exclude, open_beneath(git_fd, "info/exclude", O_RDONLY | O_NONBLOCK, 0), "info/exclude");
}

static bool git_ignores(const struct directory *parent, const char *path, bool is_directory)
{
    const struct directory *root = parent->repository;
    if (!root || parent->ignored)
        return parent->ignored;
    enum verdict verdict = VERDICT_NONE;
    for (const struct directory *at = parent; !verdict && at != root->parent; at = at->parent)
        verdict =
            rules_match(at->gitignore.rules, path_within(path, at->path), is_directory, tree->disk_folds);
    const char *inside = path_within(path, root->path);
    verdict = verdict ?: rules_match(root->exclude.rules, inside, is_directory, tree->disk_folds);
    verdict = verdict ?: rules_match(global.rules, inside, is_directory, tree->disk_folds);
    return verdict == VERDICT_IGNORED;
}

/* As in git, nothing comes back out of an ignored directory. A negated directory locks what it holds. */
static enum verdict overridden(const struct directory *parent, const char *path, bool is_directory)
{
    if (parent->override == VERDICT_IGNORED)
        return VERDICT_IGNORED;
    return rules_match(axisignore.rules, path, is_directory, tree->disk_folds) ?: parent->override;
}

static void check(struct directory *directory)
{
    const struct directory *parent = directory->parent;
    if (!parent) {
        load_in_tree(&axisignore, "", ".axisignore");
        load(&global, open_beneath(global_directory, global_name ?: "", O_RDONLY | O_NONBLOCK, 0),
             global_name);
    }
    directory->override = parent ? overridden(parent, directory->path, true) : VERDICT_NONE;
    if (is_repository(directory->path)) {
        directory->repository = directory;
        load_exclude(directory);
        directory->ignored = false;
        directory->unsure = directory->exclude.unusable;
    } else {
        directory->repository = parent ? parent->repository : NULL;
        directory->ignored = parent && git_ignores(parent, directory->path, true);
        directory->unsure = parent && parent->unsure;
    }
    if (!directory->ignored) {
        load_in_tree(&directory->gitignore, directory->path, ".gitignore");
        directory->unsure |= directory->gitignore.unusable;
    }
}

static struct directory *directory_at(const char *path, int64_t now)
{
    struct directory *directory = g_hash_table_lookup(directories, path);
    if (directory && directory->checked >= distrusted)
        return directory;
    g_autofree char *above = *path ? path_parent(path) : NULL;
    struct directory *parent = above ? directory_at(above, now) : NULL;
    if (!directory) {
        directory = g_new0(struct directory, 1);
        directory->path = g_strdup(path);
        directory->parent = parent;
        g_hash_table_insert(directories, directory->path, directory);
    }
    check(directory);
    directory->checked = now;
    return directory;
}

bool is_exempt(const char *path)
{
    if (is_git_path(path))
        return true;
    int64_t now = g_get_monotonic_time();
    if (now - distrusted > TRUSTED * 1000L)
        distrusted = now;
    if (g_hash_table_size(directories) > MOST_DIRECTORIES)
        g_hash_table_remove_all(directories);
    g_autofree char *above = path_parent(path);
    const struct directory *parent = directory_at(above, now);

    /* A rule that could not be read may be a negation. */
    enum verdict override = overridden(parent, path, false);
    if (override || axisignore.unusable || parent->unsure)
        return override == VERDICT_IGNORED;
    return git_ignores(parent, path, false) &&
           !tracked_contains(parent->repository->path, path, tree->disk_folds);
}

void exempt_notice(const char *path)
{
    const char *name = path_name(path);
    if (same(name, ".gitignore") || same(name, ".axisignore") || same(name, ".git"))
        distrusted = g_get_monotonic_time();
}

char *exempt_problem(void)
{
    g_autofree char *file = g_steal_pointer(&oversized);
    return file ? g_strdup_printf(
                      "%s is larger than the limit of 1 MiB, so ignored files take locks too. Shorten it",
                      file)
                : NULL;
}
