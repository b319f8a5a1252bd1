#include "fs/mount/session/ids.h"

/* Each server has a range of its own. */
enum { BITS_EACH = 40 };

static uint64_t first;

void ids_start(uint64_t predecessors)
{
    first = predecessors << BITS_EACH;
}

void ids_restore(struct id_table *table, uint64_t *id)
{
    if (!table->objects)
        table->objects = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_hash_table_add(table->objects, id);
}

void ids_add(struct id_table *table, uint64_t *id)
{
    *id = first + ++table->given;
    ids_restore(table, id);
}

void ids_remove(struct id_table *table, const uint64_t *id)
{
    bool known = g_hash_table_remove(table->objects, id);
    g_assert(known);
}

void *ids_look_up(const struct id_table *table, uint64_t id)
{
    return table->objects ? g_hash_table_lookup(table->objects, &id) : NULL;
}

void *ids_find(const struct id_table *table, uint64_t id)
{
    void *object = ids_look_up(table, id);
    if (!object)
        g_error("the kernel used the id %" G_GUINT64_FORMAT ", which names nothing", id);
    return object;
}
