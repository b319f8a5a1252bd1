/* Whether git would take a directory for a git directory. libgit2 cannot be asked by descriptor. */
#include "fs/tree/tree.h"
#include "fs/util/path.h"

enum { HEAD_READ = 255, SHORTEST_ID = 40 };

/* A symlink is not followed, since it may lead into a mount. What cannot be seen counts as there. */
static bool may_have(int dirfd, const char *name, mode_t type)
{
    struct stat file;
    if (fstatat(dirfd, name, &file, AT_SYMLINK_NOFOLLOW) < 0)
        return errno != ENOENT && errno != ENOTDIR;
    return (file.st_mode & S_IFMT) == type || S_ISLNK(file.st_mode);
}

static bool may_name_a_commit(int dirfd)
{
    AUTO_FD head = open_beneath(dirfd, "HEAD", O_RDONLY | O_NONBLOCK, 0);
    char text[HEAD_READ + 1] = "";
    if (read(head, text, HEAD_READ) < 0)
        return true;
    if (g_str_has_prefix(text, "ref:"))
        return g_str_has_prefix(g_strchug(text + strlen("ref:")), "refs/");
    return strspn(text, "0123456789abcdefABCDEF") >= SHORTEST_ID;
}

bool is_git_directory(int dirfd)
{
    /* A linked worktree's objects and refs are in the directory that `commondir` names. */
    return may_have(dirfd, "HEAD", S_IFREG) && may_name_a_commit(dirfd) &&
           ((may_have(dirfd, "objects", S_IFDIR) && may_have(dirfd, "refs", S_IFDIR)) ||
            may_have(dirfd, "commondir", S_IFREG));
}
