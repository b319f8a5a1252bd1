/* One launch: which program it is, its command line, and its private directory. */
#include "fs/cli/programs/launch.h"

#include "fs/agent/programs.h"
#include "fs/util/path.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

/* The file that running `name` would start, or NULL. */
static char *real_program(const char *name)
{
    g_autofree char *found = g_find_program_in_path(name);
    return found ? realpath(found, NULL) : NULL;
}

static const struct program *recognise(char **command, unsigned *first)
{
    *first = program_place(command) + 1;
    const struct program *program = program_of(command);
    /* A symlink may have any name. Cursor's is "agent". */
    g_autofree char *target = program ? NULL : real_program(command[0]);
    if (!target)
        return program;
    *first = 1;
    return program_of((char *[]){target, command[1], NULL});
}

/* The guidance tells the model to run axisfs. */
static void put_on_path(void)
{
    g_autofree char *found = real_program("axisfs"), *self = realpath("/proc/self/exe", NULL);
    if (found || !self || !g_getenv("PATH"))
        return;
    g_autofree char *directory = path_parent(self);
    g_autofree char *path = g_strconcat(g_getenv("PATH"), ":", directory, NULL);
    g_setenv("PATH", path, true);
}

void launch_prepare(struct launch *launch, char **command)
{
    *launch = (struct launch){.command = g_ptr_array_new_with_free_func(g_free)};
    for (char **argument = command; *argument; argument++)
        g_ptr_array_add(launch->command, g_strdup(*argument));
    g_ptr_array_add(launch->command, NULL);
    const struct program *program = recognise(command, &launch->first);
    launch->adapter = program ? adapter_of_program(program->name) : NULL;
    if (launch->adapter) {
        put_on_path();
        launch->adapter->prepare(launch);
    }
    g_setenv(LAUNCH_VARIABLE, launch->directory ?: "-", true);
}

static int remove_entry(const char *path, const struct stat *file G_GNUC_UNUSED, int kind G_GNUC_UNUSED,
                        struct FTW *place G_GNUC_UNUSED)
{
    return remove(path);
}

void launch_clear(struct launch *launch)
{
    enum { MOST_OPEN = 8 };
    if (launch->directory)
        nftw(launch->directory, remove_entry, MOST_OPEN, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    g_clear_pointer(&launch->directory, g_free);
    g_clear_pointer(&launch->command, g_ptr_array_unref);
}

char *launch_axisfs(void)
{
    g_autofree char *found = real_program("axisfs"), *self = realpath("/proc/self/exe", NULL);
    /* A program runs a hook only once if the user's own settings have the same command. */
    return g_strdup(!self || same(found, self) ? "axisfs" : self);
}

char *launch_hook_command(const struct launch *launch)
{
    g_autofree char *axisfs = launch_axisfs();
    g_autofree char *word = same(axisfs, "axisfs") ? g_strdup(axisfs) : g_shell_quote(axisfs);
    return g_strconcat(word, " hook ", launch->adapter->name, NULL);
}

void launch_insert(struct launch *launch, unsigned place, const char *option, const char *value)
{
    /* One word, or an option that takes a list would swallow the user's prompt. */
    g_ptr_array_insert(launch->command, (int)place, g_strconcat(option, "=", value, NULL));
}

const char *launch_option_at(const struct launch *launch, unsigned place, const char *option)
{
    const char *argument = launch->command->pdata[place];
    if (!g_str_has_prefix(argument, option))
        return NULL;
    const char *rest = argument + strlen(option);
    if (!*rest)
        return launch->command->pdata[place + 1];
    bool is_short = option[1] != '-';
    return *rest == '=' ? rest + 1 : is_short ? rest : NULL;
}

unsigned launch_options_end(const struct launch *launch)
{
    unsigned place = launch->first;
    while (launch->command->pdata[place] && !same(launch->command->pdata[place], "--"))
        place++;
    return place;
}

char *launch_write(struct launch *launch, const char *name, const char *text)
{
    g_autoptr(GError) error = NULL;
    if (!launch->directory)
        launch->directory = g_dir_make_tmp("axisfs-start-XXXXXX", &error);
    if (launch->directory) {
        g_autofree char *path = path_join(launch->directory, name);
        g_autofree char *parent = path_parent(path);
        g_mkdir_with_parents(parent, 0700);
        if (g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, &error))
            return g_steal_pointer(&path);
    }
    say("%s starts without some of its hooks. Files are still locked. %s", launch->adapter->program,
        error->message);
    return NULL;
}
