#include "fs/git/differing.h"

#include "fs/git/head.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/util/path.h"
#include "fs/util/stamp.h"

enum { STANDS = 60000 /* ms */, MOST_KNOWN = 100000 };

struct question {
    const struct tree *tree;
    const char *root;
    uint64_t settings; /* 0 if nothing can be known of this repository */
    GHashTable *states;
};

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards these two */
static GHashTable *known;                     /* states */
static int64_t known_until;

Question *question_new(const struct tree *tree, const char *root)
{
    AUTO_FD common = repository_open_common(root);
    struct stat config;
    bool readable = !tree->disk_folds && stat_afresh(common, "config", &config) == 0 && head_read_again(root);
    Question *question = g_new(Question, 1);
    *question = (Question){tree, root, readable ? full_stamp(&config) : 0,
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    HOLD(&mutex);
    known = known ?: g_hash_table_new(NULL, NULL);
    if (lockdb_now() >= known_until || g_hash_table_size(known) > MOST_KNOWN) {
        g_hash_table_remove_all(known);
        known_until = lockdb_now() + STANDS;
    }
    return question;
}

void question_free(Question *question)
{
    g_hash_table_destroy(question->states);
    g_free(question);
}

static bool is_file(const Question *question, const char *path, struct stat *file)
{
    return question->settings && tree_stat(question->tree, path, file) == 0 && !S_ISDIR(file->st_mode);
}

bool question_is_answered(Question *question, const char *path)
{
    struct stat file;
    struct head_entry head = {0};
    /* A second change within the disk's tick would leave the same stamp. */
    if (!is_file(question, path, &file) || g_get_real_time() / G_USEC_PER_SEC < file.st_ctime + 2)
        return false;
    head_find_again(question->root, path, &head);
    uint64_t hash = lockdb_hash(lockdb_hash(question->settings ^ full_stamp(&file), &head, sizeof head), path,
                                strlen(path));
    void *state = GSIZE_TO_POINTER(hash); /* NOLINT(performance-no-int-to-ptr) */
    g_hash_table_insert(question->states, g_strdup(path), state);
    HOLD(&mutex);
    return g_hash_table_contains(known, state);
}

bool question_is_new(const Question *question, const char *path)
{
    return is_file(question, path, &(struct stat){0}) &&
           !head_find_again(question->root, path, &(struct head_entry){0});
}

void question_answer(const Question *question, const GString *status)
{
    /* With any other letters, it may be only the index that differs. */
    static const char *const certain[] = {" M ", "M  ", "A  ", "?? ", NULL};
    FOR_EACH_ITEM (item, status) {
        g_autofree char *letters = g_strndup(item, 3);
        g_autofree char *path =
            g_strv_contains(certain, letters) ? path_join(question->root, item + 3) : NULL;
        void *state = path ? g_hash_table_lookup(question->states, path) : NULL;
        /* `git rm --cached` leaves a file untracked that HEAD has. */
        if (!state || (*item == '?' && !question_is_new(question, path)))
            continue;
        HOLD(&mutex);
        g_hash_table_add(known, state);
    }
}
