/* Writing out a kept version, or a copy of another file. */
#include "fs/cli/work/checkout.h"
#include "fs/history/history.h"
#include "fs/util/path.h"

#include <sys/statvfs.h>

static bool fails(const json_t *row, int error)
{
    g_autofree char *path = json_get_path(row);
    if (error)
        say("cannot write %s: %s", path, g_strerror(-error));
    return error;
}

/* Into `fd`, or into `target` if that is not NULL. */
static bool fetch(struct checkout *checkout, const json_t *row, int fd, GString *target)
{
    const json_t *version = json_object_get(row, "version");
    g_autoptr(GChecksum) sum = g_checksum_new(HISTORY_HASH);
    gsize size = 1;
    for (json_int_t offset = 0; size && offset < json_integer_value(json_object_get(version, "size"));
         offset += (json_int_t)size) {
        g_autoptr(json_t) reply =
            link_ask(&checkout->link, json_pack("{ss ss sI}", "do", "content", "version",
                                                json_text(version, "version"), "offset", offset));
        if (reply_report(reply) != STATUS_DONE)
            return false;
        g_autofree guchar *bytes = g_base64_decode(json_text(reply, "result"), &size);
        g_checksum_update(sum, bytes, (gssize)size);
        if (target)
            g_string_append_len(target, (const char *)bytes, (gssize)size);
        else if (fails(row, write_all(fd, bytes, size)))
            return false;
    }
    g_autofree char *path = json_get_path(row);
    bool whole = same(g_checksum_get_string(sum), json_text(version, "hash"));
    if (!whole)
        say("the kept version of %s is damaged, or has just expired. To check the others, run: axisfs doctor",
            path);
    return whole;
}

static bool copy_link(struct checkout *checkout, const json_t *row, const char *file, const char *place)
{
    g_autofree char *read = file ? g_file_read_link(file, NULL) : NULL;
    g_autoptr(GString) target = g_string_new(read);
    return (file || fetch(checkout, row, -1, target)) && !fails(row, checked(symlink(target->str, place)));
}

static int copy_from(const char *file, int to)
{
    AUTO_FD from = checked(open(file, O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
    return from < 0 ? from : copy_content(from, to);
}

/* On a disk that the copy has filled, the mount could not even note its removal. */
static int check_room(int fd, off_t size)
{
    struct statvfs disk;
    if (fstatvfs(fd, &disk) < 0 || !disk.f_blocks)
        return 0;
    return (geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize < (uint64_t)size ? -ENOSPC : 0;
}

bool copy_out(struct checkout *checkout, const json_t *row, const char *place)
{
    const json_t *version = json_object_get(row, "version");
    g_autofree char *file = json_get_path(json_object_get(row, "file"));
    struct stat was = {.st_mode = (mode_t)json_integer_value(json_object_get(version, "mode")),
                       .st_uid = (uid_t)json_integer_value(json_object_get(version, "uid")),
                       .st_size = json_integer_value(json_object_get(version, "size"))};
    if (file && lstat(file, &was) < 0) {
        say("cannot read %s: %s", file, g_strerror(errno));
        return false;
    }
    if (S_ISLNK(was.st_mode))
        return copy_link(checkout, row, file, place);
    int fd = checked(open(place, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (fails(row, MIN(fd, 0)))
        return false;
    bool done = !fails(row, check_room(fd, was.st_size)) &&
                (file ? !fails(row, copy_from(file, fd)) : fetch(checkout, row, fd, NULL));
    bool same_user = was.st_uid == geteuid() || fchown(fd, was.st_uid, (gid_t)-1) == 0;
    /* Some disks have no modes. */
    fchmod(fd, was.st_mode & (same_user ? 07777 : 0777));
    int error = checked(close(fd));
    return done && !fails(row, error);
}
