/* The agent programs that are known without being told. */
#pragma once

#include "fs/util/base.h"

/* Set by `axisfs start`, to the launch's private directory or to "-". */
#define LAUNCH_VARIABLE "AXIS_LAUNCH"

struct program {
    const char *name;
    const char *paths[3];   /* parts of the path of its executable or script, where that has another name */
    const char *helpers[4]; /* patterns of a first argument that makes it a tool, not an agent */
    /* An argument that makes it one server for several sessions, which cannot be told apart. */
    const char *shared_server, *shared_server_cure;
};

/* The program that a command line starts, or NULL. A program that runs itself as a tool is none. */
const struct program *program_of(char **arguments);
/* Which argument names the program: 0, or that of an interpreter's script. */
unsigned program_place(char **arguments);
/* The id of the subagent whose command has this environment, or NULL. It points into `environment`. */
const char *subagent_in(char **environment);
