/*
 * Ending a command that was undone. git ignores some failures, and how some hooks end, so it might go on
 * and exit 0. Only a signal rules that out for every command.
 */
#include "fs/agent/process.h"
#include "fs/undo/journal.h"

#include <signal.h>

/* Stopped before it has removed them, a child's lock files would outlast the command and fail the next. */
static bool has_lock_files(const struct journal *journal, pid_t pid)
{
    GHashTableIter position;
    g_hash_table_iter_init(&position, journal->lock_files);
    for (void *path, *maker; g_hash_table_iter_next(&position, &path, &maker);)
        if (((struct note *)maker)->value == (uint64_t)pid && state_at(path) != STATE_ABSENT)
            return true;
    return false;
}

static bool is_due(const struct caller *caller)
{
    HOLD(&undo.mutex);
    struct journal *journal = journal_find(&caller->command);
    if (journal)
        journal->told = journal->undone;
    if (!journal || !journal->undone || journal->stopped || has_lock_files(journal, caller->pid))
        return false;
    return journal->stopped = true;
}

void stop_command(const struct caller *caller)
{
    struct process process;
    if (!is_due(caller) || !process_read(caller->pid, &process))
        return;
    /* Each waits for the next and the last for our answer, so the pids are still theirs. */
    g_autoptr(GArray) between = g_array_new(false, false, sizeof(pid_t));
    while (process.pid != caller->command.pid) {
        if (process_climb(&process) != CLIMBED)
            return;
        g_array_append_val(between, process.pid);
    }
    /* From the top, and all of them: a hook that outlived the command might amend the wrong commit. */
    for (unsigned i = between->len; i-- > 0;)
        if (caller->is_git || i == between->len - 1)
            kill(g_array_index(between, pid_t, i), SIGTERM);
    /* An orphan would count as a new command, and be free to tidy away what is no longer its own. */
    if (caller->is_git)
        kill(caller->pid, between->len ? SIGKILL : SIGTERM);
}
