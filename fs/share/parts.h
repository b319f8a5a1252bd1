/* What the files of the sharing have in common. Nothing outside includes this. */
#pragma once

#include "fs/gate/gate.h"
#include "fs/gate/section.h"
#include "fs/share/sharing.h"
#include "fs/util/path.h"
#include "fs/util/text.h"
#include "lockdb/grants.h"

enum { MEMBER_ID_SIZE = 17 };

/* ---- choice.c ---- */

/* Constant, and never freed. */
struct choice {
    const char *where, *project;
    const char *salt;    /* of the trees' ids, so that no grant outlasts the choice */
    const char *problem; /* if set, every claim fails with it */
    int64_t ttl;
    char own[MEMBER_ID_SIZE], clone[MEMBER_ID_SIZE]; /* the ids of the mounted tree and of its repository */
};

/* NULL while sharing is off. */
const struct choice *choice_now(void);
/* Looks at the file again. */
const struct choice *choice_read(void);
struct choice choice_new(const char *where, const char *project, const char *salt);
/* NULL turns sharing off. */
int choice_write(const struct choice *choice, char **why);
/* The main tree's state, where the choice and the worktrees' store are. No mount shows it. */
int choice_open_directory(bool makes);

static inline bool is_local(const struct choice *choice)
{
    return same(choice->where, WORKTREES);
}

/* ---- links.c ---- */

int link_make(const struct choice *choice, bool prepares, int64_t deadline, struct shared_link **link);
/* An idle link, or a new one unless `deadline` is SHARED_NO_WAIT. Fails at once while the store is silent. */
int link_take(const struct choice *choice, int64_t deadline, struct shared_link **link, char **why);
/* Takes the result of using it, and returns 0, or -ENOLINK with `why`. */
int link_give(const struct choice *choice, struct shared_link *link, int error, char **why);
/* Takes the result of the listener's last try. */
void links_note_health(const struct choice *choice, int error);

/* ---- member.c: one work tree, which is the mounted tree or a linked worktree inside it ---- */

struct member {
    const struct choice *choice;
    char *root; /* NULL if there is no such member */
    char id[MEMBER_ID_SIZE];
};

void member_clear(struct member *member);
#define AUTO_MEMBER __attribute__((cleanup(member_clear))) struct member

void make_id(const char *salt, int directory, char *id);
/* `root` is that of any repository in the tree, or NULL. */
struct member member_at(const struct choice *choice, const char *root);
/* The one that a file or directory lies in, or is. */
struct member member_around(const struct choice *choice, const char *path);
/* All, as struct member. The mounted tree is the first. */
GArray *members_of(const struct choice *choice);
/* The ids of all the repository's worktrees, wherever they are. NULL if they cannot be listed. */
GHashTable *worktree_ids(const struct choice *choice);
/* `path` is one of the tree. */
char *member_key(const struct member *member, const char *path);

/* ---- position.c: where a member's HEAD is, and what follows from that ---- */

struct position {
    struct shared_tree tree;
    char *place, *branch, *head; /* `head` is "" before the first commit */
    bool prepared;               /* is_left_out can tell */
    bool readable;               /* head_find can tell; only known once it is prepared */
    bool announced;              /* the store knows the branch and the place */
};

struct position position_of(const struct member *member);
void position_clear(struct position *position);
#define AUTO_POSITION __attribute__((cleanup(position_clear))) struct position
/* Takes nothing on trust. */
struct position position_afresh(const struct member *member);
/* Like position_of, and reads the patterns that HEAD has. Outside the critical section. */
struct position position_prepare(const struct member *member);
void position_note_announced(const struct member *member, const struct position *position);
/* Moves when a shallow clone gets more history, and is 0 once it has all. */
uint64_t shallow_mark(void);
/* Whether the team leaves a path of the tree out of sharing. */
bool is_left_out(const struct member *member, const char *path, bool directory);

/* The id of what HEAD has at a path of the member, if that can be told at once; or NULL. */
char *blob_in_head(const struct member *member, const char *name);

/* What is known of whether a HEAD has a commit, or the content of the committed claim with that token. */
enum verdict_on_id { ID_UNKNOWN, ID_MERGED, ID_UNMERGED };
enum verdict_on_id position_verdict(const struct member *member, const struct position *position,
                                    const char *id);
void position_note_verdict(const struct member *member, const struct position *position, const char *id,
                           bool merged);
/* As struct shared_request takes it. */
GString *position_merged(const struct member *member, const struct position *position);

/* ---- ancestry.c: questions to git, which stays out of the mount. A deadline may be 0. ---- */

/* What comes from another machine must be one before it goes into git's arguments. */
bool is_object_id(const char *text);
/* Those of `commits` that a commit or ref has, or if that is NULL any branch. NULL if git cannot tell. */
GHashTable *commits_within(GHashTable *commits, const char *head, int64_t deadline);

