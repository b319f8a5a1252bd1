/* What this machine, or container, has to allow. */
#include "fs/cli/doctor/doctor.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/prctl.h>

#define FUSERMOUNT_PROFILE "/etc/apparmor.d/fusermount3"
#define CONTAINER_CURE                                                                                       \
    "A container needs --device /dev/fuse --cap-add SYS_ADMIN, and under AppArmor also --security-opt "      \
    "apparmor=unconfined"

static void check_device(void)
{
    AUTO_FD device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (device >= 0)
        doctor_well("/dev/fuse can be opened");
    else if (errno == ENOENT || errno == ENODEV)
        doctor_problem("there is no /dev/fuse. Run: sudo modprobe fuse. " CONTAINER_CURE);
    else
        doctor_problem(
            "cannot open /dev/fuse: %s. Its usual mode is 0666: sudo chmod 0666 /dev/fuse. " CONTAINER_CURE,
            g_strerror(errno));
}

static bool has_admin_capability(void)
{
    g_autoptr(GString) status = process_file(getpid(), "status");
    const char *field = status ? strstr(status->str, "\nCapEff:") : NULL;
    return field && (strtoull(field + strlen("\nCapEff:"), NULL, 16) >> CAP_SYS_ADMIN & 1);
}

static void check_right_to_mount(void)
{
    g_autofree char *helper = g_find_program_in_path("fusermount3");
    g_autoptr(GString) profile = process_file(getpid(), "attr/current");
    struct stat file;
    if (profile && g_str_has_prefix(profile->str, "docker-default (enforce)"))
        doctor_problem("the AppArmor profile docker-default forbids mounting. " CONTAINER_CURE);
    else if (has_admin_capability())
        doctor_well("this user may mount, and needs no fusermount3");
    else if (geteuid() == 0 || prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN, 0, 0, 0) == 0)
        doctor_problem("nothing here may mount, for lack of CAP_SYS_ADMIN. " CONTAINER_CURE);
    else if (!helper)
        doctor_problem("fusermount3 is not installed. Install the package fuse3");
    else if (stat(helper, &file) < 0 || file.st_uid != 0 || !(file.st_mode & S_ISUID))
        doctor_problem("%s is not setuid root, so cannot mount. Reinstall the package fuse3", helper);
    else if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        doctor_problem(
            "fusermount3 cannot mount from this sandbox, which sets no_new_privs. Mount from outside "
            "it, or start the container without no-new-privileges");
    else
        doctor_well("%s can mount for this user", helper);
}

/* Only root can read which profiles are in force, so this is no more than a note. */
static void check_apparmor(const char *root)
{
    const char *const usual[] = {g_get_home_dir(), "/mnt", "/media", "/tmp", "/run/user"};
    bool confined = access(FUSERMOUNT_PROFILE, F_OK) == 0;
    for (size_t i = 0; confined && i < G_N_ELEMENTS(usual); i++)
        confined = !path_within(root, usual[i]);
    if (confined)
        doctor_note(
            "AppArmor may keep fusermount3 from mounting at %s. If it does, move the tree beneath your "
            "home, or add the rules `mount fstype=fuse.axisfs -> \"%s/\",` and `umount \"%s/\",` to "
            "/etc/apparmor.d/local/fusermount3 and run: sudo apparmor_parser -r " FUSERMOUNT_PROFILE,
            root, root, root);
}

static void check_docker(const char *root, const struct mounted *mount)
{
    g_autofree char *docker = g_find_program_in_path("docker");
    if (!docker || (mount && mount->admits_root))
        return;
    g_autofree char *point = text_quote(root), *source = text_quote(mount ? mount->source : root);
    doctor_note(
        "Docker runs as root, so can bind-mount a path in %s only if its mount lets root in. For that, "
        "put the line user_allow_other in /etc/fuse.conf, %sand run: axisfs mount -o allow_root %s %s",
        root, mount ? "unmount, " : "", source, point);
}

/* What stands between a user's mount, here, and root's programs. */
static void check_user_mount(void)
{
    g_autofree char *here = getcwd(NULL, 0);
    if (!here || geteuid() == 0)
        return;
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    const struct mounted *mount = mounts_find_axisfs(mounts, here);
    g_autofree char *root = mount ? g_strdup(mount->point) : tree_root_of(here);
    if (!mount)
        check_apparmor(root);
    check_docker(root, mount);
}

void check_fuse(void)
{
    check_device();
    check_right_to_mount();
    check_user_mount();
}

static long read_limit(const char *file)
{
    g_autofree char *text = NULL;
    return g_file_get_contents(file, &text, NULL, NULL) ? strtol(text, NULL, 10) : G_MAXLONG;
}

void check_inotify(const char *tree, unsigned directories)
{
    /* A user namespace has a limit of its own, besides the machine's. */
    long machine = read_limit("/proc/sys/fs/inotify/max_user_watches");
    long own = read_limit("/proc/sys/user/max_inotify_watches");
    AUTO_FD instance = inotify_init1(IN_CLOEXEC);
    if (instance < 0)
        doctor_problem("this user has no inotify instance left, so a new mount will be slow. Run, for a "
                       "container on its host: sudo sysctl fs.inotify.max_user_instances=1024");
    else if (MIN(machine, own) < directories ||
             (inotify_add_watch(instance, "/", IN_DELETE_SELF) < 0 && errno == ENOSPC))
        doctor_problem(
            "inotify has too few watches for the %u directories of %s, so a mount is slower. Run, for "
            "a container on its host: sudo sysctl %s=%ld",
            directories, tree, own < machine ? "user.max_inotify_watches" : "fs.inotify.max_user_watches",
            MAX(4L * directories, 1048576));
    else
        doctor_well("inotify allows %ld watches, and %s has %u directories", MIN(machine, own), tree,
                    directories);
}
