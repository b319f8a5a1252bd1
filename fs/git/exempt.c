/* Which names take no lock. All state here is guarded by the section. */
#include "fs/git/exempt.h"
#include "fs/git/casing.h"
#include "fs/git/ignore.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/git/tracked.h"
#include "fs/handover/facts.h"
#include "fs/util/path.h"
#include "fs/util/stamp.h"

#include <sys/inotify.h>

enum { TRUSTED = 400 /* ms */, MOST_DIRECTORIES = 4096, MOST_PROBLEMS = 16 };

/* A file of rules, parsed again only when it has changed. */
struct source {
    uint64_t stamp;
    struct rules *rules;
    bool unusable; /* a rule that could not be read may be a negation */
    int error;     /* why none could be read */
};

struct directory {
    char *path;
    struct directory *parent;
    struct directory *repository; /* the innermost work tree, which may be this; NULL without git */
    struct source gitignore, exclude;
    enum casing casing; /* of a work tree */
    int64_t checked;
    bool ignored;          /* by git, itself or through an ancestor */
    bool unsure;           /* some of git's rules for it could not be read */
    enum verdict override; /* what .axisignore says of it, or of an ancestor */
};

static const struct tree *tree;
static GHashTable *directories;
static struct source axisignore, global;
static int global_directory = -1;
static char *global_name, *global_path;
static const struct directory *top;
static GQueue problems = G_QUEUE_INIT;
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
    if (facts_are_known()) {
        global_path = fact_text("global excludes");
        global_directory = fact_fd("global excludes");
        global_name = global_path ? g_strdup(path_name(global_path)) : NULL;
        return;
    }
    g_autofree char *setting = git_line(GIT("", "config", "--path", "core.excludesFile"));
    g_autofree char *usual = g_build_filename(g_get_user_config_dir(), "git", "ignore", NULL);
    g_autofree char *absolute = g_canonicalize_filename(setting ?: usual, tree->root);
    g_autofree char *file = NULL;
    if (path_resolve(absolute, &file) == 0) {
        g_autofree char *parent = path_parent(file);
        global_directory = open_outside(parent);
        global_name = g_strdup(path_name(file));
        global_path = g_steal_pointer(&file);
    }
    fact_note("global excludes", global_path, global_directory);
    if (tree->git_dir)
        casing_prime(tree->disk_folds);
}

static char *describe(const struct source *source, const char *shown)
{
    const char *effect = source->unusable ? ", and ignored files take locks too" : "";
    struct unread unread = rules_unread(source->rules);
    if (unread.first)
        return g_strdup_printf("line %u of %s is not text (%s), so it exempts nothing%s. Write it again in "
                               "UTF-8, with LF or CRLF",
                               unread.first, shown, unread.cause, effect);
    if (source->error == -EFBIG)
        return g_strdup_printf(
            "%s is larger than the limit of 1 MiB, so ignored files take locks too. Shorten it", shown);
    if (source->error == -ELOOP)
        return g_strdup_printf("%s is reached by a symlink, so its rules are not used. Make it a plain file",
                               shown);
    return g_strdup_printf("%s cannot be read (%s), so its rules are not used%s. Make it a readable file",
                           shown, g_strerror(-source->error), effect);
}

/* `fd` is closed. */
static void load(struct source *source, int fd, const char *shown)
{
    AUTO_FD file = fd;
    struct stat about;
    bool absent = fd == -ENOENT || fd == -ENOTDIR || fd == -EBADF;
    bool regular = fd >= 0 && stat_afresh(file, "", &about) == 0 && S_ISREG(about.st_mode);
    struct source loaded = {.stamp = regular ? full_stamp(&about) : 0, .error = absent ? 0 : MIN(fd, 0)};
    if (loaded.stamp && loaded.stamp == source->stamp && !source->error)
        return;
    bool fits = regular && about.st_size <= IGNORE_FILE_MAX;
    g_autoptr(GString) text = fits ? read_all(file, IGNORE_FILE_MAX) : NULL;
    if (regular && !text)
        loaded.error = fits ? -errno : -EFBIG;
    loaded.rules = text ? rules_parse(text->str, text->len) : NULL;
    struct unread unread = rules_unread(loaded.rules);
    /* git follows no symlink to a .gitignore either. */
    loaded.unusable = unread.negation || (loaded.error && loaded.error != -ELOOP);

    /* EXDEV is another mount of the tree in the way, not a fault of the file. */
    bool is_news = loaded.stamp != source->stamp || loaded.error != source->error;
    if ((unread.first || loaded.error) && loaded.error != -EXDEV && is_news &&
        problems.length < MOST_PROBLEMS)
        g_queue_push_tail(&problems, describe(&loaded, shown));
    rules_free(source->rules);
    *source = loaded;
}

static void load_in_tree(struct source *source, const char *directory, const char *name)
{
    g_autofree char *path = path_join(directory, name);
    load(source, tree_open(tree, path, O_RDONLY | O_NONBLOCK), path);
}

static void load_exclude(struct directory *root)
{
    AUTO_FD common = repository_open_common(root->path);
    g_autofree char *shown = path_join(root->path, ".git/info/exclude");
    load(&root->exclude, open_beneath(common, "info/exclude", O_RDONLY | O_NONBLOCK, 0), shown);
}

