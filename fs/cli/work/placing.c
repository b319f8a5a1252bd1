#include "fs/cli/work/placing.h"

#include "fs/gate/keep/keep.h"
#include "fs/gate/pass.h"

#include <stdio.h>

char *placing_place(const struct placing *placing, const char *path)
{
    return path_join(placing->link->point, path_within(path, placing->link->prefix));
}

mode_t placing_type(const struct placing *placing, const char *path)
{
    g_autofree char *place = placing_place(placing, path);
    struct stat file;
    return lstat(place, &file) == 0 ? file.st_mode & S_IFMT : 0;
}

char *staged_in(const char *directory)
{
    g_autofree char *name = g_strdup_printf(".axis-%08x%08x", g_random_int(), g_random_int());
    return path_join(directory, name);
}

static int apply(const struct change *change)
{
    const struct end *ends = change->ends;
    return checked(change->operation == OP_RENAME
                       ? renameat(ends[0].parent, ends[0].name, ends[1].parent, ends[1].name)
                       : unlinkat(ends->parent, ends->name, 0));
}

/* Where no mount does it, the change passes the gate here. */
static int replace_unmounted(const char *staged, const char *path)
{
    struct caller caller;
    struct stat file;
    caller_identify(getpid(), &caller);
    if (staged && tree_stat(guard.tree, staged, &file) == 0)
        keep_note_write(&caller, &file);
    struct change change = {.operation = staged ? OP_RENAME : OP_UNLINK, .caller = &caller};
    return gate_pass(&change, staged ?: path, staged ? path : NULL, apply);
}

/* With nothing, if `staged` is NULL. */
static int replace(const struct placing *placing, const char *staged, const char *path)
{
    g_autofree char *place = placing_place(placing, path),
                    *from = staged ? placing_place(placing, staged) : NULL;
    if (!staged && placing_type(placing, path) == S_IFDIR)
        return checked(rmdir(place));
    return placing->link->tree ? replace_unmounted(staged, path)
                               : checked(staged ? rename(from, place) : unlink(place));
}

static int replace_and_note(const struct placing *placing, const char *staged, const char *path)
{
    g_autofree char *place = placing_place(placing, path);
    struct former former = former_at(path, place);
    int error = replace(placing, staged, path);
    if (error)
        former_clear(&former);
    else
        g_array_append_val(placing->formers, former);
    return error;
}

static int make_parents(const struct placing *placing, const char *path)
{
    g_autofree char *above = path_parent(path);
    if (strlen(above) <= strlen(placing->link->prefix) || placing_type(placing, above))
        return 0;
    g_autofree char *place = placing_place(placing, above);
    int error = make_parents(placing, above) ?: checked(mkdir(place, 0777));
    if (!error)
        g_array_append_vals(placing->formers, &(struct former){g_strdup(above), .fd = -1}, 1);
    return error == -EEXIST ? 0 : error;
}

int placing_rename(const struct placing *placing, const char *staged, const char *path)
{
    return make_parents(placing, path) ?: replace_and_note(placing, staged, path);
}

int placing_remove(const struct placing *placing, const char *path)
{
    return replace_and_note(placing, NULL, path);
}

static int take_back(const struct placing *placing, const struct former *former)
{
    if (!former->file.st_mode)
        return replace(placing, NULL, former->path);
    g_autofree char *above = path_parent(former->path);
    g_autofree char *staged = S_ISDIR(former->file.st_mode) ? NULL : staged_in(above);
    g_autofree char *place = placing_place(placing, staged ?: former->path);
    int error = former_remake(former, place) ?: staged ? replace(placing, staged, former->path) : 0;
    if (error && staged)
        unlink(place);
    return error;
}

GPtrArray *placing_roll_back(const struct placing *placing)
{
    GPtrArray *left = g_ptr_array_new();
    for (unsigned i = placing->formers->len; i-- > 0;) {
        struct former *former = &g_array_index(placing->formers, struct former, i);
        former->error = former->error ?: take_back(placing, former);
        if (former->error)
            g_ptr_array_add(left, former);
    }
    return left;
}
