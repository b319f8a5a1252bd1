/* Decides which version a change needs, and gets it into the history's log. */
#include "fs/gate/keep/keep.h"

#include "fs/gate/keep/keeper.h"
#include "fs/git/exempt.h"
#include "fs/git/repository.h"
#include "fs/git/tracked.h"
#include "fs/util/path.h"
#include "fs/util/stamp.h"

enum { THINNED = 10000 /* ms */, MOST_TRIES = 3, LARGEST_BACKLOG = 128 << 20 };

/* What a change does to the file at one end. */
enum fate {
    STAYS,
    TOUCHED,
    EXTENDED, /* or its mode changes: the version matters only to a new owner */
    OVERWRITTEN,
    REPLACED, /* by a rename */
    REMOVED,
    LEAVES, /* lives on, where its versions are not followed */
    SWAPPED,
};

static enum fate fate_of(const struct change *change, const struct end *end)
{
    const struct end *ends = change->ends;
    switch (change->operation) {
    case OP_WRITE:
    case OP_OVERWRITE:
    case OP_ATTRIBUTES:
        if (change->operation == OP_WRITE && !change->by_handle)
            return STAYS;
        return change->from == NOT_WORK            ? TOUCHED
               : change->from >= end->file.st_size ? EXTENDED
                                                   : OVERWRITTEN;
    case OP_UNLINK:
        return REMOVED;
    case OP_RENAME:
        if (end == ends)
            return ends[1].lockable ? STAYS : LEAVES;
        return ends[0].inode == ends[1].inode ? STAYS : REPLACED;
    case OP_EXCHANGE:
        return SWAPPED;
    default:
        return STAYS;
    }
}

static void study(struct change *change)
{
    for (int i = 0; i < 2; i++) {
        const struct end *end = &change->ends[i];
        struct studied *studied = &change->studied[i];
        if (!studied->wanted)
            continue;
        incoming_drop(studied->copy);
        *studied = (struct studied){content_stamp(&end->file), .compares = studied->compares,
                                    .head = studied->head, .tries = studied->tries + 1};
        if (is_directory(end))
            list_moving(change, end, studied);
        else if (studied->compares)
            studied->committed = is_blob(end->fd, &end->file, studied->head.id);
        else
            studied->error = incoming_copy(end->fd, &studied->copy, &studied->length);
    }
}

static int study_first(struct change *change, struct studied *studied, const struct head_entry *head)
{
    studied->wanted = true;
    studied->compares = head != NULL;
    if (head)
        studied->head = *head;
    return gate_detour(change, study);
}

static void read_index(struct change *change G_GNUC_UNUSED)
{
    tracked_catch_up();
}

/* 1 if the file is as in HEAD, and then the record says so. */
static int check_committed(struct change *change, const struct end *end, const char *root,
                           struct record *record)
{
    struct studied *studied = &change->studied[end - change->ends];
    const struct stat *file = &end->file;
    struct head_entry head;
    if (!root || !head_find(root, end->path, &head) || !head_has_mode(&head, file))
        return 0;
    bool large = file->st_size > RECORD_CONTENT_MAX;
    bool committed =
        tracked_vouches(root, file, head.id, large) || (!large && is_blob(end->fd, file, head.id));
    if (!committed && large) {
        if (tracked_is_behind() && change->index_reads++ < MOST_TRIES)
            return gate_detour(change, read_index);
        if (!studied->tries && head_size(root, &head) == file->st_size)
            return study_first(change, studied, &head);
        committed = studied->committed && studied->stamp == content_stamp(file);
    }
    if (committed) {
        record->head.found = FOUND_COMMITTED;
        memcpy(record->head.blob, head.id, sizeof head.id);
    }
    return committed;
}

static void read_settings(struct change *change)
{
    settings_refresh();
    change->read_settings = true;
}

