/* Write handles. A write passes the gate again if any lock may have moved, and else now and then to renew. */
#include "fs/gate/writer.h"

#include "fs/gate/keep/keep.h"
#include "fs/gate/keep/keeper.h"
#include "fs/gate/settle.h"
#include "fs/gate/stale.h"
#include "fs/git/program.h"
#include "fs/git/staged.h"
#include "fs/handover/memory.h"

struct writer {
    /* Constant. The handle stays its opener's: writeback comes from no process, or from the wrong one. */
    struct caller opener;
    int fd;
    uint64_t inode;
    struct stat file;
    int64_t opened;
    bool lockable, stages;

    /* Written inside a critical section. */
    _Atomic bool journaled;
    _Atomic uint64_t fences;
    _Atomic int64_t good_until; /* by lockdb_uptime(): a shared lock may end while the machine sleeps */
    _Atomic bool recorded;      /* the history knows that the handle changes the file */
    _Atomic off_t kept_from;    /* and needs no other version for a write from this byte on */

    _Atomic bool unchecked; /* written since writer_flush */
    _Atomic int writing;    /* writes that have begun, and are not yet noted */

    char path[]; /* as opened; "" for a file that had no name */
};
HANDED_OVER(struct writer, 720);

static void vouch(struct writer *writer, const struct change *change)
{
    writer->fences = lockdb_counter(guard.db, COUNT_FENCES);
    const struct end *end = &change->ends[0];
    int64_t admitted = lockdb_uptime() - (lockdb_now() - change->time);
    /* The journal of a git command has to see each write. In a git directory, so has the view. */
    bool journaled = end->journal == JOURNAL_RECORDS;
    writer->journaled = journaled;
    writer->good_until =
        journaled && !(end->lockable && same(end->path, writer->path)) ? 0 : admitted + LOCKDB_RENEWAL;
    bool records =
        !end->lockable || change->operation != OP_WRITE || (change->by_handle && change->from != NOT_WORK);
    if (records)
        writer->kept_from = end->lockable && change->from >= end->file.st_size ? end->file.st_size : 0;
    /* A placeholder's first write has to pass the gate, and takes its lock. */
    writer->recorded = records ? !end->placeholder : writer->recorded && end->claim != CLAIM_TAKEN;
}

int writer_new(const struct change *change, int fd, struct writer **made)
{
    const struct end *end = &change->ends[0];
    const struct caller *caller = change->caller;
    int error = lockdb_writer_add(guard.db, caller->agent.id, end->inode);
    if (error)
        return error;
    struct writer *writer = *made = handover_new(sizeof *writer + strlen(end->path ?: "") + 1);
    *writer = (struct writer){
        .opener = *caller,
        .fd = fd,
        .inode = end->inode,
        .opened = change->time,
        .lockable = end->lockable || end->placeholder,
        .stages = guard.view && end->path && caller->agent.kind != AGENT_GUEST && is_staging_file(end->path),
    };
    writer->opener.problem = NULL;
    g_stpcpy(writer->path, end->path ?: "");
    fstat(fd, &writer->file);
    vouch(writer, change);
    handover_commit(writer, PIECE_WRITER);
    return 0;
}

static bool names_the_file(const struct writer *writer, const char *path)
{
    struct stat file;
    return *path && tree_stat(guard.tree, path, &file) == 0 && file.st_ino == writer->file.st_ino &&
           file.st_dev == writer->file.st_dev;
}

static char *current_path(const struct writer *writer, bool *lost)
{
    *lost = false;
    if (names_the_file(writer, writer->path))
        return g_strdup(writer->path);
    char *path = tree_locate(guard.tree, writer->fd, lost);
    *lost |= !path;
    return path;
}

void writer_free(struct writer *writer)
{
    lockdb_writer_remove(guard.db, writer->opener.agent.id, writer->inode);
    /* A lock that came up for comparison with HEAD while the file was open was passed over. */
    if (writer->lockable) {
        keeper_wake();
        settle_later(writer->path);
        if (lockdb_now() >= writer->opened + LOCKDB_RENEWAL) {
            bool lost;
            g_autofree char *path = current_path(writer, &lost);
            settle_later(path);
        }
    }
    handover_free(writer);
}

int64_t writer_agent(const struct writer *writer)
{
    return writer->opener.agent.id;
}

/* What the journal of a git command is owed after a write. */
struct journaled {
    char *path;
    bool locked;
};

