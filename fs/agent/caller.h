/* The process behind a request, and what its ancestors say about it. */
#pragma once

#include "fs/agent/process.h"

enum { PROGRAM_SIZE = 32 };

/* The names that these commands give their process. */
#define COUNTING "axisfs status" /* whose reads are not the agent's */
#define RESTORING "axisfs restore"
#define DISCARDING "axisfs discard"

struct caller {
    pid_t thread, pid;
    struct life life; /* of its process; pid 0 if that cannot be seen */
    struct agent agent;
    struct agent family; /* whose work it makes: the parent of a subagent, and otherwise `agent` */
    /* If set, the caller has no name, and so may change nothing. `problem` is never freed. */
    int error;
    const char *problem;

    struct life command; /* the outermost git that it is or descends from; pid 0 if there is none */
    uint64_t tool_call;  /* see tool_call_of; 0 unless it is `started` */
    bool is_git;
    bool is_difftool; /* the git that copies what a person typed into the work tree */
    bool puts_back;   /* git, `axisfs restore` or `axisfs discard`, which write content from a store */
    bool started;     /* beneath `axisfs start`, or on an --own-view mount */
    bool own_view;    /* of git; see fs/view/view.h */
    char subcommand[PROGRAM_SIZE]; /* of the process itself, if it is git */
    char program[PROGRAM_SIZE];    /* "sed", or for anything in a git command, "git reset" */
};

/* lineage.c. What a process's ancestors say about it, up to the nearest `axisfs run`. */
struct lineage {
    struct process self;
    const struct agent *run;
    const struct program *program; /* the nearest */
    struct life program_life;      /* of its outermost wrapper */
    const char *problem;
    char variable[LOCKDB_NAME_MAX + 2]; /* the nearest AXIS_AGENT_ID; one that is too long stays too long */
    struct life command;
    bool is_git;
    char subcommand[PROGRAM_SIZE];
};

/* `agents` are the tree's, as struct agent_record; NULL if only git is of interest. */
bool lineage_trace(pid_t pid, const GPtrArray *agents, struct lineage *lineage);

/* subagent.c */
#define SUBAGENT_RULE "a subagent's id is 1 to 64 bytes of UTF-8 without control characters or a slash"
/* The nearest AXIS_SUBAGENT that was set beneath the agent's own process, or NULL. */
char *subagent_of(const struct process *process, const struct agent *agent);
/* Makes the caller that subagent of its family. False if the id breaks the rule. */
bool caller_become(struct caller *caller, const char *id);

/* tool_call.c. What the processes of one shell command of an agent share. 0 for the agent program itself. */
uint64_t tool_call_of(const struct lineage *lineage);

/* git_process.c */
bool is_git(const struct process *process);
/* The subcommand of a git process, or "". An alias runs as another process, under the real name. */
char *git_subcommand(pid_t git);
/* What follows that. */
GStrv git_arguments(pid_t git);
/* Whether `git` has handed over to a person by starting `child`. What they run is no part of its command. */
bool git_hands_over(const struct process *git, const struct process *child);

/* wrappers.c. Whether two processes of one program, the first an ancestor of the second, are one agent. */
bool wraps(const struct process *wrapper, const struct process *copy, const GPtrArray *agents);
