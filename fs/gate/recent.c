#include "fs/gate/recent.h"

#include "fs/handover/memory.h"

enum {
    MOST_EACH = 1000,     /* for each agent... */
    BYTES_KEPT = 8 << 20, /* ...and for all together */
};

/* What is handed over of a refusal: its words. */
struct words {
    int64_t time;
    char texts[]; /* the agent, the sentence, and how the undo went */
};
HANDED_OVER(struct words, 8);

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards this group, and the counts of references */
static GHashTable *by_agent;                  /* name -> GQueue of struct recent */
static size_t bytes;

static size_t size_of(const struct recent *recent)
{
    const struct refusal *refusal = &recent->refusal;
    const struct lock *lock = refusal->lock;
    return sizeof *recent + strlen(refusal->path) + strlen(refusal->why ?: "") +
           strlen(refusal->undone ?: "") +
           (lock ? sizeof *lock + strlen(lock->path) + strlen(lock->intent ?: "") : 0);
}

static void clear(void *recent)
{
    refusal_clear(&((struct recent *)recent)->refusal);
    handover_free(((struct recent *)recent)->words);
}

static void release(void *recent)
{
    HOLD(&mutex);
    g_rc_box_release_full(recent, clear);
}

static void drop_oldest(void *agent G_GNUC_UNUSED, void *queue, void *unused G_GNUC_UNUSED)
{
    struct recent *recent = g_queue_pop_head(queue);
    bytes -= size_of(recent);
    g_rc_box_release_full(recent, clear);
}

static gboolean is_empty(void *agent G_GNUC_UNUSED, void *queue, void *unused G_GNUC_UNUSED)
{
    return g_queue_is_empty(queue);
}

static void add(const char *agent, struct refusal *refusal, struct words *words)
{
    struct recent *recent = g_rc_box_new(struct recent);
    *recent = (struct recent){*refusal, words->time / 1000, words, false};
    *refusal = (struct refusal){0};
    HOLD(&mutex);
    if (!by_agent)
        by_agent = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_queue_free);
    while (bytes > BYTES_KEPT) {
        g_hash_table_foreach(by_agent, drop_oldest, NULL);
        g_hash_table_foreach_remove(by_agent, is_empty, NULL);
    }
    if (!g_hash_table_contains(by_agent, agent))
        g_hash_table_insert(by_agent, g_strdup(agent), g_queue_new());
    GQueue *queue = g_hash_table_lookup(by_agent, agent);
    g_queue_push_tail(queue, recent);
    bytes += size_of(recent);
    /* Many at once, so that a reader who compares can always tell that a line was added. */
    for (unsigned drop = queue->length > MOST_EACH ? MOST_EACH / 2 : 0; drop > 0; drop--)
        drop_oldest(NULL, queue, NULL);
}

void recent_add(const char *agent, struct refusal *refusal)
{
    g_autofree char *sentence = refusal_sentence(refusal);
    const char *undone = refusal->undone ?: "";
    struct words *words = handover_new(sizeof *words + strlen(agent) + strlen(sentence) + strlen(undone) + 3);
    words->time = g_get_monotonic_time();
    g_stpcpy(g_stpcpy(g_stpcpy(words->texts, agent) + 1, sentence) + 1, undone);
    add(agent, refusal, handover_commit(words, PIECE_REFUSAL));
}

static int by_time(const void *one, const void *other)
{
    const struct words *a = one, *b = other;
    return (a->time > b->time) - (a->time < b->time);
}

void recent_load(void)
{
    g_autoptr(GSList) all = NULL;
    FOR_EACH_FOUND (struct words, words, PIECE_REFUSAL)
        all = g_slist_prepend(all, words);
    all = g_slist_sort(all, by_time);
    for (const GSList *at = all; at; at = at->next) {
        struct words *words = at->data;
        const char *sentence = strchr(words->texts, '\0') + 1, *undone = strchr(sentence, '\0') + 1;
        struct refusal refusal = {0};
        refuse_because(&refusal, -EBUSY, NULL, sentence);
        refusal.undone = *undone ? g_strdup(undone) : NULL;
        add(words->texts, &refusal, words);
    }
}

GPtrArray *recent_of(const char *agent)
{
    GPtrArray *found = g_ptr_array_new_with_free_func(release);
    HOLD(&mutex);
    const GQueue *queue = by_agent ? g_hash_table_lookup(by_agent, agent) : NULL;
    for (const GList *at = queue ? queue->head : NULL; at; at = at->next)
        g_ptr_array_add(found, g_rc_box_acquire(at->data));
    return found;
}

char *recent_text(const char *agent)
{
    g_autoptr(GPtrArray) all = recent_of(agent);
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < all->len; i++) {
        const struct refusal *refusal = &((const struct recent *)all->pdata[i])->refusal;
        g_autofree char *sentence = refusal_sentence(refusal);
        g_autofree char *undone = refusal->undone ? refusal_line(refusal->undone) : NULL;
        g_autofree char *line = refusal_line(sentence);
        /* The refusal stays the last line. */
        g_string_append(g_string_append(text, undone ?: ""), line);
    }
    return g_string_free(text, false);
}
