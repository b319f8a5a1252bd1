/* Files that the log's records refer to, until history.db has taken them in. */
#include "fs/history/log.h"
#include "fs/util/path.h"

#include <inttypes.h>
#include <stdio.h>

struct file_name incoming_name(uint64_t file)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64, file);
    return name;
}

static struct file_name choose_name(uint64_t *file)
{
    *file = (uint64_t)g_random_int() << 32 | g_random_int() | 1;
    return incoming_name(*file);
}

int incoming_link(int fd, uint64_t *file)
{
    AUTO_FD directory = log_directory("incoming");
    return directory < 0 ? directory
                         : checked(linkat(AT_FDCWD, fd_path(fd).text, directory, choose_name(file).text,
                                          AT_SYMLINK_FOLLOW));
}

static int make_file(uint64_t *file)
{
    AUTO_FD directory = log_directory("incoming");
    return log_make_file(directory, choose_name(file).text, O_WRONLY | O_EXCL);
}

static int finish(uint64_t *file, int error)
{
    if (error < 0) {
        incoming_drop(*file);
        *file = 0;
    }
    return MIN(error, 0);
}

int incoming_copy(int fd, uint64_t *file, int64_t *length)
{
    struct stat about;
    if (fstat(fd, &about) == 0 && S_ISLNK(about.st_mode)) {
        g_autoptr(GString) target = read_content(fd, &about, SIZE_MAX);
        *length = target ? (int64_t)target->len : 0;
        return target ? incoming_write(target, file) : -errno;
    }
    AUTO_FD from = checked(open(fd_path(fd).text, O_RDONLY | O_CLOEXEC));
    AUTO_FD to = from < 0 ? from : make_file(file);
    int error = finish(file, to < 0 ? to : copy_content(from, to));
    *length = error ? 0 : lseek(to, 0, SEEK_CUR);
    return error;
}

int incoming_write(const GString *bytes, uint64_t *file)
{
    AUTO_FD to = make_file(file);
    return finish(file, to < 0 ? to : write_all(to, bytes->str, bytes->len));
}

void incoming_drop(uint64_t file)
{
    AUTO_FD directory = file ? log_directory("incoming") : -1;
    if (file)
        unlinkat(directory, incoming_name(file).text, 0);
}
