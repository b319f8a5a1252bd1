/* Finds who is inside a critical section, so that a message can name the process that has to be resumed. */
#include "fs/tree/tree.h"
#include "fs/util/path.h"

#include <sys/sysmacros.h>

int64_t flock_holder(int directory)
{
    struct stat file;
    AUTO_FD table = open("/proc/locks", O_RDONLY | O_CLOEXEC);
    g_autoptr(GString) text = read_all(table, 16 << 20);
    if (!text || fstat(directory, &file) < 0)
        return 0;
    g_autofree char *pattern =
        g_strdup_printf(": FLOCK +ADVISORY +WRITE +(\\d+) %02x:%02x:%ju ", major(file.st_dev),
                        minor(file.st_dev), (uintmax_t)file.st_ino);
    g_auto(GStrv) parts = g_regex_split_simple(pattern, text->str, 0, 0);
    return g_strv_length(parts) > 1 ? g_ascii_strtoll(parts[1], NULL, 10) : 0;
}
