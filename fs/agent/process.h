/*
 * What /proc says about a process.
 *
 * Reading it waits for an exec in that process, and exec sends FLUSH. So never read it in FLUSH, nor
 * while holding anything that FLUSH or READ needs.
 */
#pragma once

#include "fs/util/base.h"
#include "lockdb/lockdb.h"

struct process {
    pid_t pid, parent, group, session;
    int64_t start;
    int core; /* where it last ran */
    bool ended;
    bool forked; /* still runs its parent's program */
    char name[16];
    uint64_t image; /* changes with exec */
};

/* Opens the status of one thread. Reading it fails once that thread is gone, whoever has its id next. */
int process_open(pid_t thread);
bool process_read_from(int fd, struct process *process);
bool process_read(pid_t pid, struct process *process);
enum climb { CLIMBED, AT_THE_TOP, CUT_OFF };
/* Replaces `process` by its parent. CUT_OFF: it has ended, and its children have other ancestors now. */
enum climb process_climb(struct process *process);
pid_t process_of_thread(pid_t thread);

/* A file of /proc/PID, or NULL. */
GString *process_file(pid_t pid, const char *name);
/* A number from such a file of "Key: value" lines, in C notation, or -1. */
long process_field(const GString *text, const char *key);
/* The items of "cmdline" or "environ". Empty if they cannot be read. */
GStrv process_strings(pid_t pid, const char *name);

struct life process_life(const struct process *process);
/* True unless it is known to have ended. */
bool life_goes_on(const struct life *life);
/* A descriptor that becomes readable when the process ends, or a negative errno. */
int process_watch(pid_t pid);
/* Likewise, but one that is readable at once if it has ended. */
int life_watch(const struct life *life);
/* Changes when the machine restarts. */
uint64_t boot_id(void);

/* users.c. Lists processes as "name (pid), ...", or returns NULL if there are none. */
/* Those that keep the mount with this device busy. */
char *processes_using(dev_t device, pid_t except);
/* Those whose current directory has a path within `point`, but is not on the mount there. */
char *processes_beneath(const char *point, dev_t device);

/* tell.c. Writes a line to a thread's stderr if that can do no harm. Never blocks. True if it did. */
bool tell(pid_t thread, const char *line, const char *tree_root);
