/* The first release moved what an undo had to leave into a directory of its own. The originals stay there. */
#include "fs/gate/keep/keep.h"
#include "fs/undo/saved.h"
#include "fs/util/path.h"

static int import(int top, const char *path, int64_t id)
{
    AUTO_FD fd = open_beneath(top, path, O_PATH | O_NOFOLLOW, 0);
    g_auto(GStrv) names = list_directory(fd, ".");
    int error = MIN(fd, 0) ?: saved_keep(fd, path, id, "axisfs");
    for (char **name = names; *name; name++) {
        g_autofree char *inner = path_join(path, *name);
        error = import(top, inner, id) ?: error;
    }
    return error;
}

void saved_import(const struct tree *tree)
{
    AUTO_FD all = tree->git_dir ? open_beneath(tree->git_fd, "axis-saved", O_PATH | O_DIRECTORY, 0)
                                : open_beneath(tree->root_fd, ".axis/saved", O_PATH | O_DIRECTORY, 0);
    g_auto(GStrv) names = list_directory(all, ".");
    for (char **name = names; *name && history_lock(LOCKDB_PATIENCE) == 0; name++) {
        bool known = history_has_imported(*name);
        AUTO_FD top = open_beneath(all, *name, O_PATH | O_DIRECTORY, 0);
        /* Noted last, so that the next mount finishes what a full disk or a kill has cut short. */
        if (history_unlock() || known || import(top, "", saved_id(*name)) || history_lock(LOCKDB_PATIENCE))
            continue;
        history_note_import(*name);
        history_unlock();
    }
}
