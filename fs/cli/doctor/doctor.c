#include "fs/cli/doctor/doctor.h"

#include "fs/cli/commands.h"
#include "fs/cli/options.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

#include <stdio.h>

static GHashTable *printed; /* the mounts of one tree share many findings */
static unsigned problems;

static bool print_finding(const char *label, const char *format, va_list arguments)
{
    g_autofree char *finding = g_strdup_vprintf(format, arguments);
    if (!g_hash_table_add(printed, g_strdup(finding)))
        return false;
    g_autofree char *escaped = text_escape(finding);
    g_auto(GStrv) parts = g_strsplit(escaped, ". ", 2);
    printf("%-8s %s\n", label, parts[0]);
    if (parts[1])
        printf("%-8s %s\n", "", parts[1]);
    fflush(stdout);
    return true;
}

void doctor_well(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_finding("ok", format, arguments);
    va_end(arguments);
}

void doctor_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_finding("note", format, arguments);
    va_end(arguments);
}

void doctor_problem(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    problems += print_finding("PROBLEM", format, arguments);
    va_end(arguments);
}

/* The mount that we are in, every other mount of this tree, and those beneath this directory. */
static void check_tree(const char *here)
{
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    const struct mounted *around = mounts_find_axisfs(mounts, here);
    g_autofree char *root = around ? g_strdup(around->source) : tree_root_of(here);
    bool answers = false;
    for (unsigned i = 0; i < mounts->len; i++) {
        const struct mounted *mount = mounts->pdata[i];
        bool related = path_within(mount->source, root) || path_within(root, mount->source) ||
                       path_within(mount->point, root);
        if (mount == around)
            answers = check_mount(mount);
        else if (mount->axisfs && related && same(mount->root, "/"))
            check_mount(mount);
    }
    if (!around)
        check_unmounted(root);
    if (!around || answers)
        check_packages(around ? around->point : root, here);
}

int command_doctor(char **arguments)
{
    g_strfreev(parse_options(arguments, NULL, 0, 0));
    printed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    check_fuse();
    /* This asks no filesystem, so works in a dead or stopped mount. */
    g_autofree char *here = getcwd(NULL, 0);
    if (here)
        check_tree(here);
    else
        doctor_problem(
            "the current directory is gone, or lies in a mount that was replaced. Run: cd \"$PWD\"");
    if (problems)
        printf("\n%u problem%s found.\n", problems, problems == 1 ? "" : "s");
    else
        puts("\nAll is well.");
    return problems ? STATUS_ERROR : STATUS_DONE;
}