/* `bytes` is set if the content goes into the record itself. */
static int capture(struct change *change, const struct end *end, enum fate fate, struct record *record,
                   GString **bytes)
{
    struct studied *studied = &change->studied[end - change->ends];
    struct record_head *head = &record->head;
    head->found = head->length > settings_limits().file_size ? FOUND_NOT_KEPT : FOUND_CONTENT;
    if (head->found == FOUND_NOT_KEPT)
        return change->read_settings ? 0 : gate_detour(change, read_settings);
    if (head->length <= RECORD_CONTENT_MAX &&
        (*bytes = read_content(end->fd, &end->file, RECORD_CONTENT_MAX))) {
        record->content = (*bytes)->str;
        head->length = (int64_t)(*bytes)->len;
        return 0;
    }
    /* A link is as good as a copy only if nothing else can reach the file. */
    bool alone = (fate == REMOVED || fate == REPLACED) && end->file.st_nlink == 1 &&
                 !lockdb_has_writer(guard.db, end->inode);
    if (alone && incoming_link(end->fd, &head->file) == 0) {
        head->file_stamp = content_stamp(&end->file);
        return 0;
    }
    /* A file that never rests is kept as it last was. */
    if (!studied->tries || studied->compares ||
        (studied->stamp != content_stamp(&end->file) && studied->tries < MOST_TRIES))
        return study_first(change, studied, NULL);
    if (studied->error == -EACCES && access(fd_path(end->fd).text, R_OK) < 0) {
        head->found = FOUND_NOT_KEPT;
        return 0;
    }
    head->file = studied->copy;
    head->length = studied->length;
    studied->copy = studied->tries = 0;
    return studied->error;
}

static void catch_up(struct change *change)
{
    int error = keeper_enter(LOCKDB_PATIENCE);
    if (!error) {
        keeper_compact();
        error = history_unlock();
    }
    change->caught_up = true;
    change->behind = error;
}

static int cannot_keep(struct change *change, const struct end *end, int error)
{
    if (error == -ERESTART)
        return error;
    g_autofree char *why =
        g_strdup_printf("%s was left as it is: its content cannot be kept in %s/history (%s)", end->path,
                        guard.tree->state, change->behind ? history_why() : g_strerror(-error));
    refuse_because(&change->refusal, error, end->path, why);
    refusal_undoes(&change->refusal, change->caller, end->path);
    return error;
}

/* A linked worktree's history lies in the git directory that `git worktree remove` deletes next. */
static int check_history_stays(struct change *change, const struct end *end)
{
    if (!same(change->caller->subcommand, "worktree") || !is_linked_worktree() ||
        !same(exempt_repository(end->path), ""))
        return 0;
    g_autofree char *why =
        g_strdup_printf("%s was left as it is: git removes this worktree's history too, so its "
                        "uncommitted content could not be kept. If it is not needed, remove it with rm",
                        end->path);
    return refuse_because(&change->refusal, -EPERM, end->path, why);
}

static int keep_content(struct change *change, const struct end *end, enum fate fate, struct record *record)
{
    if (log_backlog() > LARGEST_BACKLOG && !change->caught_up)
        return gate_detour(change, catch_up);
    if (change->behind)
        return cannot_keep(change, end, change->behind);
    g_autoptr(GString) bytes = NULL;
    int error = capture(change, end, fate, record, &bytes) ?: record_append(record);
    if (error)
        incoming_drop(record->head.file);
    return error ? cannot_keep(change, end, error) : 0;
}

/* As a sandbox or cp makes one, which takes its lock only at its first write. */
static bool was_placeholder(const struct end *end)
{
    return S_ISREG(end->file.st_mode) && end->file.st_size == 0 && !(end->file.st_mode & 0222);
}

/* The temporary file of a save to an exempt name, or one of git's or restore's own. */
static bool is_scratch(const struct caller *caller, const struct end *end, enum fate fate)
{
    return (fate == LEAVES || (fate == REMOVED && caller->puts_back)) && is_by_process(caller, &end->file);
}

