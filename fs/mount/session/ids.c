#include "fs/mount/session/ids.h"

void ids_add(struct id_table *table, uint64_t *id)
{
    if (!table->objects)
        table->objects = g_hash_table_new(g_int64_hash, g_int64_equal);
    *id = ++table->last;
    g_hash_table_add(table->objects, id);
}

void ids_remove(struct id_table *table, const uint64_t *id)
{
    bool known = g_hash_table_remove(table->objects, id);
    g_assert(known);
}

void *ids_find(const struct id_table *table, uint64_t id)
{
    void *object = table->objects ? g_hash_table_lookup(table->objects, &id) : NULL;
    if (!object)
        g_error("the kernel used the id %" G_GUINT64_FORMAT ", which names nothing", id);
    return object;
}