static int admit(struct writer *writer, struct change *change, bool disowned, struct journaled *journaled)
{
    struct end *end = &change->ends[0];
    end->fd = fcntl(writer->fd, F_DUPFD_CLOEXEC, 0);
    end->file = writer->file;
    end->path = current_path(writer, &end->lost);
    if (end->lost && disowned)
        g_clear_pointer(&end->path, g_free);
    int error = end->fd < 0 ? -EMFILE : gate_finish(change, gate_admit(change));
    if (error)
        return error;
    vouch(writer, change);
    /* Begun inside the section, so that no lock can change hands first. */
    if (!lockdb_write_mark(guard.db, writer->inode))
        return -ENOLCK;
    stale_write_begin(writer->file.st_ino);
    *journaled = (struct journaled){end->journal ? g_strdup(end->path) : NULL, end->claim == CLAIM_TAKEN};
    return 0;
}

/* Between lockdb_write_begin and its end, which a roll-back waits for. */
static bool journal_goes_on(const struct writer *writer, struct journaled *journaled)
{
    if (writer->journaled && guard.journal->goes_on(&writer->opener, writer->path))
        journaled->path = g_strdup(writer->path);
    return journaled->path || !writer->journaled;
}

static int begin_write(struct writer *writer, pid_t thread, bool disowned, off_t from,
                       struct journaled *journaled)
{
    bool kept = writer->recorded && (from == NOT_WORK || from >= writer->kept_from);
    if (kept && lockdb_uptime() < writer->good_until &&
        lockdb_write_begin(guard.db, writer->inode, writer->fences)) {
        if (journal_goes_on(writer, journaled)) {
            stale_write_begin(writer->file.st_ino);
            return 0;
        }
        lockdb_write_end(guard.db, writer->inode);
    }
    struct caller caller = writer->opener;
    caller.thread = thread;
    struct change change = {.operation = OP_WRITE,
                            .caller = &caller,
                            .by_handle = true,
                            .continues = writer->recorded,
                            .from = from};
    int error;
    do
        error = gate_enter(&change) ?: admit(writer, &change, disowned, journaled);
    while (gate_leave(&change));
    return error;
}

static void note_write(const struct writer *writer)
{
    struct stat file;
    if (stale_note_change(&writer->opener, writer->fd, "", &file) && writer->lockable && writer->recorded)
        keep_note_write(&writer->opener, &file);
}

void writers_load(void)
{
    FOR_EACH_FOUND (struct writer, writer, PIECE_WRITER) {
        writer->good_until = 0;
        if (!writer->writing)
            continue;
        /* Or the write would count as somebody else's. */
        note_write(writer);
        bool lost;
        g_autofree char *path = current_path(writer, &lost);
        if (guard.journal && writer->opener.command.pid && !lost)
            guard.journal->after(&writer->opener, path, false, false);
        writer->writing = 0;
    }
}

void writer_resume(const struct writer *writer)
{
    lockdb_writer_add(guard.db, writer->opener.agent.id, writer->inode);
}

ssize_t writer_write(struct writer *writer, pid_t thread, bool disowned, off_t from,
                     ssize_t (*apply)(int, void *), void *data)
{
    writer->unchecked = true;
    struct journaled journaled = {0};
    ssize_t result = begin_write(writer, thread, disowned, from, &journaled);
    if (result)
        return result;
    writer->writing++;
    result = apply(writer->fd, data);
    note_write(writer);
    if (journaled.path)
        guard.journal->after(&writer->opener, journaled.path, result < 0, journaled.locked);
    g_free(journaled.path);
    writer->writing--;
    stale_write_end(writer->file.st_ino);
    lockdb_write_end(guard.db, writer->inode);
    return result;
}

bool writer_stages(const struct writer *writer)
{
    return writer->stages && git_works(NULL);
}

int writer_flush(struct writer *writer, pid_t thread)
{
    /* git's children close the half-written file too, when they exec. */
    if (!writer_stages(writer) || thread != writer->opener.thread)
        return 0;
    struct stat file;
    bool empty = fstat(writer->fd, &file) == 0 && file.st_size == 0;
    if (!empty && !writer->unchecked)
        return 0;
    struct refusal refusal = {0};
    int error = empty ? guard.view->give_up(&writer->opener, writer->path, &refusal)
                      : guard.view->flush(&writer->opener, writer->path, writer->fd, &refusal);
    writer->unchecked = error != 0;
    refusal_deliver(&refusal, &writer->opener);
    return error;
}
