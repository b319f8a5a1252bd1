/* Telling whoever destroys another owner's work how to bring it back. */
#include "fs/gate/keep/keep.h"
#include "fs/gate/keep/keeper.h"
#include "fs/util/text.h"

enum { PATIENCE = 1000 /* ms */, TRUSTED = 1000 /* ms */, REMEMBERED = 256 };

/*
 * What the last catch-up found. Another's work can be destroyed only once its lock has ended, so until some
 * lock does, the log holds no news of such work. Nor does it while one command alone adds to it.
 */
static struct mutex mutex = MUTEX(RANK_LEAF); /* guards these two */
static struct outlook {
    int64_t agent, until;
    uint64_t releases, turn;
    bool others_have_work;
} last;
static uint64_t told[REMEMBERED];

static struct outlook outlook_for(const struct agent *agent)
{
    struct outlook now = {agent->id, 0, lockdb_counter(guard.db, COUNT_RELEASES), log_turn(), true};
    HOLD(&mutex);
    bool holds = last.turn == now.turn || (last.releases == now.releases && lockdb_now() < last.until);
    return last.agent == now.agent && holds ? last : now;
}

static char *owner_at(const struct caller *caller, const char *path)
{
    struct outlook outlook = outlook_for(&caller->agent);
    if (!outlook.others_have_work || (outlook.until ? history_lock(PATIENCE) : keeper_enter(PATIENCE)))
        return NULL;
    char *owner = history_victim(command_id(caller), path);
    if (!outlook.until) {
        outlook.others_have_work = history_others_have_work(caller->family.name);
        outlook.until = lockdb_now() + TRUSTED;
    }
    history_unlock();
    HOLD(&mutex);
    last = outlook;
    return owner;
}

static bool is_news(int64_t command, const char *owner)
{
    uint64_t what = lockdb_hash((uint64_t)command, owner, strlen(owner));
    HOLD(&mutex);
    bool news = told[what % REMEMBERED] != what;
    told[what % REMEMBERED] = what;
    return news;
}

void tell_of_loss(const struct caller *caller, const char *path, int64_t size)
{
    g_autofree char *owner = owner_at(caller, path);
    int64_t command = command_id(caller);
    bool kept = size <= settings_limits().file_size;
    if (!owner || same(owner, caller->family.name) || !is_news(kept ? command : ~command, owner))
        return;
    g_autofree char *sentence =
        kept ? g_strdup_printf("this command is destroying uncommitted work of %s, starting with %s. "
                               "To bring it back, run: axisfs restore %s",
                               owner, path, id_text(command).text)
             : g_strdup_printf("this command has destroyed uncommitted work of %s in %s, which is too large "
                               "to keep (axisfs.historyFileSize)",
                               owner, path);
    g_autofree char *line = refusal_line(sentence);
    tell(caller->thread, line, guard.tree->root);
}
