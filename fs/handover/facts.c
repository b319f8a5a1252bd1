#include "fs/handover/facts.h"

#include "fs/handover/leftovers.h"
#include "fs/handover/memory.h"

struct fact {
    int fd;
    bool has_text;
    char name[]; /* and then the text */
};
HANDED_OVER(struct fact, 8);

static GHashTable *known;

static int copy_of(int fd)
{
    return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

void fact_note(const char *name, const char *text, int fd)
{
    if (handover_fd() < 0 || known)
        return;
    struct fact *fact = handover_new(sizeof *fact + strlen(name) + strlen(text ?: "") + 2);
    fact->fd = copy_of(fd);
    fact->has_text = text;
    g_stpcpy(g_stpcpy(fact->name, name) + 1, text ?: "");
    handover_commit(fact, PIECE_FACT);
}

void facts_load(void)
{
    known = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH_FOUND (struct fact, fact, PIECE_FACT) {
        leftover_claim(fact->fd);
        g_hash_table_insert(known, fact->name, fact);
    }
}

bool facts_are_known(void)
{
    return known;
}

char *fact_text(const char *name)
{
    const struct fact *fact = g_hash_table_lookup(known, name);
    return fact && fact->has_text ? g_strdup(fact->name + strlen(name) + 1) : NULL;
}

int fact_fd(const char *name)
{
    const struct fact *fact = g_hash_table_lookup(known, name);
    return copy_of(fact ? fact->fd : -1);
}
