/* Making the records of the history's log. */
#include "fs/gate/keep/keep.h"
#include "fs/gate/keep/keeper.h"
#include "fs/gate/section.h"
#include "fs/gate/stale.h"
#include "fs/util/path.h"
#include "fs/util/stamp.h"

#include <inttypes.h>
#include <sys/xattr.h>

int64_t command_id(const struct caller *caller)
{
    static _Atomic uint64_t boot;
    boot = boot ?: boot_id();
    struct life life = caller->command.pid ? caller->command : caller->life;
    /* A process that the mount cannot see. */
    if (!life.pid)
        life = (struct life){caller->thread, caller->agent.id, 0};
    uint64_t hash =
        lockdb_hash(lockdb_hash(boot, &life, sizeof life), caller->program, strlen(caller->program));
    return (int64_t)(hash * UINT64_C(0x9e3779b97f4a7c15) >> 16);
}

struct id_text id_text(int64_t command)
{
    struct id_text id;
    g_snprintf(id.text, sizeof id.text, "%012" PRIx64, (uint64_t)command);
    return id;
}

/*
 * What these write comes from commits, and is the caller's even if somebody once had the same bytes. So is
 * all that git writes in an own view, which has displaced nobody's work, unless it comes from a stash or a
 * patch.
 */
static bool may_return_work(const struct caller *caller)
{
    static const char *const merging[] = {"merge", "rebase", "cherry-pick", "revert", "am", NULL};
    if (caller->is_git && caller->own_view)
        return same(caller->subcommand, "stash") || same(caller->subcommand, "apply");
    return caller->puts_back && !g_strv_contains(merging, caller->subcommand);
}

struct record record_by(const struct caller *caller, enum record_type type, const char *path)
{
    return (struct record){{.type = type,
                            .command = command_id(caller),
                            .agent_id = caller->agent.id,
                            .flags = may_return_work(caller) ? PUTS_BACK : 0},
                           .path = path,
                           .agent = caller->family.name,
                           .program = caller->program};
}

/* A group or an ACL may shut a user out whom the bits for others let in. */
static bool is_open_to_all(int fd, mode_t needed)
{
    struct stat file;
    return fstat(fd, &file) == 0 && (file.st_mode & needed) == needed &&
           getxattr(fd_path(fd).text, "system.posix_acl_access", NULL, 0) < 0;
}

static bool is_public(int fd, const char *path)
{
    bool open = is_open_to_all(fd, S_IRGRP | S_IROTH);
    g_autofree char *above = g_strdup(path);
    while (open && *above) {
        *(strrchr(above, '/') ?: above) = '\0';
        AUTO_FD directory = tree_open(guard.tree, above, O_PATH | O_DIRECTORY);
        open = is_open_to_all(directory, S_IXGRP | S_IXOTH);
    }
    return open;
}

void record_describe(struct record *record, int fd, const struct stat *file)
{
    struct record_head *head = &record->head;
    head->changed = last_change(file);
    head->length = file->st_size;
    head->mode = file->st_mode;
    head->uid = file->st_uid;
    head->reader = geteuid();
    head->stamp = stale_stamp(file);
    if (guard.for_others && is_public(fd, record->path))
        head->flags |= PUBLIC;
}

int record_append(struct record *record)
{
    keeper_wake();
    return log_append(record);
}

int record_in_section(struct record *record)
{
    int error = section_enter(LOCKDB_PATIENCE);
    if (error)
        return error;
    error = record_append(record);
    section_leave();
    return error;
}

int record_with_copy(struct record *record, int fd)
{
    struct record_head *head = &record->head;
    struct stat file;
    int error = checked(fstat(fd, &file));
    if (error)
        return error;
    record_describe(record, fd, &file);
    bool fits = (head->flags & ANY_SIZE) || settings_admit(file.st_size);
    head->found = fits ? FOUND_CONTENT : FOUND_NOT_KEPT;
    g_autoptr(GString) bytes =
        fits && file.st_size <= RECORD_CONTENT_MAX ? read_content(fd, &file, RECORD_CONTENT_MAX) : NULL;
    if (bytes) {
        record->content = bytes->str;
        head->length = (int64_t)bytes->len;
    } else if (fits) {
        error = incoming_copy(fd, &head->file, &head->length);
    }
    error = error ?: record_in_section(record);
    record->content = NULL;
    if (error)
        incoming_drop(head->file);
    return error;
}

void keep_take_over(const struct caller *caller, const char *path)
{
    struct record record = record_by(caller, RECORD_TAKE, path);
    AUTO_FD fd = tree_open(guard.tree, path, O_PATH | O_NOFOLLOW);
    struct stat file;
    if (fd >= 0 && stat_afresh(fd, "", &file) == 0) {
        record_describe(&record, fd, &file);
        forget_write(&file);
    } else {
        record.head.found = FOUND_NOTHING;
    }
    record_append(&record);
    /* There may be no work at this path. */
    keeper_prune();
}

void keep_intent(const char *agent, const char *intent)
{
    if (intent || history_exists())
        record_append(&(struct record){{.type = RECORD_INTENT}, .other = intent, .agent = agent});
}