/* Until git has said whether case matters in `root`, a name for which that decides takes a lock. */
static enum verdict match(const struct source *source, const struct directory *root, const char *path,
                          bool is_directory)
{
    enum verdict verdict = rules_match(source->rules, path, is_directory, root->casing == CASE_IGNORED);
    if (root->casing != CASE_UNKNOWN || verdict == rules_match(source->rules, path, is_directory, true))
        return verdict;
    casing_ask(root->path, tree->disk_folds);
    return VERDICT_KEPT;
}

static bool git_ignores(const struct directory *parent, const char *path, bool is_directory)
{
    const struct directory *root = parent->repository;
    if (!root || parent->ignored)
        return parent->ignored;
    enum verdict verdict = VERDICT_NONE;
    for (const struct directory *at = parent; !verdict && at != root->parent; at = at->parent)
        verdict = match(&at->gitignore, root, path_within(path, at->path), is_directory);
    const char *inside = path_within(path, root->path);
    verdict = verdict ?: match(&root->exclude, root, inside, is_directory);
    verdict = verdict ?: match(&global, root, inside, is_directory);
    return verdict == VERDICT_IGNORED;
}

/* As in git, nothing comes back out of an ignored directory. A negated directory locks what it holds. */
static enum verdict overridden(const struct directory *parent, const char *path, bool is_directory)
{
    if (parent->override == VERDICT_IGNORED)
        return VERDICT_IGNORED;
    return match(&axisignore, top, path, is_directory) ?: parent->override;
}

static void check(struct directory *directory)
{
    const struct directory *parent = directory->parent;
    if (!parent) {
        load_in_tree(&axisignore, "", ".axisignore");
        load(&global, open_beneath(global_directory, global_name ?: "", O_RDONLY | O_NONBLOCK, 0),
             global_path);
        top = directory;
        directory->casing = tree->disk_folds ? CASE_IGNORED : CASE_EXACT;
    }
    directory->override = parent ? overridden(parent, directory->path, true) : VERDICT_NONE;
    if (is_repository(directory->path)) {
        directory->repository = directory;
        directory->casing = casing_of(directory->path);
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

static const struct directory *rules_for(const char *path)
{
    int64_t now = g_get_monotonic_time();
    if (now - distrusted > TRUSTED * 1000L)
        distrusted = now;
    if (g_hash_table_size(directories) > MOST_DIRECTORIES)
        g_hash_table_remove_all(directories);
    return directory_at(path, now);
}

bool exempt_reads_in(const char *directory)
{
    return !rules_for(directory)->ignored;
}

bool is_exempt(const char *path)
{
    if (is_git_path(path))
        return true;
    g_autofree char *above = path_parent(path);
    const struct directory *parent = rules_for(above);

    /* A rule that could not be read may be a negation. */
    enum verdict override = overridden(parent, path, false);
    if (override || axisignore.unusable || parent->unsure)
        return override == VERDICT_IGNORED;
    return git_ignores(parent, path, false) &&
           !tracked_contains(parent->repository->path, path, tree->disk_folds);
}

const char *exempt_repository(const char *path)
{
    g_autofree char *above = path_parent(path);
    const struct directory *repository = rules_for(above)->repository;
    return repository ? repository->path : NULL;
}

bool exempt_directory(const char *path)
{
    const struct directory *directory = is_git_path(path) ? NULL : rules_for(path);
    return !directory || (directory->override ? directory->override == VERDICT_IGNORED : directory->ignored);
}

bool exempt_without_git(const char *root)
{
    const struct directory *directory = rules_for(root);
    return directory->parent && directory->repository == directory &&
           git_ignores(directory->parent, root, true);
}

bool is_rules_file(const char *path)
{
    return same(path_name(path), ".gitignore") || same(path, ".axisignore");
}

void exempt_notice(const char *path)
{
    /* What makes a directory a repository. */
    static const char *const parts[] = {".git", "HEAD", "objects", "refs", NULL};
    if (is_rules_file(path) || (is_git_path(path) && g_strv_contains(parts, path_name(path))))
        distrusted = g_get_monotonic_time();
}

char *exempt_problem(void)
{
    return g_queue_pop_head(&problems);
}

/* `fd` is closed. */
static void watch(int watches, int fd, uint32_t events)
{
    AUTO_FD file = fd;
    if (file >= 0)
        inotify_add_watch(watches, fd_path(file).text, events);
}

void exempt_watch(int watches, const char *root)
{
    const uint32_t edited = IN_CLOSE_WRITE | IN_ATTRIB | IN_MOVE_SELF;
    AUTO_FD common = repository_open_common(root);
    watch(watches, open_beneath(common, "info", O_PATH, 0), IN_CLOSE_WRITE | IN_MOVED_TO | IN_DELETE);
    /* Not its directory, which may be a busy home. */
    if (global_name)
        watch(watches, open_beneath(global_directory, global_name, O_PATH, 0), edited);
    if (*tree->prefix) {
        watch(watches, tree_open(tree, ".gitignore", O_PATH), edited);
        watch(watches, tree_open(tree, ".axisignore", O_PATH), edited);
    }
}
