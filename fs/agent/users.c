/* Finding the processes that use a mount, or that were left beneath one. */
#include "fs/agent/process.h"
#include "fs/util/path.h"

#include <stdlib.h>
#include <sys/sysmacros.h>

enum { MOST_NAMED = 12 };

struct question {
    dev_t device;
    const char *point;
    pid_t except;
};

static bool leads_to(int dirfd, const char *link, dev_t device)
{
    /* Asks no filesystem, so that a hung one does not hang this. */
    struct statx file;
    return statx(dirfd, link, AT_STATX_DONT_SYNC, 0, &file) == 0 &&
           makedev(file.stx_dev_major, file.stx_dev_minor) == device;
}

static bool uses(int process, pid_t pid, const struct question *question)
{
    if (leads_to(process, "cwd", question->device) || leads_to(process, "exe", question->device) ||
        leads_to(process, "root", question->device))
        return true;
    AUTO_FD descriptors = openat(process, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_auto(GStrv) numbers = list_directory(descriptors, ".");
    for (char **number = numbers; *number; number++)
        if (leads_to(descriptors, *number, question->device))
            return true;
    g_autoptr(GString) maps = process_file(pid, "maps");
    g_autofree char *device =
        g_strdup_printf(" %02x:%02x ", major(question->device), minor(question->device));
    return maps && strstr(maps->str, device);
}

static bool is_beneath(int process, pid_t pid G_GNUC_UNUSED, const struct question *question)
{
    char directory[4096] = "";
    return readlinkat(process, "cwd", directory, sizeof directory - 1) > 0 &&
           path_within(directory, question->point) && !leads_to(process, "cwd", question->device);
}

static char *name_processes(bool (*matches)(int, pid_t, const struct question *),
                            const struct question *question)
{
    g_auto(GStrv) entries = list_directory(AT_FDCWD, "/proc");
    g_autoptr(GString) names = g_string_new(NULL);
    unsigned count = 0;
    for (char **entry = entries; *entry; entry++) {
        pid_t pid = (pid_t)strtol(*entry, NULL, 10);
        if (pid <= 0 || pid == getpid() || pid == question->except)
            continue;
        g_autofree char *path = path_join("/proc", *entry);
        AUTO_FD directory = open(path, O_PATH | O_CLOEXEC);
        struct process process;
        if (matches(directory, pid, question) && process_read(pid, &process) && count++ < MOST_NAMED)
            g_string_append_printf(names, "%s%s (%d)", names->len ? ", " : "", process.name, pid);
    }
    if (count > MOST_NAMED)
        g_string_append_printf(names, " and %u more", count - MOST_NAMED);
    return count ? g_strdup(names->str) : NULL;
}

char *processes_using(dev_t device, pid_t except)
{
    return name_processes(uses, &(struct question){.device = device, .except = except});
}

char *processes_beneath(const char *point, dev_t device)
{
    return name_processes(is_beneath, &(struct question){.device = device, .point = point});
}
