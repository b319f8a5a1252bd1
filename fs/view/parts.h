/* What the files of the view share. Nothing outside includes this. */
#pragma once

#include "fs/gate/gate.h"
#include "fs/git/index.h"
#include "fs/view/view.h"

/* ---- hidden.c ---- */

struct hidden_file {
    const char *path, *name; /* in the tree; in the repository */
    const char *owner;
    bool live;
    bool by_lock;       /* the file is as its owner found it, so only what is staged can be work */
    bool passed;        /* over by the caller's rebase */
    bool among_tracked; /* it is new, in a directory that the index has */
    bool behind;        /* a submodule that has not followed its owner's move of HEAD */
    const char *commit; /* that a submodule has checked out; NULL for a file */
    mode_t head_mode;   /* 0 if HEAD lacks it */
    uint8_t head_id[INDEX_ID_MAX];
    struct stat file; /* its mode is 0 if there is none; a directory is a repository */
};

/* Others' work in one repository, at one moment. Constant. */
struct hidden {
    GArray *files; /* by path */
    GStringChunk *texts;
    _Atomic unsigned users;
};

#define FOR_EACH_HIDDEN(file, hidden)                                                                        \
    for (const struct hidden_file *file = (const struct hidden_file *)(hidden)->files->data;                 \
         (file) && (file) < (const struct hidden_file *)(hidden)->files->data + (hidden)->files->len;        \
         (file)++)

/* `index` is the real one. Without `waits`, git is not asked, and more may count as hidden. */
struct hidden *hidden_find(const struct caller *caller, const char *root, const struct index *index,
                           bool waits);
/* Removes from `names` those for which the index has what HEAD has. Waits for git. */
void keep_staged(const char *root, const struct index *index, GPtrArray *names);
struct git_process;
/* The same of these names at least, or of all if that is NULL. It may be more than the process was shown. */
struct hidden *hidden_among(const struct caller *caller, const struct git_process *process,
                            const GPtrArray *names);
/* may_hide, or the caller's rebase passes over files there, or may. */
bool may_hide_in(const struct caller *caller, const char *root);
bool is_staged(const struct hidden_file *file, const struct index *index);
struct hidden *hidden_none(void);
/* While it is being made. Returns the file at that path, which is added unless it is there. */
struct hidden_file *hidden_add(struct hidden *hidden, const char *root, const char *path, const char *owner,
                               GHashTable *others);
/* Sets `head_id` from the digits that `id` starts with. */
void hidden_set_id(struct hidden_file *file, const char *id);
void hidden_sort(struct hidden *hidden);
struct hidden *hidden_share(struct hidden *hidden);
void hidden_release(struct hidden *hidden);
typedef struct hidden Hidden;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hidden, hidden_release)
/* The file at the path or, with `beneath`, one in it. May be NULL. */
const struct hidden_file *hidden_at(const struct hidden *hidden, const char *path, bool beneath);

/* ---- candidates.c ---- */

/* The agents whose work is hidden from the caller, as lockdb_others has them. Outside the section. */
GHashTable *others_of(const struct caller *caller);
/* Cheap. False only if nothing is hidden from the caller. */
bool may_hide(const struct caller *caller);
/* Of `paths`, or of all if that is NULL. Some of them may have been committed. */
struct hidden *find_candidates(const struct caller *caller, const char *root, const GPtrArray *paths);

/* ---- findings.c ---- */

/* Moves when the holder takes or loses a lock. 0 if that cannot be told. Outside the critical section. */
uint64_t findings_state_of_locks(int64_t holder);
/* NULL unless they were found in that state, and lately. */
struct hidden *findings_recall(const char *owner, uint64_t state);
void findings_remember(const char *owner, uint64_t state, struct hidden *candidates);

/* ---- nested.c: repositories inside this one ---- */

/* Inside the critical section. Notes who makes or moves one. */
void nested_note(const struct change *change);
/* Outside it. The caller moves HEAD to a commit that lacks this submodule. */
void nested_note_left(const struct caller *caller, const char *path);
bool others_have_nested(GHashTable *others);
/* Adds those that may be others' work. */
void add_repositories(const struct caller *caller, struct hidden *hidden, const char *root,
                      const struct index *index, GHashTable *others);
/* Of such a one, or of a submodule. */
bool nested_is_work(const struct hidden_file *file, const struct index *index);
/* The repository of another's making that the path lies in, or NULL. */
const struct hidden_file *nested_around(const struct hidden *hidden, const char *path);

