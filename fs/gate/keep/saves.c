/* Whose content a file has, and when a version of it was last kept. */
#include "fs/gate/keep/keep.h"
#include "fs/util/stamp.h"

enum { WRITES = 1 << 16, PATHS = 1 << 12 };

/* By inode number: hashes of the file's stamp with the agent that wrote it, and with the process. */
static struct {
    _Atomic uint32_t agent, process;
} writes[WRITES];
static struct saves paths[PATHS];

static uint32_t with_stamp(const void *writer, size_t size, const struct stat *file)
{
    return (uint32_t)(lockdb_hash(content_stamp(file), writer, size) >> 32) | 1;
}

/* With the program, since a shell that has written a file may go on to exec the git that removes it. */
static uint32_t with_process(const struct caller *caller, const struct stat *file)
{
    uint64_t hash = lockdb_hash(caller->puts_back, caller->program, strlen(caller->program));
    hash = lockdb_hash(hash, &caller->life, sizeof caller->life);
    return with_stamp(&hash, sizeof hash, file);
}

void keep_note_write(const struct caller *caller, const struct stat *file)
{
    /* What git or restore has written may be another's work, so it does not count as the agent's. */
    writes[file->st_ino % WRITES].agent =
        caller->puts_back ? 0 : with_stamp(&caller->agent.id, sizeof(int64_t), file);
    writes[file->st_ino % WRITES].process = caller->life.pid ? with_process(caller, file) : 0;
}

bool is_by_agent(const struct caller *caller, const struct stat *file)
{
    return writes[file->st_ino % WRITES].agent == with_stamp(&caller->agent.id, sizeof(int64_t), file);
}

bool is_by_process(const struct caller *caller, const struct stat *file)
{
    return writes[file->st_ino % WRITES].process == with_process(caller, file);
}

void forget_write(const struct stat *file)
{
    writes[file->st_ino % WRITES].agent = writes[file->st_ino % WRITES].process = 0;
}

struct saves *saves_of(const struct agent *agent, const char *path)
{
    g_assert(rank_is_held(RANK_SECTION));
    uint64_t key = lockdb_hash((uint64_t)agent->id, path, strlen(path));
    struct saves *saves = &paths[(key * UINT64_C(0x9e3779b97f4a7c15) >> 48) % PATHS];
    if (saves->key != key)
        *saves = (struct saves){.key = key};
    return saves;
}
