/* A submodule that has another agent's commit checked out is that agent's work, until HEAD records it. */
#include "fs/git/head.h"
#include "fs/git/repository.h"
#include "fs/util/path.h"
#include "fs/util/text.h"
#include "fs/view/parts.h"

bool has_submodules(void)
{
    struct stat file;
    return tree_stat(guard.tree, ".gitmodules", &file) == 0;
}

static char *checked_out(const char *root)
{
    g_autofree char *head = is_repository(root) ? head_ref(root, "HEAD") : NULL;
    return head && g_str_has_prefix(head, SYMBOLIC) ? head_ref(root, head + strlen(SYMBOLIC))
                                                    : g_steal_pointer(&head);
}

void add_submodules(struct hidden *hidden, const char *root, const struct index *index, GHashTable *others)
{
    g_autoptr(GHashTable) made = has_submodules() ? made_by_all(MADE_COMMIT) : NULL;
    for (unsigned i = 0; made && i < index->entries->len; i++) {
        const struct index_entry *entry = ENTRY_AT(index, i);
        if (entry->stat[AT_MODE] != MODE_SUBMODULE)
            continue;
        g_autofree char *path = path_join(root, entry->name), *commit = checked_out(path);
        const char *maker = commit ? g_hash_table_lookup(made, commit) : NULL;
        /* Only a live one's, since a submodule cannot be taken over. */
        if (!maker || !g_hash_table_lookup(others, maker) || (entry->flags & ENTRY_STAGE))
            continue;
        struct hidden_file file = {.path = g_string_chunk_insert(hidden->texts, path),
                                   .owner = g_string_chunk_insert_const(hidden->texts, maker),
                                   .live = true,
                                   .commit = g_string_chunk_insert(hidden->texts, commit)};
        file.name = path_within(file.path, root);
        g_array_append_val(hidden->files, file);
    }
}

bool submodule_has_moved(const struct hidden_file *file)
{
    g_autofree char *recorded = text_hex("", file->head_id, sizeof file->head_id);
    return !g_str_has_prefix(recorded, file->commit);
}