/* ---- command.c: what a git command is, going by its arguments ---- */

enum command_trait {
    TAKES_TURN = 1,
    NAMES_FILES = 2,    /* changes the files that its arguments name */
    NAMES_BRANCHES = 4, /* but those may be branches too */
    MOVES_FILES = 8,    /* to those of another commit */
    OPERATES = 16,      /* may stop half way, as a merge does */
    CONCLUDES = 32,     /* would finish or abandon such an operation */
    COMMITS = 64,
    REFRESHES = 128, /* writes the index only to save time later */
    SEES_ALL = 256,  /* has to know every object that the index needs */
    STASHES = 512,
    UNSTASHES = 1024, /* `entry` says which */
    AMENDS = 2048,
    MEANS_OWN = 4096, /* names no stash entry */
    RESTAGES = 8192,  /* may make work without writing a file */
    ONLY_LISTS = 16384,
    RESUMES = 32768, /* an operation that has stopped: --continue, --skip or --abort */
    QUITS = 65536,
};

enum { EVERY_ENTRY = -1, NO_ENTRY = -2 };

struct command {
    unsigned traits;
    int entry;
    GPtrArray *paths; /* that the arguments may name */
};

/* Of the subcommand, whatever its arguments. */
unsigned traits_of(const char *subcommand);
struct command command_read(const struct caller *caller, const char *root);
/* Whether the disk or HEAD has the path. */
bool is_known(const char *root, const char *path);

/* ---- process.c ---- */

struct git_process {
    /* Constant. */
    struct life life;
    int watch;
    char *directory; /* its git directory; NULL if it has opened no HEAD */
    char *root;      /* NULL if that has no work tree here */
    bool hides;
    struct command command;

    /* Guarded by process.c's mutex. */
    unsigned users;
    struct hidden *hidden; /* as it last saw; NULL before */
    struct hidden *shown;  /* as it first did */
    struct hidden *known;  /* as a rebase knew when it last locked the index; NULL before */
    GHashTable *left_out;  /* names whose entries in the index are not its to write */
    GPtrArray *turns;      /* git directories, of an outermost git */
    GHashTable *litter;    /* path -> inode key, of files to remove when it ends */
    struct process_notes *notes;

    _Atomic bool served;     /* an index other than the real one */
    _Atomic bool knows_new;  /* that index has others' new files, so info/exclude need not */
    _Atomic bool passes;     /* it is a rebase that has been told of a sparse checkout */
    _Atomic unsigned closed; /* how often it has closed index.lock since it made an autostash */

    /* Guarded by the critical section. */
    char *spared; /* the last hidden file that it has tried to remove since it wrote the index */
};

/* Loads those of a predecessor. */
void processes_open(void);
void processes_start(void);
void processes_stop(void);
bool processes_stopping(void);
bool processes_any(void);
/* NULL if it is not known. */
struct git_process *process_find(const struct life *life);
/* Takes over all that `made` points to. NULL if the process has ended. */
struct git_process *process_add(struct git_process made);
void process_release(struct git_process *process);
typedef struct git_process GitProcess;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GitProcess, process_release)

struct hidden *process_hidden(struct git_process *process);
struct hidden *process_shown(struct git_process *process);
struct hidden *process_known(struct git_process *process);
void process_locks_index(struct git_process *process);
void process_was_served(struct git_process *process);
/* Also leaves those files out. */
void process_saw(struct git_process *process, struct hidden *hidden);
void process_leave_out(struct git_process *process, const char *name);
/* With NULL, whether it leaves out any. */
bool process_leaves_out(struct git_process *process, const char *name);
GPtrArray *process_left_out(struct git_process *process);
/* For when the caller's outermost git ends. False if it had been noted. */
bool command_note_turn(const struct caller *caller, const char *directory);
void command_note_litter(const struct caller *caller, const char *path);

/* ---- inherit.c. With process.c's mutex, once others can find the process. ---- */

enum process_note {
    NOTE_DIRECTORY = 1,
    NOTE_ROOT,
    NOTE_PATH,
    NOTE_LEFT_OUT,
    NOTE_TURN,
    NOTE_LITTER,
    NOTE_SERVED
};

void process_notes_start(struct git_process *process);
/* Until this, a successor does not know the process, and so has it wait for its turn and meet the guards. */
void process_notes_commit(struct git_process *process);
void process_note(struct git_process *process, enum process_note kind, const char *text);
void process_notes_free(struct git_process *process);
/* Fills in a process that has only its empty tables. */
void process_notes_load(struct git_process *process, struct process_notes *notes);

