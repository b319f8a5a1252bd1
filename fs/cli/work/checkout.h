/* What the commands about work share. Failures are explained on stderr. Paths are relative to the tree's
 * root. */
#pragma once

#include "fs/cli/link.h"

/* ---- checkout.c ---- */

struct checkout {
    struct link link;
    json_t *paths;    /* that narrow the command; none for the whole tree */
    const char *root; /* of the tree, through the mount if that covers it */
    bool has_git;
    char *inner;       /* the repository around the current directory: "" for the tree's own */
    char *top;         /* its place */
    char *scratch;     /* a temporary directory, once one is needed */
    GStrv environment; /* of git */
    char *caller;      /* its name, after work_list */
};

void checkout_close(struct checkout *checkout);
#define AUTO_CHECKOUT __attribute__((cleanup(checkout_close))) struct checkout

bool checkout_open(struct checkout *checkout, char **paths, enum link_need need);
/* Whether the command's paths take in this one. */
bool checkout_covers(const struct checkout *checkout, const char *path);
/* A name in the temporary directory, or NULL. */
char *checkout_scratch(struct checkout *checkout, const char *name);
/* Sends a request for each page of `rows`, which have paths, and adds what comes back to each row. */
int checkout_ask(struct checkout *checkout, json_t *request, json_t *rows);

/* ---- git.c ---- */

bool git_is_there(const struct checkout *checkout, const char *command);
void git_setenv(struct checkout *checkout, const char *name, const char *value);
/* Runs git in `top`. Its output goes to `output`, or to stdout if that is NULL. True if it succeeds. */
bool git_call(const struct checkout *checkout, const GString *input, GString *output,
              const char *const *arguments);
#define GIT_CALL(checkout, input, output, ...)                                                               \
    git_call(checkout, input, output, (const char *const[]){__VA_ARGS__, NULL})
/* Its one line of output, or NULL. */
char *git_answer(const struct checkout *checkout, const char *const *arguments);
#define GIT_ANSWER(checkout, ...) git_answer(checkout, (const char *const[]){__VA_ARGS__, NULL})
/* A row's path as that git names it. */
char *git_name(const struct checkout *checkout, const json_t *row);
/* Those of `rows`, each after `prefix` and ended by a NUL. Only those with this "change", unless it is NULL.
 */
GString *git_paths(const struct checkout *checkout, const json_t *rows, const char *prefix,
                   const char *change);
/* For --pathspec-from-file. Not GIT_LITERAL_PATHSPECS, which hooks would inherit. */
#define LITERALLY ":(top,literal)"
#define FROM_INPUT "--pathspec-from-file=-", "--pathspec-file-nul"
/* Has git use a temporary index that holds HEAD, and write no object to the repository. Returns HEAD's tree.
 */
char *git_set_apart(struct checkout *checkout);
/* Brings the index in line with these files. */
bool git_stage(const struct checkout *checkout, const json_t *rows);

/* ---- listing.c ---- */

/* The work that the command's paths cover, as {path, change, owner, intent, live, holder, waiting}, or NULL.
 */
json_t *work_list(struct checkout *checkout, bool with_bases);
/* The part that belongs to `name`, or to the caller if that is NULL. NULL if there is no such agent. */
json_t *work_of(struct checkout *checkout, const char *name, bool with_bases);

/* ---- putting.c ---- */

/* Each row has a "path", and "version", "file" or "remove" to say what is to be there. Changes all or none.
 */
int put_files(struct checkout *checkout, json_t *rows);

/* ---- copying.c ---- */

/* Makes a new file at `place` with the content and mode that such a row asks for. */
bool copy_out(struct checkout *checkout, const json_t *row, const char *place);
