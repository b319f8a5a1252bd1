#include "fs/gate/guard.h"

#include "fs/git/program.h"
#include "fs/git/repository.h"

struct guard guard;

GPtrArray *guard_notes(void)
{
    GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);
    const struct tree *tree = guard.tree;
    const char *why;
    if (!tree->git_dir)
        return notes;
    if (!guard.guards_git)
        g_ptr_array_add(
            notes,
            g_strdup_printf("the git directory %s lies outside the mount, so the undo of git "
                            "commands and the commit guard are off, and so is each agent's own view "
                            "of git. Files are still locked, and work has owners and a history%s",
                            tree->git_dir,
                            is_linked_worktree() ? ". A worktree inside the mounted main tree has all three"
                                                 : ""));
    if (!git_works(&why))
        g_ptr_array_add(notes,
                        g_strdup_printf("%s, so the commit guard is off, and a commit ends no lock", why));
    return notes;
}

uint64_t guard_inode_at(const char *path)
{
    AUTO_FD fd = tree_open(guard.tree, path, O_PATH | O_NOFOLLOW);
    struct stat file;
    return fd >= 0 && fstat(fd, &file) == 0 && !S_ISDIR(file.st_mode) ? lockdb_inode(fd, "") : 0;
}
