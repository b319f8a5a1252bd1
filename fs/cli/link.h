/*
 * A command's way to its tree: the control file of a mount, or the state itself where nothing is mounted.
 *
 * Declare an AUTO_LINK as NO_LINK, open it, and ask. Each reply is the caller's, and goes to reply_report.
 * Only one link in a process can have the state open, since that sets `guard`. Failures are explained on
 * stderr unless a function says otherwise.
 */
#pragma once

#include "fs/control/service.h"

/* Owns all that it points to. For one thread at a time. */
struct link {
    int control; /* -1 for a tree that is not mounted here */
    char *point, *root, *prefix;
    json_t *about;
    struct tree *tree; /* of a tree that is not mounted here */
};

void link_close(struct link *link);
#define AUTO_LINK __attribute__((cleanup(link_close))) struct link
#define NO_LINK                                                                                              \
    {                                                                                                        \
        .control = -1                                                                                        \
    }

enum link_need { NEED_MOUNT, NEED_STATE };

/* Finds the tree from `path`, or from the current directory if that is NULL. */
bool link_open(struct link *link, const char *path, enum link_need need);
/* Opens the tree around a resolved path that is outside every mount, saying nothing. */
bool link_open_state(struct link *link, const char *path, char **why);
/* Gives a git repository that has never been mounted its state. */
bool link_make_state(struct link *link);
/* Opens the current directory's tree unless its state is open: a tree that had none may have got one. */
bool link_keep_open(struct link *link);
/* Call before asking about work or its history, which in a tree that is not mounted takes git. */
void link_prepare_work(const struct link *link);
/* Connects to the mount at `point`, saying nothing. Returns 0 or a negative errno. */
int link_connect(struct link *link, const char *point);
/*
 * Sets `pid` to the process that the mount ends with: its supervisor, or the first release's only one.
 * Returns a descriptor from process_watch, or a negative one if that cannot be seen from here.
 */
int link_watch_daemon(const struct link *link, pid_t *pid);
/* A tree_uncover. */
char *uncover(const char *path);
/* Takes over `request`. A failure to ask is a reply too. */
json_t *link_ask(struct link *link, json_t *request);
/* Sleeps until some lock ends, or for so many milliseconds. */
void link_await(const struct link *link, int64_t milliseconds);
/* Prints the reply's messages, and returns its exit status. */
int reply_report(const json_t *reply);
int reply_status_of(const json_t *reply);