static int keep_work(struct change *change, struct end *end, enum fate fate, struct record *record)
{
    const struct caller *caller = change->caller;
    bool own = end->claim == CLAIM_RENEWED &&
               (change->continues || is_by_agent(caller, &end->file) || is_by_process(caller, &end->file));
    end->writes = fate == EXTENDED || fate == OVERWRITTEN || (fate == TOUCHED && own);
    if (fate == TOUCHED) {
        record->head.type = RECORD_TOUCH;
        record_append(record);
        return 0;
    }
    struct saves *saves = saves_of(&caller->agent, end->path);
    bool saved = (fate == OVERWRITTEN || fate == REPLACED) && !caller->puts_back;
    bool thinned = own && (fate == EXTENDED || is_scratch(caller, end, fate) ||
                           (saved && saves->kept && change->time < saves->kept + THINNED));
    g_autofree char *root = g_strdup(exempt_repository(end->path));
    uint64_t head = root ? head_stamp(root) : 0;
    int committed = thinned && head == saves->head ? 0 : check_committed(change, end, root, record);
    if (committed < 0)
        return committed;
    if (!committed && !thinned && !was_placeholder(end)) {
        int error = check_history_stays(change, end) ?: keep_content(change, end, fate, record);
        if (error)
            return error;
        saves->kept = own ? change->time : 0;
        /* `restore` and `discard` say for themselves what they have replaced, once that is certain. */
        if (!own && fate < LEAVES && (caller->is_git || (fate == REMOVED && !caller->puts_back)))
            change->destroys = end;
    } else {
        if (!committed && !thinned)
            record->head.found = FOUND_NOTHING;
        /* Nothing is lost with this record but the owner, which is no reason to refuse. */
        record_append(record);
    }
    saves->head = head;
    return 0;
}

/* Such as .env, which `git clean -x` takes along with the build's output. */
static bool is_precious(const struct change *change, const struct end *end, enum fate fate)
{
    if (!change->caller->puts_back || (fate != REMOVED && fate != REPLACED) || end->placeholder ||
        is_git_path(end->path))
        return false;
    g_autofree char *directory = path_parent(end->path);
    return !change->caller->is_git || !exempt_directory(directory);
}

static bool moves(const struct change *change, const struct end *end)
{
    return change->operation == OP_EXCHANGE || (change->operation == OP_RENAME && end == change->ends);
}

static int keep_directory(struct change *change, const struct end *end)
{
    struct studied *studied = &change->studied[end - change->ends];
    const struct end *other = &change->ends[end == change->ends];
    if (!moves(change, end) || (exempt_directory(end->path) && exempt_directory(other->path)))
        return 0;
    if (!studied->tries)
        return study_first(change, studied, NULL);
    return studied->error ? cannot_keep(change, end, studied->error) : 0;
}

/* The file may have been committed a moment ago, and then what its last owner found no longer counts. */
static int note_if_committed(struct change *change, const struct end *end, struct record *record)
{
    g_autofree char *root = g_strdup(exempt_repository(end->path));
    int committed = check_committed(change, end, root, record);
    if (committed > 0)
        record_append(record);
    return MIN(committed, 0);
}

static void study_work_tree(struct change *change)
{
    g_autofree char *root = path_parent(change->ends[0].path);
    change->studied[0] = (struct studied){.error = keep_work_tree(change->caller, root), .tries = 1};
}

/* Without its .git, a work tree in an ignored directory is exempt. `rm -r` may remove that file first. */
static bool ends_work_tree(const struct change *change, const struct end *end)
{
    if (end != change->ends || (change->operation != OP_UNLINK && change->operation != OP_RENAME) ||
        !same(path_name(end->path), ".git"))
        return false;
    g_autofree char *root = path_parent(end->path);
    return exempt_without_git(root);
}

static void look_again(struct end *end)
{
    struct stat before = end->file, *file = &end->file;
    stat_afresh(end->fd, "", file);
    /* The undo's link has just moved the time by which the index knows the file. */
    if (end->journal == JOURNAL_RECORDS && file->st_nlink == before.st_nlink + 1 &&
        content_stamp(file) == content_stamp(&before))
        file->st_ctim = before.st_ctim;
}

