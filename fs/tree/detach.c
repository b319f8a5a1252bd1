#include "fs/tree/mounts.h"

#include <sys/mount.h>

int detach_mount(const char *point, bool lazily)
{
    int error = checked(umount2(point, UMOUNT_NOFOLLOW | (lazily ? MNT_DETACH : 0)));
    if (error != -EPERM)
        return error;
    /* The search that comes with spawning gives up at a directory of PATH that lies in a dead mount. */
    g_autofree char *helper = g_find_program_in_path("fusermount3");
    if (!helper)
        return error;
    const char *command[] = {helper, lazily ? "-uz" : "-u", "--", point, NULL};
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LC_ALL", "C", true);
    g_autofree char *complaint = NULL;
    int status = -1;
    g_spawn_sync("/", (char **)command, environment, G_SPAWN_DEFAULT, NULL, NULL, NULL, &complaint, &status,
                 NULL);
    return status == 0 ? 0 : complaint && strstr(complaint, "busy") ? -EBUSY : -EPERM;
}
