/* Disks that ignore case or Unicode form. */
#include "fs/tree/tree.h"
#include "fs/util/path.h"

#include <utf8proc.h>

static bool exists(int dirfd, const char *name)
{
    struct stat file;
    return fstatat(dirfd, name, &file, AT_SYMLINK_NOFOLLOW) == 0;
}

/* A directory that takes no new file, as on a full disk, still has names to try. */
static bool finds_a_name_in_other_case(int dirfd)
{
    g_auto(GStrv) names = list_directory(dirfd, ".");
    for (char **name = names; *name; name++) {
        g_autofree char *upper = g_ascii_strup(*name, -1), *lower = g_ascii_strdown(*name, -1);
        const char *other = same(upper, *name) ? lower : upper;
        if (!g_strv_contains((const char *const *)names, other))
            return exists(dirfd, other);
    }
    return false;
}

bool directory_folds(int dirfd)
{
    /* Not by pid: in containers, one that crashed or another that is starting may have the same. */
    g_autofree char *unique = g_uuid_string_random();
    g_autofree char *made = g_strdup_printf(".axis-probe-%s-\u00e9", unique);
    g_autofree char *upper = g_ascii_strup(made, -1);
    g_autofree char *decomposed = (char *)utf8proc_NFD((const utf8proc_uint8_t *)made);
    int probe = openat(dirfd, made, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (probe < 0)
        return finds_a_name_in_other_case(dirfd);
    close(probe);
    bool folds = exists(dirfd, upper) || exists(dirfd, decomposed);
    unlinkat(dirfd, made, 0);
    return folds;
}

/* exfat-fuse treats two spellings of one directory as two, each with its own file locks. */
char *true_spelling(const char *path)
{
    if (same(path, "/"))
        return g_strdup(path);
    g_autofree char *given_parent = path_parent(path);
    g_autofree char *parent = true_spelling(given_parent);
    g_auto(GStrv) names = list_directory(AT_FDCWD, parent);
    if (!g_strv_contains((const char *const *)names, path_name(path))) {
        g_autofree char *wanted = lockdb_fold(path_name(path));
        for (char **name = names; *name; name++) {
            g_autofree char *folded = lockdb_fold(*name);
            if (same(folded, wanted))
                return path_join(parent, *name);
        }
    }
    return path_join(parent, path_name(path));
}
