/*
 * The commands, which main.c chooses among. Each takes its own arguments, with its name first, explains its
 * failures on stderr, and returns an `enum status`. main.c flushes stdout afterwards.
 */
#pragma once

#include "fs/control/service.h"

int command_mount(char **arguments);
int command_unmount(char **arguments);
int command_mounts(char **arguments);
int command_restart(char **arguments);
int command_start(char **arguments);
int command_run(char **arguments);
int command_locks(char **arguments);
int command_lock(char **arguments);
int command_unlock(char **arguments);
int command_wait(char **arguments);
int command_log(char **arguments);
int command_agents(char **arguments);
int command_status(char **arguments);
int command_diff(char **arguments);
int command_commit(char **arguments);
int command_discard(char **arguments);
int command_history(char **arguments);
int command_restore(char **arguments);
int command_share(char **arguments);
int command_watch(char **arguments);
int command_doctor(char **arguments);
int command_hook(char **arguments);
