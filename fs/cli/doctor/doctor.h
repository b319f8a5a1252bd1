/* The checks of `axisfs doctor`. Each prints its findings. */
#pragma once

#include "fs/control/service.h"
#include "fs/tree/mounts.h"

void doctor_well(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Like doctor_problem, for what may or may not matter to this user. It leaves the exit status alone. */
void doctor_note(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* The format gives the problem and then, from the first ". " on, its cure. */
void doctor_problem(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* machine.c */
void check_fuse(void);
void check_inotify(const char *tree, unsigned directories);

/* packages.c */
void check_packages(const char *root, const char *here);

/* rules.c. `git_dir` is NULL without git. */
void check_rules(const char *root, const char *git_dir);

/* tree.c. check_mount says whether the mount answers. */
bool check_mount(const struct mounted *mount);
void check_unmounted(const char *root);
