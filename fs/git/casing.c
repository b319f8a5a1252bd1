/*
 * Each repository's core.ignoreCase. The question comes inside a request, which may not wait for git, and
 * libgit2 would follow a configuration's includes into our own mount. So git is asked in the background.
 */
#include "fs/git/casing.h"
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/util/stamp.h"

enum { MOST_REPOSITORIES = 256 };

struct answer {
    uint64_t stamp; /* of the configuration that git was asked about */
    enum casing casing;
};

struct question {
    char *root;
    uint64_t stamp;
    bool usual;
};

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards these two */
static GHashTable *answers;                   /* work tree -> struct answer */
static bool asking;

static uint64_t stamp_of(const char *root)
{
    AUTO_FD common = repository_open_common(root);
    struct stat file;
    return stat_afresh(common, "config", &file) == 0 ? full_stamp(&file) : 0;
}

enum casing casing_of(const char *root)
{
    uint64_t stamp = stamp_of(root);
    HOLD(&mutex);
    const struct answer *answer = answers ? g_hash_table_lookup(answers, root) : NULL;
    return answer && answer->stamp == stamp ? answer->casing : CASE_UNKNOWN;
}

static void *ask(void *data)
{
    g_autofree struct question *question = data;
    g_autofree char *value = git_line(GIT(question->root, "config", "--type=bool", "--default",
                                          question->usual ? "true" : "false", "core.ignoreCase"));
    struct answer answer = {question->stamp, same(value, "true") ? CASE_IGNORED : CASE_EXACT};
    if (!value)
        answer.casing = CASE_UNKNOWN;
    HOLD(&mutex);
    if (!answers)
        answers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (g_hash_table_size(answers) >= MOST_REPOSITORIES)
        g_hash_table_remove_all(answers);
    g_hash_table_insert(answers, question->root, g_memdup2(&answer, sizeof answer));
    asking = false;
    return NULL;
}

static struct question *question_about(const char *root, bool usual)
{
    return g_memdup2(&(struct question){g_strdup(root), stamp_of(root), usual}, sizeof(struct question));
}

void casing_ask(const char *root, bool usual)
{
    if (casing_of(root) != CASE_UNKNOWN || !git_works(NULL))
        return;
    HOLD(&mutex);
    if (asking)
        return;
    asking = true;
    pthread_t thread;
    start_thread(ask, question_about(root, usual), &thread);
    pthread_detach(thread);
}

void casing_prime(bool usual)
{
    ask(question_about("", usual));
}