/* ---- view.c ---- */

/* The caller's process, if others' work is hidden from it; or NULL. */
struct git_process *viewer(const struct caller *caller);
bool is_index(const struct git_process *process, const char *path);
/* Finds what to hide from the process, and notes that. Sets `index` and `fd` as real_index does. */
struct hidden *view_look(const struct caller *caller, struct git_process *process, struct index **index,
                         int *fd, bool waits);

/* ---- derive.c ---- */

/* The real index. `fd` is negative and the index empty if there is none. NULL if it is not understood. */
struct index *real_index(const struct git_process *process, int *fd);
/* These two return a descriptor, or -ENODATA if the real file will do. */
int derive_index(struct git_process *process, struct index *index, int real, const struct hidden *hidden);
int derive_exclude(const struct git_process *process, const struct hidden *hidden, int real);
/* Starts a line that matches this file alone. */
void append_pattern(GString *text, const char *sign, const char *name);
/* Puts others' real entries back into the index that the caller has written to `fd`. -EXDEV: they lie in a
 * sparse directory that has changed. */
int put_back_entries(const struct caller *caller, struct git_process *process, int fd);

/* ---- served.c ---- */

enum { LARGEST_TEXT = 64 << 20 };

/* A file with these bytes, and the owner, mode and times of `like`. Returns the descriptor. */
int serve(const GString *bytes, const struct stat *like);
int serve_index(const struct index *index, const struct stat *like);
/* A descriptor of the file that was made from exactly these ingredients, if that is still kept. */
int served_find(GBytes *recipe);
void served_keep(GBytes *recipe, int fd);
void served_forget(void);

/* ---- turn.c ---- */

int turn_take(const struct caller *caller, const char *directory, bool (*gives_up)(void *data), void *data,
              struct refusal *refusal);
/* Inside the critical section. */
bool turn_is_anothers(const struct caller *caller, const char *directory);

/* ---- lock_files.c: git's own ---- */

/* Inside the critical section. */
void lock_file_note(const struct change *change);
int lock_file_check(struct change *change, const struct end *end);
/* Outside it. Removes those whose git has died. Returns those that are in the way, as struct use. `unknown`
 * says whether there is an index.lock that no mount has seen being made. */
GPtrArray *lock_files_clear(const struct caller *caller, const char *directory, bool *unknown);
/* Whether that process is the caller, or one of its ancestors. */
bool is_above(const struct caller *caller, const struct life *life);

/* ---- The guards. Outside the critical section, and free to wait for git. ---- */

/* A new index or ref that is being closed. */
struct flush {
    const struct caller *caller;
    struct git_process *process;
    const char *path;
    int fd;
    struct refusal *refusal;
    const struct hidden *shown; /* what was hidden as the process began; may be NULL */
};

/* "merge", "rebase" or the like, or NULL. */
const char *unfinished_operation(const char *root);
/* The line in a file of the git directory, or NULL. */
char *operation_file(const char *root, const char *name);
/* Who began the last operation there, if that is another agent; or NULL. */
char *other_operating(const struct caller *caller, const char *directory, bool *live);
/* Whether the value of a ref is an id. */
bool is_commit(const char *value);
/* The branch that a rebase will return to, or NULL. */
char *rebased_branch(const char *root);
int guard_unfinished(const struct caller *caller, const struct git_process *process, struct refusal *refusal);
/* Removes from `locks` those of the agent whose operation is unfinished. */
void keep_operating(const char *root, GPtrArray *locks);
/* As a command begins. */
int guard_operation(const struct caller *caller, const struct git_process *process, struct refusal *refusal);
int guard_stash(const struct caller *caller, const struct git_process *process, struct refusal *refusal);
/* As a new index or ref is closed. */
int guard_flush(const struct caller *caller, const char *path, int fd, struct refusal *refusal);
int guard_index(const struct flush *flush);
/* The branch moves from `old` to `tip`. With `carries`, a copy of a commit is as good as the commit. */
int guard_commits(const struct caller *caller, const char *root, const char *old, const char *tip,
                  bool carries, struct refusal *refusal);
/* Whether `new` has the parents of `old`, and other files. */
bool is_amendment(const char *root, const char *old, const char *new);
/* Another agent with a commit that `old` has and the other two lack, or NULL. */
char *other_in(const struct caller *caller, const char *root, const char *old, const char *tip,
               const char *base);
