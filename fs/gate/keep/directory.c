/* The files that one change affects all at once: by a directory's rename, or by the end of a work tree. */
#include "fs/gate/keep/keep.h"
#include "fs/gate/keep/keeper.h"
#include "fs/gate/section.h"
#include "fs/git/exempt.h"
#include "fs/util/path.h"

struct walk {
    const struct caller *caller;
    const char *from;
    const char *judged; /* the end by whose rules names are exempt */
    bool leaves;        /* the files go where their versions are not followed, so they are kept now */
    GString *names;
    int (*visit)(struct walk *walk, int fd, const char *name);
};

static bool is_left_out(const char *top, const char *name, bool directory)
{
    g_autofree char *path = path_join(top, name);
    bool exempt = false;
    struct section section = SECTION;
    while (section_next(&section))
        exempt = directory ? exempt_directory(path) : is_exempt(path);
    return exempt;
}

static int keep_file(struct record *record, int fd)
{
    int error = record_with_copy(record, fd);
    return error == -EACCES && access(fd_path(fd).text, R_OK) < 0 ? 0 : error;
}

/* All of them become the renamer's work. */
static int add_file(struct walk *walk, int fd, const char *name)
{
    g_string_append_len(walk->names, name, (gssize)strlen(name) + 1);
    if (!walk->leaves || is_left_out(walk->from, name, false))
        return 0;
    g_autofree char *path = path_join(walk->from, name);
    struct record record = record_by(walk->caller, RECORD_CHANGE, path);
    return keep_file(&record, fd);
}

static int save_work(struct walk *walk, int fd, const char *name)
{
    g_autofree char *path = path_join(walk->from, name);
    if (is_left_out(walk->from, name, false) || is_committed(path))
        return 0;
    struct record record = record_by(walk->caller, RECORD_SAVED, path);
    record.head.flags |= OWNED;
    int error = keep_file(&record, fd);
    if (!error)
        tell_of_loss(walk->caller, path, record.head.length);
    return error;
}

static int add_directory(struct walk *walk, int top, const char *directory)
{
    GStrv names = NULL;
    {
        AUTO_FD fd = open_beneath(top, directory, O_PATH | O_DIRECTORY, 0);
        names = list_directory(fd, ".");
    }
    int error = 0;
    for (char **entry = names; !error && *entry; entry++) {
        g_autofree char *name = path_join(directory, *entry);
        AUTO_FD fd = open_beneath(top, name, O_PATH | O_NOFOLLOW, 0);
        struct stat file = {0};
        fstat(fd, &file);
        if (S_ISREG(file.st_mode) || S_ISLNK(file.st_mode))
            error = walk->visit(walk, fd, name);
        close(take_fd(&fd));
        if (S_ISDIR(file.st_mode) && !is_left_out(walk->judged, name, true))
            error = add_directory(walk, top, name);
    }
    g_strfreev(names);
    return error;
}

void list_moving(const struct change *change, const struct end *end, struct studied *studied)
{
    const char *to = change->ends[end == change->ends].path;
    bool from_exempt = is_left_out(end->path, "", true), to_exempt = is_left_out(to, "", true);
    g_autoptr(GString) names = g_string_new(NULL);
    struct walk walk = {change->caller,
                        end->path,
                        from_exempt ? to : end->path,
                        !from_exempt && (to_exempt || change->operation == OP_EXCHANGE),
                        names,
                        add_file};
    if (!from_exempt)
        prune_beneath(end->path);
    studied->error = add_directory(&walk, end->fd, "");
    /* Without the list only the owners are lost, which is no reason to refuse. */
    if (!studied->error && names->len && !to_exempt)
        incoming_write(names, &studied->copy);
}

int keep_work_tree(const struct caller *caller, const char *root)
{
    AUTO_FD top = tree_open(guard.tree, root, O_PATH | O_DIRECTORY);
    return add_directory(&(struct walk){caller, root, root, .visit = save_work}, top, "");
}
