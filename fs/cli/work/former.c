/* The history cannot serve for this: it has no times, and not every file. */
#include "fs/cli/work/former.h"

/* So that few descriptors are needed, and nothing large is copied in vain. */
enum { SMALL = 256 << 10 };

struct former former_at(const char *path, const char *place)
{
    struct former former = {g_strdup(path), .fd = -1};
    AUTO_FD found = checked(open(place, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    former.error = found == -ENOENT ? 0 : MIN(found, 0) ?: checked(fstat(found, &former.file));
    mode_t mode = former.file.st_mode;
    if (S_ISREG(mode) && former.file.st_size > SMALL) {
        former.fd = checked(open(place, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
        former.error = MIN(former.fd, 0);
    } else if (S_ISREG(mode) || S_ISLNK(mode)) {
        former.bytes = read_content(found, &former.file, SIZE_MAX);
        former.error = former.bytes ? 0 : -errno;
    }
    return former;
}

void former_clear(void *data)
{
    struct former *former = data;
    g_free(former->path);
    if (former->bytes)
        g_string_free(former->bytes, true);
    close_fd(&former->fd);
}

static int make(const struct former *former, const char *place)
{
    mode_t mode = former->file.st_mode;
    if (S_ISDIR(mode))
        return checked(mkdir(place, 0700));
    if (S_ISLNK(mode))
        return checked(symlink(former->bytes->str, place));
    if (!S_ISREG(mode))
        return checked(mknod(place, mode, former->file.st_rdev));
    AUTO_FD to = checked(open(place, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (to < 0)
        return to;
    return former->bytes ? write_all(to, former->bytes->str, former->bytes->len)
                         : copy_content(former->fd, to);
}

int former_remake(const struct former *former, const char *place)
{
    const struct stat *file = &former->file;
    int error = make(former, place);
    if (error)
        return error;
    /* Some disks have none of these. */
    bool same_user = lchown(place, file->st_uid, file->st_gid) == 0 || file->st_uid == geteuid();
    fchmodat(AT_FDCWD, place, file->st_mode & (same_user ? 07777 : 0777), AT_SYMLINK_NOFOLLOW);
    utimensat(AT_FDCWD, place, (struct timespec[]){file->st_atim, file->st_mtim}, AT_SYMLINK_NOFOLLOW);
    return 0;
}
