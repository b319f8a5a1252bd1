#include "fs/mount/ops/operations.h"

#include "fs/mount/ops/handlers.h"

static void on_init(void *unused G_GNUC_UNUSED, struct fuse_conn_info *connection)
{
    unsigned wanted = FUSE_CAP_ASYNC_READ | FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_AUTO_INVAL_DATA |
                      FUSE_CAP_DONT_MASK | FUSE_CAP_POSIX_LOCKS | FUSE_CAP_FLOCK_LOCKS |
                      FUSE_CAP_PARALLEL_DIROPS | FUSE_CAP_READDIRPLUS | FUSE_CAP_READDIRPLUS_AUTO;
    /* Never the writeback cache or passthrough: either lets a write land after its lock has ended. */
    connection->want = connection->capable & (wanted | (mount.for_others ? FUSE_CAP_POSIX_ACL : 0));
    connection->max_write = MIN(connection->max_write, LARGEST_WRITE);
    connection->max_background = 256;
    connection->congestion_threshold = 192;
    /* Protocol 7.39 came with Linux 6.6. */
    mount.direct_writes = connection->proto_minor >= 39;
}

const struct fuse_lowlevel_ops operations = {
    .init = on_init,

    /* These pass the gate through change_run. */
    .open = on_open,
    .create = on_create,
    .mknod = on_mknod,
    .mkdir = on_mkdir,
    .symlink = on_symlink,
    .link = on_link,
    .unlink = on_unlink,
    .rmdir = on_rmdir,
    .rename = on_rename,
    .setattr = on_setattr,
    .setxattr = on_setxattr,
    .removexattr = on_removexattr,

    /* These pass it through handle_change, as ftruncate does. */
    .write = on_write,
    .fallocate = on_fallocate,
    .copy_file_range = on_copy_file_range,

    /* These change no file. No ioctl is passed on. */
    .lookup = on_lookup,
    .forget = on_forget,
    .getattr = on_getattr,
    .access = on_access,
    .readlink = on_readlink,
    .statfs = on_statfs,
    .getxattr = on_getxattr,
    .listxattr = on_listxattr,
    .opendir = on_opendir,
    .readdir = on_readdir,
    .readdirplus = on_readdirplus,
    .fsyncdir = on_fsyncdir,
    .read = on_read,
    .lseek = on_lseek,
    .fsync = on_fsync,
    .flush = on_flush,
    .release = on_release,
    .getlk = on_getlk,
    .setlk = on_setlk,
    .flock = on_flock,
    .ioctl = on_ioctl,
    .poll = on_poll,
};
