#include "fs/gate/stale.h"

#include "fs/handover/memory.h"
#include "fs/util/stamp.h"

/* 8 MiB. A set drops its oldest entry when it is full. */
enum { SETS = 65536, WAYS = 8, WRITE_COUNTERS = 1024 };

/* No content stamp is even. */
enum { OUTDATED = 2, REPLACED = 4 };

struct memory {
    uint64_t key;
    uint32_t stamp;
    uint32_t turn; /* counts what is remembered, and wraps */
};

/*
 * Three kinds of entry: (agent, path) -> what it read; (author, inode) -> what its last change left;
 * (family, path) -> when it moved a directory there. An author is an agent, all the subagents of one, or a
 * tool call.
 */
struct reads {
    struct memory sets[SETS][WAYS];
    uint32_t turns;
};
HANDED_OVER(struct reads, (8 << 20) + 8);

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards what `reads` points to */
static struct reads unshared, *reads = &unshared;

static _Atomic unsigned writing[WRITE_COUNTERS];

void stale_start(void)
{
    reads = handover_single(PIECE_READS, sizeof *reads);
}

static uint64_t number_of(const struct agent *agent)
{
    return agent->subagent ? lockdb_hash((uint64_t)agent->id, agent->name, strlen(agent->name))
                           : (uint64_t)agent->id;
}

static uint64_t all_subagents_of(const struct agent *agent)
{
    return lockdb_hash((uint64_t)agent->id, "/", 1);
}

static uint64_t read_key(const struct agent *agent, const char *path)
{
    g_autofree char *folded = guard.tree->disk_folds ? lockdb_fold(path) : NULL;
    return lockdb_hash(number_of(agent), folded ?: path, strlen(folded ?: path));
}

static uint64_t move_key(const struct agent *agent, const char *path)
{
    struct agent family = agent_family(agent);
    return ~read_key(&family, path);
}

/* A disk that folds may give each spelling of a name its own inode number. */
uint32_t stale_stamp(const struct stat *file)
{
    struct stat known = *file;
    known.st_ino = guard.tree->disk_folds ? 0 : file->st_ino;
    uint64_t stamp = content_stamp(&known);
    return (uint32_t)(stamp ^ stamp >> 32) | 1;
}

static uint64_t change_key(uint64_t author, const struct stat *file)
{
    uint64_t identity = guard.tree->disk_folds ? stale_stamp(file) : file->st_ino;
    return lockdb_hash(~author, &identity, sizeof identity);
}

static struct memory *set_of(uint64_t key)
{
    /* Names that differ only at their end share most of their hash, and would crowd one set. */
    return reads->sets[(key * UINT64_C(0x9e3779b97f4a7c15) >> 48) % SETS];
}

/* Its stamp is 0 if there is none. */
static struct memory recall(uint64_t key)
{
    const struct memory *set = set_of(key);
    for (unsigned way = 0; way < WAYS; way++)
        if (set[way].key == key)
            return set[way];
    return (struct memory){0};
}

static void remember(uint64_t key, uint32_t stamp)
{
    struct memory *set = set_of(key);
    unsigned way = 0;
    while (way < WAYS - 1 && set[way].key != key)
        way++;
    memmove(set + 1, set, way * sizeof *set);
    set[0] = (struct memory){key, stamp, ++reads->turns};
}

void stale_note_same(const struct agent *agent, const char *path, const struct stat *file)
{
    uint64_t key = read_key(agent, path);
    HOLD(&mutex);
    remember(key, stale_stamp(file));
}

/* A generator that reads back what it has written shows it to no model, and will not read it before its next
 * write. So that would be refused however often it ran. */
static bool reads_own_output(const struct caller *caller, const char *path, const struct stat *file)
{
    if (!caller->tool_call)
        return false;
    uint64_t key = read_key(&caller->agent, path);
    HOLD(&mutex);
    return !recall(key).stamp && recall(change_key(caller->tool_call, file)).stamp == stale_stamp(file);
}

void stale_note_read(const struct caller *caller, const char *path, const struct stat *file)
{
    if (!caller->is_git && !caller->puts_back && !same(caller->program, COUNTING) && !caller->error &&
        caller->agent.kind != AGENT_GUEST && !reads_own_output(caller, path, file))
        stale_note_same(&caller->agent, path, file);
}

