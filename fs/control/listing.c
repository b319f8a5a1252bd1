/* The verb that lists locks. */
#include "fs/control/service.h"

static void add_all(json_t *result, const GPtrArray *locks, GHashTable *listed)
{
    for (unsigned i = 0; i < locks->len; i++)
        if (g_hash_table_add(listed, g_strdup(((struct lock *)locks->pdata[i])->path)))
            json_array_append_new(result, lock_json(locks->pdata[i]));
}

enum status verb_locks(struct call *call)
{
    static __thread GHashTable *listed;
    if (!call->begun) {
        g_clear_pointer(&listed, g_hash_table_unref);
        listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        call_give(call, json_array());
    }
    call_begin(call);
    struct lock_target target = call->count ? call->targets[call->next] : (struct lock_target){.path = ""};
    target.reach &= ~(unsigned)REACH_BENEATH;
    g_autoptr(GPtrArray) around = lockdb_locks(guard.db, &target, 0, 0);
    g_autoptr(GPtrArray) locks = lockdb_page(guard.db, target.path, 0, &call->cursor);
    add_all(json_object_get(call->reply, "result"), around, listed);
    add_all(json_object_get(call->reply, "result"), locks, listed);
    if (call->cursor.done) {
        lock_cursor_clear(&call->cursor);
        call->next++;
    }
    call->section.again = call->next < MAX(call->count, 1);
    if (!call->section.again)
        g_clear_pointer(&listed, g_hash_table_unref);
    return STATUS_DONE;
}
