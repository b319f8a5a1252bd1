/* The repository's choice of where to share. */
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/share/parts.h"
#include "fs/util/stamp.h"

#include <stdio.h>

#define FILE_NAME "share"
#define SHOWN "axis/" FILE_NAME " in the git directory"
#define GROUP "share"
#define HOLD_SETTING "axisfs.unmergedDays"

enum { FORMAT = 1, DAY = 24 * 3600 * 1000, UNMERGED_DAYS = 7, MOST_DAYS = 36500 };
/* In ms. A shorter lease would leave no time to write between renewing it and the margin. */
enum { SHORTEST_LEASE = 3000 };

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards these two */
static GSList *choices;                       /* every one there has been: other threads may still use them */
static uint64_t stamp;

static int64_t mount_ttl;
static const struct choice *_Atomic current;

const struct choice *choice_now(void)
{
    return current;
}

bool sharing_is_on(void)
{
    return current;
}

void sharing_describe(const char **where, const char **project)
{
    const struct choice *choice = current;
    *where = choice ? choice->where : NULL;
    *project = choice ? choice->project : NULL;
}

int choice_open_directory(bool makes)
{
    AUTO_FD common = guard.tree->git_dir ? repository_open_common("") : -ENOENT;
    if (makes && common >= 0)
        make_owned_directory(common, "axis", 0700);
    return common < 0 ? common : open_beneath(common, "axis", O_PATH | O_DIRECTORY, 0);
}

struct choice choice_new(const char *where, const char *project, const char *salt)
{
    struct choice choice = {text_intern(where), text_intern(project), text_intern(salt),
                            .ttl = MAX(mount_ttl, SHORTEST_LEASE)};
    AUTO_FD own = repository_open("");
    AUTO_FD common = repository_open_common("");
    make_id(salt, own, choice.own);
    make_id("", common, choice.clone);
    return choice;
}

/* One that cannot be read refuses, since other trees rely on this one. */
static struct choice parse(const GString *text)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    const char *start = text ? text->str : "", *mark = "\xef\xbb\xbf";
    g_key_file_load_from_data(file, start + (g_str_has_prefix(start, mark) ? strlen(mark) : 0), (gsize)-1, 0,
                              NULL);
    g_autofree char *where = g_key_file_get_string(file, GROUP, "where", NULL),
                    *project = g_key_file_get_string(file, GROUP, "project", NULL),
                    *salt = g_key_file_get_string(file, GROUP, "salt", NULL);
    int format = g_key_file_get_integer(file, GROUP, "format", NULL);
    if (format == FORMAT && where && project && salt &&
        (same(where, WORKTREES) || !shared_has_password(where)))
        return choice_new(where, project, salt);
    struct choice choice = choice_new("?", "?", "?");
    choice.problem = format > FORMAT ? SHOWN " is from a newer axisfs than this one. Upgrade axisfs"
                                     : SHOWN
                         " cannot be read. Run axisfs share again, with worktrees or a URI";
    return choice;
}

const struct choice *choice_read(void)
{
    HOLD(&mutex);
    AUTO_FD directory = choice_open_directory(false);
    AUTO_FD fd = directory < 0 ? directory : open_beneath(directory, FILE_NAME, O_RDONLY | O_NONBLOCK, 0);
    struct stat file;
    uint64_t now = fd == -ENOENT || fd == -ENOTDIR ? 0 : fstat(fd, &file) == 0 ? full_stamp(&file) | 1 : 2;
    if (now != stamp && now) {
        g_autoptr(GString) text = fd < 0 ? NULL : read_all(fd, 1 << 16);
        struct choice choice = parse(text);
        choices = g_slist_prepend(choices, g_memdup2(&choice, sizeof choice));
    }
    stamp = now;
    current = now ? choices->data : NULL;
    return current;
}

void sharing_load(int64_t ttl)
{
    mount_ttl = ttl;
    choice_read();
}

static int store(int directory, const struct choice *choice)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_key_file_set_integer(file, GROUP, "format", FORMAT);
    g_key_file_set_string(file, GROUP, "where", choice->where);
    g_key_file_set_string(file, GROUP, "project", choice->project);
    g_key_file_set_string(file, GROUP, "salt", choice->salt);
    g_autofree char *text = g_key_file_to_data(file, NULL, NULL),
                    *name = g_strdup_printf(FILE_NAME ".%08x", g_random_int());
    AUTO_FD fd = checked(openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    /* Root's mount and the owner's both read it. */
    int error = MIN(fd, 0) ?: checked(fchmod(fd, 0644)) ?: write_all(fd, text, strlen(text));
    error = error ?: checked(fsync(fd)) ?: checked(renameat(directory, name, directory, FILE_NAME));
    if (error)
        unlinkat(directory, name, 0);
    return error;
}

int choice_write(const struct choice *choice, char **why)
{
    AUTO_FD directory = choice_open_directory(true);
    int error = MIN(directory, 0)
                    ?: choice ? store(directory, choice)
                              : checked(unlinkat(directory, FILE_NAME, 0));
    choice_read();
    return error ? explain(why, error, "cannot write " SHOWN ": %s", g_strerror(-error)) : 0;
}

int64_t sharing_unmerged_hold(char **why)
{
    g_autofree char *text = git_line(GIT("", "config", "--get", HOLD_SETTING));
    char *end = NULL;
    double days = text ? g_ascii_strtod(text, &end) : UNMERGED_DAYS;
    if (!text || (*text && !*end && days >= 0 && days <= MOST_DAYS))
        return (int64_t)(days * DAY);
    explain(why, 0,
            HOLD_SETTING " is \"%.100s\" in git's configuration, so commits hold for %d days. Set it to "
                         "a number",
            text, UNMERGED_DAYS);
    return (int64_t)UNMERGED_DAYS * DAY;
}
