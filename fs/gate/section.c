#include "fs/gate/section.h"

int section_enter(int64_t patience)
{
    rank_take(RANK_SECTION);
    int error = lockdb_enter(guard.db, patience);
    if (error)
        rank_drop(RANK_SECTION);
    return error;
}

int section_leave(void)
{
    rank_drop(RANK_SECTION);
    return lockdb_leave(guard.db);
}

bool section_next(struct section *section)
{
    if (section->entered) {
        section->entered = false;
        section->error = section_leave();
        if (section->error ? section->error != -ERESTART : !section->again)
            return false;
        lockdb_yield(guard.db);
    }
    section->again = false;
    section->error = section_enter(section->patience);
    return section->entered = !section->error;
}

int section_each_page(const char *path, int64_t holder, bool (*visit)(GPtrArray *locks, void *data),
                      void *data)
{
    AUTO_CURSOR cursor = {0};
    for (bool more = true; more; more = more && !cursor.done) {
        g_autoptr(GPtrArray) locks = NULL;
        struct section section = SECTION;
        while (section_next(&section)) {
            g_clear_pointer(&locks, g_ptr_array_unref);
            locks = lockdb_page(guard.db, path, holder, &cursor);
        }
        if (section.error)
            return section.error;
        more = visit(locks, data);
        if (!cursor.done)
            lockdb_yield(guard.db);
    }
    return 0;
}