static bool may_be_own_change(const struct agent *agent, const struct stat *file, const struct memory *read)
{
    /* A parent's changes are its subagents' own, and theirs are the parent's. */
    uint64_t relatives = agent->subagent ? (uint64_t)agent->id : all_subagents_of(agent);
    if (recall(change_key(relatives, file)).stamp == stale_stamp(file))
        return true;
    uint64_t key = change_key(number_of(agent), file);
    uint32_t left = recall(key).stamp;
    if (left)
        return left == stale_stamp(file);
    /* The change may have been dropped before the read that it followed. */
    const struct memory *oldest = &set_of(key)[WAYS - 1];
    return oldest->stamp && reads->turns - oldest->turn < reads->turns - read->turn;
}

static bool moved_here_since(const struct agent *agent, const char *path, const struct memory *read)
{
    g_autofree char *above = g_strdup(path);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        struct memory move = recall(move_key(agent, above));
        if (move.stamp && reads->turns - move.turn < reads->turns - read->turn)
            return true;
    }
    return false;
}

/* A subagent's read tool runs in its parent's process. */
static bool adopt_parents_read(const struct agent *agent, const char *path, int fd)
{
    struct agent parent = agent_family(agent);
    struct stat file;
    if (!agent->subagent || stat_afresh(fd, "", &file) < 0 ||
        recall(read_key(&parent, path)).stamp != stale_stamp(&file))
        return false;
    remember(read_key(agent, path), stale_stamp(&file));
    return true;
}

/* The stamp of what was read, if that is stale. */
static uint32_t stale_read(const struct agent *agent, const char *path, int fd)
{
    struct stat file;
    struct memory read = recall(read_key(agent, path));
    if (!read.stamp || moved_here_since(agent, path, &read) || adopt_parents_read(agent, path, fd))
        return 0;
    if (read.stamp == OUTDATED)
        return OUTDATED;
    bool fresh = stat_afresh(fd, "", &file) < 0 || writing[file.st_ino % WRITE_COUNTERS] ||
                 read.stamp == stale_stamp(&file) || may_be_own_change(agent, &file, &read);
    return fresh ? 0 : read.stamp;
}

uint32_t stale_suspect(const struct agent *agent, const char *path, int fd)
{
    HOLD(&mutex);
    uint32_t stamp = stale_read(agent, path, fd);
    return stamp % 2 ? stamp : 0;
}

bool stale_check(const struct agent *agent, const char *path, int fd)
{
    HOLD(&mutex);
    bool stale = stale_read(agent, path, fd);
    /* Appending, which is allowed, must not make the other change look like the agent's own. */
    if (stale)
        remember(read_key(agent, path), OUTDATED);
    /* Nor may a subagent's change hide a stranger's from the parent. */
    struct agent parent = agent_family(agent);
    if (agent->subagent && stale_read(&parent, path, fd))
        remember(read_key(&parent, path), OUTDATED);
    return stale;
}

void stale_forget(const struct agent *agent, const char *path)
{
    uint64_t key = read_key(agent, path);
    HOLD(&mutex);
    /* Not forgotten outright: a later change by someone else still makes it stale. */
    if (recall(key).stamp == OUTDATED)
        remember(key, REPLACED);
}

bool stale_note_change(const struct caller *caller, int fd, const char *name, struct stat *file)
{
    const struct agent *agent = &caller->agent;
    HOLD(&mutex);
    bool found = stat_afresh(fd, name, file) == 0;
    if (found && agent->kind != AGENT_GUEST)
        remember(change_key(number_of(agent), file), stale_stamp(file));
    if (found && agent->subagent)
        remember(change_key(all_subagents_of(agent), file), stale_stamp(file));
    if (found && caller->tool_call)
        remember(change_key(caller->tool_call, file), stale_stamp(file));
    return found;
}

void stale_note_move(const struct agent *agent, const char *directory)
{
    uint64_t key = move_key(agent, directory);
    HOLD(&mutex);
    remember(key, REPLACED);
}

void stale_write_begin(uint64_t inode_number)
{
    writing[inode_number % WRITE_COUNTERS]++;
}

void stale_write_end(uint64_t inode_number)
{
    HOLD(&mutex);
    writing[inode_number % WRITE_COUNTERS]--;
}
