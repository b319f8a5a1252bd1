/* The commands. Each takes its own arguments, with its name first, and returns the exit status. */
#pragma once

#include "fs/control/service.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

int command_mount(char **arguments);
int command_unmount(char **arguments);
int command_run(char **arguments);
int command_locks(char **arguments);
int command_lock(char **arguments);
int command_unlock(char **arguments);
int command_wait(char **arguments);
int command_log(char **arguments);
int command_agents(char **arguments);
int command_watch(char **arguments);
int command_doctor(char **arguments);
int command_hook(char **arguments);

/* ---- main.c ---- */

/* Values are taken as bytes, whatever the locale. */
#define OPTION_TEXT(name, value, help, label)                                                                \
    {                                                                                                        \
        name, 0, 0, G_OPTION_ARG_FILENAME, value, help, label                                                \
    }
#define OPTION_FLAG(name, value, help)                                                                       \
    {                                                                                                        \
        name, 0, 0, G_OPTION_ARG_NONE, value, help, NULL                                                     \
    }

/* Parses the options and returns the other arguments. Exits after --help, and after wrong usage. */
GStrv parse_options(char **arguments, const GOptionEntry *options, unsigned fewest, unsigned most);
/* These exit after wrong usage too. */
_Noreturn void usage_error(const char *format, ...) G_GNUC_PRINTF(1, 2);
int64_t duration_option(const char *option, const char *text, int64_t otherwise);
void check_agent_option(const char *name);
void check_intent_option(const char *intent);

/* ---- link.c: reaching a tree. Failures are explained on stderr. ---- */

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
/* Opens the current directory's tree unless its state is open: a tree that had none may have got one. */
bool link_keep_open(struct link *link);
/* Connects to the mount at `point`, saying nothing. Returns 0 or a negative errno. */
int link_connect(struct link *link, const char *point);
/* A tree_uncover. */
char *uncover(const char *path);
/* Takes over `request`. A failure to ask is a reply too. */
json_t *link_ask(struct link *link, json_t *request);
/* Sleeps until some lock ends, or for so many milliseconds. */
void link_await(const struct link *link, int64_t milliseconds);
/* Prints the reply's messages, and returns its exit status. */
int reply_report(const json_t *reply);
int reply_status_of(const json_t *reply);

/* ---- paths.c ---- */

/* The "paths" of a request, or NULL. With `symlinks_too`, a symlink stands for itself besides its target. */
json_t *link_paths(const struct link *link, char **paths, bool symlinks_too);
/* Like path_resolve, but a symlink at the end is left as it is. */
int resolve_entry(const char *path, char **resolved);

/* ---- show.c ---- */

/* Prints a reply's result, as JSON or by `render`. Takes over `reply`, and returns its exit status. */
int show_result(json_t *reply, bool as_json, char *(*render)(const json_t *result));

/* ---- mounting.c ---- */

struct daemon_options;
/* Mounts, replacing a dead mount. With `unless_there`, a live mount at that place is success. */
int start_mount(struct daemon_options *options, bool foreground, bool unless_there);
/* Takes a mount out of the table. Returns 0 or a negative errno. */
int detach_mount(const char *point, bool lazily);
/* What keeps this user from mounting, with the cure, or NULL. */
char *fuse_problem(void);
/* Warns of the processes that a new mount has covered. */
void name_those_beneath(const char *point);

/* ---- background.c ---- */

/* Returns the exit status for `mount`, once the mount answers or has failed. */
int start_in_background(const struct daemon_options *options);
/* All that the process started that way does. */
int background_main(const char *mountpoint);

/* ---- inheritance.c ---- */

/* Resets this process's limits, priorities and ignored signals. */
void shed_inheritance(void);
/* The part of our environment that a daemon and its git need. */
GStrv daemon_environment(void);

/* ---- supervise.c ---- */

/* Runs a command as if it had taken our place, but stays its ancestor and its orphans'. Returns its wait
 * status. */
int supervise(char **command);
/* Ends this process the way that status says. */
int end_alike(int status);

/* ---- bounded.c ---- */

/* The text that `work` returns, or NULL if it crashed or had no answer in time. It runs in a silent child. */
char *run_bounded(char *(*work)(const void *data), const void *data);

/* ---- waiting.c ---- */

/* Repeats `request` until it is no longer refused or the time is up. Returns the exit status. */
int ask_until_free(struct link *link, json_t *request, int64_t milliseconds);
