/*
 * The daemon is asked through its memory, which takes the right to inspect the process. The control file is
 * open to sandboxes, which must not choose what program runs outside them.
 */
#include "fs/cli/commands.h"
#include "fs/cli/link.h"
#include "fs/cli/options.h"
#include "fs/mount/daemon/supervisor.h"
#include "fs/tree/mounts.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

enum { PATIENCE = 60000, LOOK_AGAIN = 2 }; /* ms */

static bool is_under_way(uint32_t restart)
{
    return restart == RESTART_ASKED || restart == RESTART_BEGUN || restart == RESTART_REVERSED;
}

/* False if the daemon has ended, or the time is up. */
static bool await_outcome(const struct supervision *state, int daemon)
{
    for (int64_t deadline = lockdb_now() + PATIENCE; is_under_way(state->restart);)
        if (lockdb_now() > deadline ||
            poll(&(struct pollfd){.fd = daemon, .events = POLLIN}, 1, LOOK_AGAIN) == 1)
            return false;
    return true;
}

static int hand_over(const char *point, struct supervision *state, int daemon)
{
    /* An earlier command may have been killed while it waited. */
    bool ended = await_outcome(state, daemon);
    if (ended) {
        state->requester = getpid();
        state->restart = RESTART_ASKED;
        syscall(SYS_pidfd_send_signal, daemon, SIGNAL_RESTART, NULL, 0);
        ended = await_outcome(state, daemon);
    }
    atomic_compare_exchange_strong(&state->restart, &(uint32_t){RESTART_ASKED}, RESTART_NONE);
    struct statfs disk;
    if (!ended || statfs(point, &disk) < 0)
        say("the mount at %s does not answer. For the cause and the cure, run: axisfs doctor", point);
    else if (state->restart == RESTART_FAILED)
        say("this axisfs cannot take over the mount at %s, which goes on as it was: %.*s", point,
            (int)sizeof state->why, state->why);
    else
        return STATUS_DONE;
    return STATUS_ERROR;
}

static int restart(struct link *link)
{
    g_autofree char *quoted = text_quote(link->point);
    if (!json_object_get(link->about, "supervisor")) {
        say("the mount at %s was made by an axisfs that cannot hand it over. End the agents in it, run: "
            "axisfs "
            "unmount %s, and start them again",
            link->point, quoted);
        return STATUS_ERROR;
    }
    /* With a damaged state this server still reads, and no other would start. */
    g_autoptr(json_t) reply = link_ask(link, json_pack("{ss}", "do", "verify"));
    if (reply_report(reply))
        return STATUS_ERROR;
    pid_t pid;
    AUTO_FD daemon = link_watch_daemon(link, &pid);
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%" JSON_INTEGER_FORMAT, pid,
                                            json_integer_value(json_object_get(link->about, "handover")));
    AUTO_FD memory = daemon < 0 ? -1 : open(path, O_RDWR | O_CLOEXEC);
    struct handover_head *head = memory >= 0 && flock(memory, LOCK_EX) == 0 ? handover_attach(memory) : NULL;
    if (head)
        return hand_over(link->point, supervision_in(head), daemon);
    say("cannot reach the daemon of the mount at %s. Run this as the user who mounted it, outside any "
        "sandbox or "
        "container",
        link->point);
    return STATUS_ERROR;
}

int command_restart(char **arguments)
{
    g_auto(GStrv) given = parse_options(arguments, NULL, 0, 1);
    AUTO_LINK link = NO_LINK;
    g_autofree char *place = NULL;
    path_resolve(*given ?: ".", &place);
    g_autoptr(GPtrArray) mounts = mounts_list(0);
    if (place && mounts_find_axisfs(mounts, place))
        return link_open(&link, place, NEED_MOUNT) ? restart(&link) : STATUS_ERROR;
    say("%s is not in an axisfs mount. To list them, run: axisfs mounts", *given ?: "the current directory");
    return STATUS_ERROR;
}
