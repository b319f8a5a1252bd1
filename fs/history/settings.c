/* The history's limits, from git's configuration. */
#include "fs/git/program.h"
#include "fs/git/repository.h"
#include "fs/history/store.h"
#include "fs/util/stamp.h"

#include <git2.h>

enum { DAY = 24 * 3600 * 1000, TRUSTED = 60000 /* ms until the user's own file is read again */ };

static const struct history_limits defaults = {14LL * DAY, 1 << 30, 64 << 20};

static struct mutex mutex = MUTEX(RANK_LEAF); /* guards this group */
static struct history_limits limits = {INT64_MAX, INT64_MAX, 64 << 20};
static char *problem;
static uint64_t stamp;
static int64_t read_at;

static void parse(const char *item, struct history_limits *found, char **why)
{
    const struct {
        const char *name;
        int64_t *value, unit;
    } settings[] = {{"axisfs.historyDays", &found->age, DAY},
                    {"axisfs.historySize", &found->size, 1},
                    {"axisfs.historyFileSize", &found->file_size, 1}};
    g_auto(GStrv) parts = g_strsplit(item, "\n", 2);
    for (size_t i = 0; *parts && i < G_N_ELEMENTS(settings); i++) {
        int64_t number;
        if (g_ascii_strcasecmp(parts[0], settings[i].name) != 0)
            continue;
        if (parts[1] && git_config_parse_int64(&number, parts[1]) == 0 && number >= 0 &&
            number <= INT64_MAX / settings[i].unit)
            *settings[i].value = number * settings[i].unit;
        else if (!*why)
            *why =
                g_strdup_printf("%s is \"%.100s\" in git's configuration, so no version expires. Set it to a "
                                "number, such as %s",
                                settings[i].name, parts[1] ?: "", i ? "500m" : "30");
    }
}

static bool is_due(uint64_t now)
{
    HOLD(&mutex);
    return !read_at || now != stamp || lockdb_now() > read_at + TRUSTED;
}

void settings_refresh(void)
{
    AUTO_FD common = store.tree->git_dir ? repository_open_common("") : -1;
    struct stat file;
    uint64_t now = stat_afresh(common, "config", &file) == 0 ? full_stamp(&file) : 0;
    if (!is_due(now))
        return;
    g_autoptr(GString) output = git_works(NULL) ? GIT("", "config", "--list", "-z") : g_string_new(NULL);
    if (!output)
        return;
    struct history_limits found = defaults;
    char *why = NULL;
    git_libgit2_init();
    FOR_EACH_ITEM (item, output)
        parse(item, &found, &why);
    if (!why)
        found.file_size = MIN(found.file_size, found.size); /* or one file would push all others out */
    HOLD(&mutex);
    limits = why ? (struct history_limits){INT64_MAX, INT64_MAX, found.file_size} : found;
    g_free(problem);
    problem = why;
    stamp = now;
    read_at = lockdb_now();
}

struct history_limits settings_limits(void)
{
    HOLD(&mutex);
    return limits;
}

bool settings_admit(int64_t size)
{
    if (size > settings_limits().file_size)
        settings_refresh();
    return size <= settings_limits().file_size;
}

char *settings_problem(void)
{
    HOLD(&mutex);
    return g_strdup(problem);
}
