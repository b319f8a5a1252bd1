#include "fs/agent/process.h"

#include "fs/util/path.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

/* After `unshare --pid` without a new /proc, each number there is some other process's. */
static bool proc_is_ours(void)
{
    static _Atomic bool known;
    if (!known) {
        g_autofree char *status = NULL, *self = g_strdup_printf("\nNSpid:\t%d\n", getpid());
        /* A kernel without pid namespaces has no such line. */
        known = g_file_get_contents("/proc/self/status", &status, NULL, NULL) &&
                (strstr(status, self) || !strstr(status, "\nNSpid:"));
    }
    return known;
}

int process_open(pid_t thread)
{
    if (!proc_is_ours())
        return -1;
    /* The process's own "stat" would add up the times of all its threads. */
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", thread, thread);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool process_read_from(int fd, struct process *process)
{
    /* Field numbers are those of proc(5). */
    enum {
        STATE = 3,
        PARENT = 4,
        GROUP = 5,
        SESSION = 6,
        FLAGS = 9,
        THREADS = 20,
        START = 22,
        STACK = 28,
        CORE = 39,
        ENVIRONMENT = 50,
        LAST = 51
    };
    enum { PF_FORKNOEXEC = 0x40 };
    char text[1280];
    ssize_t size = pread(fd, text, sizeof text - 1, 0);
    if (size <= 0)
        return false;
    text[size] = '\0';
    /* The name may hold anything, parentheses too. */
    char *name = strchr(text, '('), *rest = strrchr(text, ')');
    if (!name || !rest || rest < name)
        return false;
    *rest++ = '\0';
    const char *fields[LAST + 1];
    for (int i = STATE; i <= LAST; i++) {
        if (*rest != ' ')
            return false;
        fields[i] = ++rest;
        rest = strchrnul(rest, ' ');
    }
    *process = (struct process){
        .pid = (pid_t)strtol(text, NULL, 10),
        .parent = (pid_t)strtol(fields[PARENT], NULL, 10),
        .group = (pid_t)strtol(fields[GROUP], NULL, 10),
        .session = (pid_t)strtol(fields[SESSION], NULL, 10),
        .start = strtoll(fields[START], NULL, 10),
        .core = (int)strtol(fields[CORE], NULL, 10),
        /* A first thread that left before the others is a zombie too. */
        .ended = strchr("ZX", *fields[STATE]) && strtol(fields[THREADS], NULL, 10) <= 1,
        .forked = strtoul(fields[FLAGS], NULL, 10) & PF_FORKNOEXEC,
        .image = strtoull(fields[STACK], NULL, 10) ^ strtoull(fields[ENVIRONMENT], NULL, 10) << 16,
    };
    g_strlcpy(process->name, name + 1, sizeof process->name);
    return true;
}

bool process_read(pid_t pid, struct process *process)
{
    AUTO_FD fd = process_open(pid);
    return fd >= 0 && process_read_from(fd, process);
}

enum climb process_climb(struct process *process)
{
    /* A parent that just ended has passed its children on, and a younger one only has its pid. */
    for (int attempt = 0; attempt < 3 && process->parent > 0; attempt++) {
        struct process parent;
        if (process_read(process->parent, &parent) && parent.start <= process->start && !parent.ended) {
            *process = parent;
            return CLIMBED;
        }
        int64_t start = process->start;
        if (!process_read(process->pid, process) || process->start != start || process->ended)
            return CUT_OFF;
    }
    return AT_THE_TOP;
}

GString *process_file(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    AUTO_FD fd = proc_is_ours() ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    return fd < 0 ? NULL : read_all(fd, 16 << 20);
}

long process_field(const GString *text, const char *key)
{
    g_autofree char *label = g_strdup_printf("\n%s:", key);
    const char *line = text ? strstr(text->str, label) : NULL;
    return line ? strtol(line + strlen(label), NULL, 0) : -1;
}

pid_t process_of_thread(pid_t thread)
{
    /* Signal 0 only asks whether the thread leads its group, which most do. */
    if (syscall(SYS_tgkill, thread, thread, 0) == 0)
        return thread;
    g_autoptr(GString) status = process_file(thread, "status");
    return (pid_t)process_field(status, "Tgid");
}

GStrv process_strings(pid_t pid, const char *name)
{
    g_autoptr(GString) text = process_file(pid, name);
    GPtrArray *items = g_ptr_array_new();
    for (size_t at = 0; text && at < text->len; at += strlen(text->str + at) + 1)
        g_ptr_array_add(items, g_strdup(text->str + at));
    g_ptr_array_add(items, NULL);
    return (GStrv)g_ptr_array_free(items, false);
}

static int64_t own_space(void)
{
    static _Atomic int64_t known;
    struct stat space;
    if (!known && stat("/proc/self/ns/pid", &space) == 0)
        known = (int64_t)space.st_ino;
    return known;
}

struct life process_life(const struct process *process)
{
    return (struct life){process->pid, process->start, own_space()};
}

bool life_goes_on(const struct life *life)
{
    struct process process;
    if (life->space != own_space())
        return true;
    if (process_read((pid_t)life->pid, &process))
        return process.start == life->start && !process.ended;
    /* /proc may hide other users' processes, or we may be out of descriptors. */
    return kill((pid_t)life->pid, 0) == 0 || errno != ESRCH;
}

int process_watch(pid_t pid)
{
    return checked(syscall(SYS_pidfd_open, pid, 0));
}

uint64_t boot_id(void)
{
    g_autofree char *id = NULL;
    gsize size = 0;
    g_file_get_contents("/proc/sys/kernel/random/boot_id", &id, &size, NULL);
    return lockdb_hash(LOCKDB_HASH_SEED, id, size);
}

int life_watch(const struct life *life)
{
    AUTO_FD watch = process_watch((pid_t)life->pid);
    return watch >= 0 && life_goes_on(life) ? take_fd(&watch) : checked(eventfd(1, EFD_CLOEXEC));
}
