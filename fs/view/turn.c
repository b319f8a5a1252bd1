/* Taking turns. The queue is in the tree's database, and a turn lasts until its outermost git ends. */
#include "fs/gate/section.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

#include <poll.h>

/* In ms. A lock file that was made behind the mount has no known maker, and may be one that a crash left. */
enum { LONGEST_WAIT = 60000, LONGEST_FOR_UNKNOWN = 5000, LOOK_AGAIN = 100, LOOK_AGAIN_AT_FILE = 5 };

static bool is_callers(const struct caller *caller, const struct use *use)
{
    return memcmp(&use->life, &caller->command, sizeof use->life) == 0;
}

/* Those who are ahead of the caller, from the one whose turn it is on. */
static GPtrArray *ahead_of(const struct caller *caller, const char *directory)
{
    GPtrArray *queue = lockdb_uses(guard.db, directory, false);
    for (unsigned i = queue->len; i-- > 0;) {
        const struct use *use = queue->pdata[i];
        if (is_callers(caller, use)) {
            g_ptr_array_set_size(queue, (int)i);
        } else if (!use->alive) {
            lockdb_use_remove(guard.db, directory, &use->life);
            g_ptr_array_remove_index(queue, i);
        }
    }
    return queue;
}

bool turn_is_anothers(const struct caller *caller, const char *directory)
{
    g_autoptr(GPtrArray) ahead = ahead_of(caller, directory);
    return ahead->len > 0;
}

/* NULL if the database fails, and then so will any change that matters. */
static GPtrArray *queue_up(const struct caller *caller, const char *directory)
{
    GPtrArray *ahead = NULL;
    struct section section = SECTION;
    while (section_next(&section)) {
        lockdb_use_add(guard.db, &(struct use){directory, 0, caller->command, caller->agent.name,
                                               caller->program, true});
        g_clear_pointer(&ahead, g_ptr_array_unref);
        ahead = ahead_of(caller, directory);
    }
    if (section.error)
        g_clear_pointer(&ahead, g_ptr_array_unref);
    return ahead;
}

static void leave_queue(const struct caller *caller, const char *directory)
{
    struct section section = SECTION;
    while (section_next(&section))
        lockdb_use_remove(guard.db, directory, &caller->command);
}

static void await_end(const struct caller *caller, const struct life *life)
{
    AUTO_FD watch = life->space == caller->life.space ? process_watch((pid_t)life->pid) : -1;
    poll(&(struct pollfd){.fd = watch, .events = POLLIN}, 1, watch < 0 ? LOOK_AGAIN_AT_FILE : LOOK_AGAIN);
}

static int give_up(const struct caller *caller, const char *directory, const struct use *use,
                   struct refusal *refusal)
{
    leave_queue(caller, directory);
    return refuse_for(
        refusal, caller, use->path, use->agent,
        "waited %d seconds for %s of %s (process %d), which is still running, perhaps in an editor or a "
        "hook. Try again when that has ended",
        LONGEST_WAIT / 1000, use->program, use->agent, (int)use->life.pid);
}

int turn_take(const struct caller *caller, const char *directory, bool (*gives_up)(void *data), void *data,
              struct refusal *refusal)
{
    bool first = command_note_turn(caller, directory);
    for (int64_t start = lockdb_now(), unknown_since = 0; !gives_up(data) && !processes_stopping();) {
        g_autoptr(GPtrArray) ahead = queue_up(caller, directory);
        if (!ahead || (!first && ahead->len == 0))
            return 0;
        /* What is typed into git's editor is a command of its own, for which that git is waiting. */
        if (ahead->len && is_above(caller, &((const struct use *)ahead->pdata[0])->life)) {
            leave_queue(caller, directory);
            return 0;
        }
        bool unknown = false;
        g_autoptr(GPtrArray) files = ahead->len ? NULL : lock_files_clear(caller, directory, &unknown);
        const GPtrArray *blockers = files ?: ahead;
        unknown_since = unknown ? unknown_since ?: lockdb_now() : 0;
        if (blockers->len == 0 && (!unknown || lockdb_now() > unknown_since + LONGEST_FOR_UNKNOWN))
            return 0;
        if (blockers->len && lockdb_now() >= start + LONGEST_WAIT)
            return give_up(caller, directory, blockers->pdata[0], refusal);
        if (files)
            g_usleep(LOOK_AGAIN_AT_FILE * 1000UL);
        else
            await_end(caller, &((const struct use *)ahead->pdata[ahead->len - 1])->life);
    }
    leave_queue(caller, directory);
    /* Not an error: git would look for another repository further up. The signal that interrupts it decides.
     */
    return 0;
}