/* The files of a stash entry, each ended by a NUL; or NULL. */
GString *stash_files(const char *root, const char *commit);
void keep_unstashed(const char *root, GPtrArray *locks);

/* ---- rebase.c: passing over hidden files. Likewise. ---- */

/* Before a new operation begins. */
void passed_forget(const char *root);
void passed_add(const char *root, GHashTable *paths);
/* Path -> owner. NULL if there are none, or the rebase is not for the caller to go on with. That may be NULL.
 */
GHashTable *passed_for(const struct caller *caller, const char *root);
void passed_keep_locks(const char *root, GPtrArray *locks);
void drop_passed(const char *root, GHashTable *passed, GPtrArray *names);
/* The tree that the rebase has merged and has yet to commit, or NULL. */
char *pending_tree(const char *root);
/* Whether the process is a rebase, in a repository that is no sparse checkout. Does not wait. */
bool may_pass(const struct caller *caller, const struct git_process *process);
/* The other agent that holds the path or, with REACH_BENEATH, something in it; or NULL. */
char *other_holder(const struct caller *caller, const char *path, unsigned reach);
/* Whether the caller is a rebase, and others hold files there. */
bool may_pass_held(const struct caller *caller, const char *root);
bool is_patterns(const struct git_process *process, const char *path);
/* These two return a descriptor. */
int derive_config(int real);
int derive_patterns(const struct caller *caller, struct git_process *process, const char *path);
/* git does not go for a file outside its sparse checkout, so the gate would not see it change. */
int guard_passing_index(const struct flush *flush, const struct index *written);
/* As git closes the file at `path`, written or not. */
int guard_rebase_start(const struct caller *caller, const char *path, struct refusal *refusal);
/* The branch moves to `tip`. */
int guard_passed(const struct flush *flush, GHashTable *passed, const char *branch, const char *tip);

/* ---- rewound.c: those files, for everybody else ---- */

/* Inside the critical section. */
int rewound_check(struct change *change, const struct end *end);
/* Outside it, as a new index is closed. Its `process` may be NULL. */
int guard_rewound(const struct flush *flush);
/* As a command begins. */
int guard_resuming(const struct caller *caller, const struct git_process *process, struct refusal *refusal);

/* ---- submodules.c. Outside the critical section, and free to wait for git. ---- */

/* These refs of the repository at `root` are about to change. */
void submodules_note(const struct caller *caller, const char *root, GHashTable *refs, bool uncommits);
/* The other agent that has made the repository at that path, or moved it last; or NULL. */
char *submodule_mover(const struct caller *caller, const char *path);
/* Adds those that may be others' work. Does not wait. */
void add_submodules(const struct caller *caller, struct hidden *hidden, const char *root,
                    const struct index *index, GHashTable *others);
/* Has `git submodule update` find the hidden ones up to date. */
void spare_submodules(const struct caller *caller, struct hidden *hidden);
enum submodule_move { BY_COMMIT, BY_REBASE, BY_OTHER_MEANS };
/* In a submodule: the commit of which it is another's work stays checked out, or one that follows it. */
int guard_submodule(const struct flush *flush, GHashTable *refs, enum submodule_move move);
/* Around it: a merge changes no file for a submodule, so the gate would not see that. */
int guard_submodule_entries(const struct flush *flush, const struct index *written);

/* ---- adopt.c. Likewise. ---- */

/* Makes those files the caller's work, unless they are somebody else's. */
void adopt(const struct flush *flush, const GPtrArray *names);
/* Those that the new index stages. */
void adopt_staged(const struct flush *flush, bool only_conflicts);

/* ---- refusals.c. In or outside the critical section. ---- */

/* Refuses, logs that, and has the caller's command undone. Returns -EBUSY. */
int refuse_for(struct refusal *refusal, const struct caller *caller, const char *path, const char *other,
               const char *format, ...) G_GNUC_PRINTF(5, 6);
int refuse_hidden(struct refusal *refusal, const struct caller *caller, const struct hidden_file *file);
/* See struct view_hooks. */
char *advise(const struct caller *caller, const struct refusal *refusal);
/* Tells the caller's agent, unless it has heard something of the `subject` before. */
void tell_once(const struct caller *caller, const char *subject, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Id -> agent, of all that was made. */
GHashTable *made_by_all(enum made kind);
bool made_by_any(enum made kind, GHashTable *agents);
void made_by(const struct caller *caller, enum made kind, const char *id);