static int keep_end(struct change *change, struct end *end)
{
    if (end->fd < 0 || !end->path || end->lost)
        return 0;
    if (is_directory(end))
        return keep_directory(change, end);
    if (ends_work_tree(change, end))
        return !change->studied[0].tries  ? gate_detour(change, study_work_tree)
               : change->studied[0].error ? cannot_keep(change, end, change->studied[0].error)
                                          : 0;
    if ((!S_ISREG(end->file.st_mode) && !S_ISLNK(end->file.st_mode)) ||
        (!end->lockable && !is_precious(change, end, fate_of(change, end))))
        return 0;
    look_again(end);
    /* While the file was free, another agent may have taken it over without changing a byte. */
    if (end->claim == CLAIM_TAKEN)
        forget_write(&end->file);
    enum fate fate = fate_of(change, end);
    if (fate == STAYS && !moves(change, end))
        return 0;
    struct record record = record_by(change->caller, end->lockable ? RECORD_CHANGE : RECORD_SAVED, end->path);
    record_describe(&record, end->fd, &end->file);
    if (fate == STAYS)
        return note_if_committed(change, end, &record);
    return end->lockable ? keep_work(change, end, fate, &record) : keep_content(change, end, fate, &record);
}

int keep_before(struct change *change)
{
    return change->undoing ? 0 : keep_end(change, &change->ends[0]) ?: keep_end(change, &change->ends[1]);
}

static void found_nothing(struct record *record, const char *path)
{
    const char *root = exempt_repository(path);
    record->head.found = FOUND_NOTHING;
    if (root && head_find(root, path, &(struct head_entry){0}))
        record->head.flags |= IN_HEAD;
}

static void record_move(struct change *change, const struct end *from, const struct end *to)
{
    struct studied *studied = &change->studied[from - change->ends];
    struct record record =
        record_by(change->caller, is_directory(from) ? RECORD_MOVE_MANY : RECORD_MOVE, from->path);
    record.other = to->path;
    if (is_directory(from) ? !studied->copy : !to->lockable)
        return;
    /* In an exchange, what was at each end has been kept. */
    if (change->operation == OP_EXCHANGE ||
        (is_directory(from) ? exempt_directory(from->path) : !from->lockable))
        record.head.flags |= FROM_EXEMPT;
    if (is_directory(from)) {
        record.head.found = FOUND_NOTHING;
        record.head.file = studied->copy;
    } else {
        record_describe(&record, from->fd, &from->file);
        if (to->fd < 0 || is_directory(to))
            found_nothing(&record, to->path);
    }
    if (record_append(&record) == 0 && is_directory(from))
        studied->copy = 0;
}

void keep_after(struct change *change)
{
    struct end *ends = change->ends, *made = &ends[change->operation == OP_LINK];
    if (change->operation == OP_RENAME || change->operation == OP_EXCHANGE) {
        record_move(change, &ends[0], &ends[1]);
        if (change->operation == OP_EXCHANGE)
            record_move(change, &ends[1], &ends[0]);
    } else if ((change->operation == OP_CREATE || change->operation == OP_LINK) && made->lockable) {
        struct record record = record_by(change->caller, RECORD_CHANGE, made->path);
        found_nothing(&record, made->path);
        record_append(&record);
        made->writes = change->operation == OP_CREATE;
    } else if (change->undoing && !is_directory(ends) && !is_exempt(ends->path)) {
        struct record record = record_by(change->caller, RECORD_CHANGE, ends->path);
        record.head.flags |= PUTS_BACK;
        record_append(&record);
    }
}

void keep_leave(struct change *change)
{
    incoming_drop(change->studied[0].copy);
    incoming_drop(change->studied[1].copy);
    if (change->destroys)
        tell_of_loss(change->caller, change->destroys->path, change->destroys->file.st_size);
}