struct change_of_file {
    char *path, *blob;
    char *commit, *parent, *source; /* `source` is the tip from which it was reached */
};

/* What the commits that `range` selects have changed, newest first. NULL if git cannot tell. */
GPtrArray *changes_in(const char *const *range, int64_t deadline);

/* ---- merged.c ---- */

/* Removes from `claims` the committed ones that HEAD has, adding them to `list` unless that is NULL. */
void drop_merged(const struct member *member, const struct position *position, GPtrArray *claims,
                 GString *list, int64_t deadline);

/* ---- asking.c ---- */

struct asking {
    struct grant *grant; /* with a `since` if the tree has it already */
    struct shared_request request;
    char *blob;
    GString *merged;
};

/* `path` is one of the tree. */
struct grant *grant_new(const struct member *member, const char *path, enum shared_kind kind,
                        const char *holder, const char *intent);
/* Takes over `grant`. */
struct asking *asking_new(struct grant *grant, bool takes);
void asking_free(struct asking *asking);
typedef struct asking Asking;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Asking, asking_free)
/* What is in its way, once it was asked for; or NULL. */
struct shared_claim *asking_blocker(const struct asking *asking);

/* Outside the critical section. `deadline` may be 0. Returns 0 whether they are granted or not. */
int ask_for(const struct member *member, struct asking **askings, unsigned count, int64_t deadline,
            char **why);
/* Inside it: true if the worktrees' store could grant it without any wait. */
bool ask_at_once(const struct member *member, const struct position *position, struct lease lease,
                 struct asking *asking);
/* Outside it. Returns 1 if the epoch is a new one. */
int renew_lease(const struct member *member, struct shared_link *link);
/* Inside it: the lease, with epoch 0 if changes cannot rely on it. */
struct lease running_lease(const struct member *member);

/* ---- gate.c ---- */

extern const struct sharing_hooks gate_hooks;

/* ---- listing.c ---- */

/* shared_others, less what the member has merged. */
int list_unmerged(const struct member *member, bool only_committed, char **after, GPtrArray **claims,
                  char **why);

/* ---- mail.c ---- */

/* Gives up what was forced, and tells holders who waits. */
int read_mail(const struct member *member, struct shared_link *link);
/* Sends the next of what sharing_report has gathered. */
int send_report(const struct choice *choice, struct shared_link *link);

/* ---- listener.c ---- */

/* With `doubts`, it tries whether the store still answers. */
void listener_wake(bool doubts);
void note_news(void);

/* ---- tender.c ---- */

/* Why the claims have to be looked at. */
enum errand {
    TEND_CHANGE = 1,   /* a file has changed under its grant */
    TEND_LOCKS = 2,    /* locks have come or gone */
    TEND_WORK = 4,     /* files have changed that have no grant */
    TEND_COMMITS = 8,  /* a ref has moved */
    TEND_CLASHES = 16, /* another tree has released something */
    TEND_AUDIT = 32,   /* the store may differ from the grants */
    TEND_LOST = 64,    /* a claim got no answer, and may yet arrive */
    TEND_LAST = 128,   /* the mount has ended */
    TEND_ALL = TEND_WORK | TEND_COMMITS | TEND_CLASHES | TEND_AUDIT,
};

/* May be called anywhere. */
void tend_later(unsigned errands);
void tender_start(void);
void tender_stop(void);

/* ---- work.c, survey.c and commits.c. They wait for git and the store. ---- */

struct work_item {
    char *path;
    int64_t seen; /* since when git has listed it, with HEAD where it is */
    bool passed;  /* it is not to be claimed */
    bool steady;  /* it is no passing state of a git command */
};

/* What one survey of a member leaves to the next, which could do without. */
struct findings {
    GHashTable *work; /* key -> struct work_item; NULL before the first */
    int64_t time;     /* just before git was asked */
    char *head;
    GHashTable *lost; /* token -> since when another worktree's claim has been due to end */
};

void findings_free(struct findings *findings);
/* False if git cannot tell. */
bool find_work(const struct member *member, const struct position *position, struct findings *findings);
/* Gives each grant that has no holder the owner of its file. */
void name_owners(const struct member *member, const GPtrArray *grants);
/* Brings the member's claims in line with its locks, work and commits. Returns the errands that are left. */
unsigned survey(const struct member *member, struct findings *findings, unsigned errands, bool *clashes);

/*
 * Adds to `committed` what has been committed under `grants` and is not among `claims`, which are from
 * shared_own. With `checks_all`, adds to `ended` those of `claims` that no longer hold. False if git cannot
 * tell.
 */
bool review_commits(const struct member *member, const struct position *position, const GPtrArray *grants,
                    const GPtrArray *claims, bool checks_all, GPtrArray *committed, GPtrArray *ended);
