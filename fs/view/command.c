/* What a git command is about to do. A command that is not known here takes no turn, and is guarded all the
 * same. */
#include "fs/git/head.h"
#include "fs/util/path.h"
#include "fs/view/parts.h"

#include <stdlib.h>

enum { MERGES = TAKES_TURN | MOVES_FILES | OPERATES | CONCLUDES, MOST_NAMED = 10000 };

static const struct {
    const char *subcommand;
    unsigned traits;
} known[] = {
    {"add", TAKES_TURN | NAMES_FILES},
    {"stage", TAKES_TURN | NAMES_FILES},
    {"rm", TAKES_TURN | NAMES_FILES | RESTAGES},
    {"mv", TAKES_TURN | NAMES_FILES},
    {"restore", TAKES_TURN | NAMES_FILES | RESTAGES},
    {"clean", TAKES_TURN | NAMES_FILES},
    {"update-index", TAKES_TURN | NAMES_FILES | RESTAGES},
    {"commit", TAKES_TURN | NAMES_FILES | CONCLUDES | COMMITS},
    {"stash", TAKES_TURN | NAMES_FILES | CONCLUDES | STASHES},
    {"checkout", TAKES_TURN | NAMES_FILES | NAMES_BRANCHES | MOVES_FILES | CONCLUDES},
    {"reset", TAKES_TURN | NAMES_FILES | NAMES_BRANCHES | MOVES_FILES | CONCLUDES | RESTAGES},
    {"switch", TAKES_TURN | MOVES_FILES | CONCLUDES},
    {"merge", MERGES | COMMITS},
    {"cherry-pick", MERGES | COMMITS},
    {"revert", MERGES | COMMITS},
    {"am", MERGES | COMMITS},
    {"rebase", MERGES},
    {"pull", MERGES},
    {"fetch", TAKES_TURN}, /* FETCH_HEAD is what a pull merges */
    {"push", TAKES_TURN},  /* it reads HEAD, which a rebase detaches, and moves the refs that a fetch does */
    {"apply", TAKES_TURN | RESTAGES},
    {"read-tree", TAKES_TURN},
    {"write-tree", TAKES_TURN},
    {"checkout-index", TAKES_TURN},
    {"update-ref", TAKES_TURN},
    {"sparse-checkout", TAKES_TURN},
    {"status", REFRESHES | ONLY_LISTS},
    {"diff", REFRESHES},
    {"describe", REFRESHES},
    {"gc", SEES_ALL},
    {"repack", SEES_ALL},
    {"pack-objects", SEES_ALL},
    {"prune", SEES_ALL},
    {"fsck", SEES_ALL},
    {"rev-list", SEES_ALL},
};

unsigned traits_of(const char *subcommand)
{
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (same(known[i].subcommand, subcommand))
            return known[i].traits;
    return 0;
}

/* Whether the next word is the option's value. */
static bool has_value(const char *subcommand, const char *option)
{
    static const char *const long_ones[] = {"--message", "--file",   "--pathspec-from-file",
                                            "--exclude", "--source", "--template",
                                            "--orphan",  NULL};
    const char *letters = same(subcommand, "commit")     ? "mFCct"
                          : same(subcommand, "stash")    ? "m"
                          : same(subcommand, "clean")    ? "e"
                          : same(subcommand, "restore")  ? "s"
                          : same(subcommand, "checkout") ? "bB"
                                                         : "";
    const char *letter = strpbrk(option, letters);
    return g_str_has_prefix(option, "--") ? g_strv_contains(long_ones, option) : letter && !letter[1];
}

static bool is_branch(const char *root, const char *word)
{
    g_autofree char *ref = path_join("refs/heads", word);
    g_autofree char *value = path_is_plain(word) ? head_ref(root, ref) : NULL;
    return value && *value;
}

bool is_known(const char *root, const char *path)
{
    return tree_stat(guard.tree, path, &(struct stat){0}) == 0 ||
           (path_within(path, root) && head_find(root, path, &(struct head_entry){0}));
}

static void find_paths(struct command *command, const struct caller *caller, const char *root, char **words)
{
    /* git has not left the directory that it was started in yet. */
    g_autofree char *link = g_strdup_printf("/proc/%d/cwd", caller->pid),
                    *here = g_file_read_link(link, NULL);
    bool only_paths = false, names_file = false;
    for (char **word = words; here && *here == '/' && *word && command->paths->len < MOST_NAMED; word++) {
        if (!only_paths && **word == '-') {
            only_paths = same(*word, "--");
            word += has_value(caller->subcommand, *word) && word[1];
            continue;
        }
        g_autofree char *absolute = g_canonicalize_filename(*word, here);
        const char *mounted = path_within(absolute, guard.mountpoint);
        if (!mounted || (!only_paths && (command->traits & NAMES_BRANCHES) && is_branch(root, *word)))
            continue;
        char *path = path_join(guard.tree->prefix, mounted);
        g_ptr_array_add(command->paths, path);
        names_file = names_file || ((command->traits & NAMES_BRANCHES) && is_known(root, path));
    }
    /* With paths, these leave HEAD and an unfinished merge alone. */
    if ((only_paths || names_file) && (command->traits & NAMES_BRANCHES))
        command->traits &= ~(unsigned)(CONCLUDES | MOVES_FILES);
}

static const char *first_operand(char **words)
{
    while (*words && **words == '-')
        words++;
    return *words;
}

/* The N of "stash@{N}" or "N". An entry that is named by its time may be any, and a commit's id is none. */
static int entry_number(const char *word)
{
    const char *digits = strstr(word, "stash@{") ? strchr(word, '{') + 1 : word;
    char *end;
    long number = strtol(digits, &end, 10);
    if (end > digits && end - digits < 7 && number >= 0 && same(end, digits == word ? "" : "}"))
        return (int)number;
    return digits != word ? EVERY_ENTRY : same(word, "stash") || same(word, "refs/stash") ? 0 : NO_ENTRY;
}

static void read_stash(struct command *command, char **words)
{
    static const char *const reading[] = {"list", "show", "export", NULL};
    static const char *const taking[] = {"pop", "drop", "branch", "apply", "clear", NULL};
    const char *action = *words ?: "";
    if (g_strv_contains(reading, action)) {
        command->traits = 0;
    } else if (same(action, "create") || same(action, "store") || same(action, "save")) {
        command->traits &= ~(unsigned)(NAMES_FILES | (same(action, "save") ? 0 : CONCLUDES));
    } else if (g_strv_contains(taking, action)) {
        const char *which = first_operand(words + 1 + (same(action, "branch") && words[1]));
        command->entry = same(action, "clear") ? EVERY_ENTRY : which ? entry_number(which) : 0;
        /* Whoever applies an entry by its name means that one, and it stays in the stash. */
        bool takes = command->entry != NO_ENTRY && !(which && same(action, "apply"));
        command->traits = TAKES_TURN | (takes ? UNSTASHES : 0) | (which || command->entry ? 0 : MEANS_OWN);
    }
}

/* The plumbing that `git stash drop` and `git stash clear` stand for. */
static void read_plumbing(struct command *command, char **words)
{
    static const char *const removing[] = {"-d", "delete", "drop", "expire", NULL};
    for (char **word = words; *words && g_strv_contains(removing, *words) && *word; word++)
        if (same(*word, "stash") || same(*word, "refs/stash") || strstr(*word, "stash@{")) {
            command->traits |= TAKES_TURN | UNSTASHES;
            command->entry = strchr(*word, '{') ? entry_number(*word) : EVERY_ENTRY;
        }
}

static bool has_word(char **words, const char *word)
{
    return g_strv_contains((const char *const *)words, word);
}

/* Not `add -n` or `commit --dry-run`, which lock the index all the same. */
static bool only_reads(const char *subcommand, char **words)
{
    if (same(subcommand, "apply"))
        return !has_word(words, "--apply") && (has_word(words, "--check") || has_word(words, "--stat") ||
                                               has_word(words, "--numstat") || has_word(words, "--summary"));
    for (char **word = words; same(subcommand, "clean") && *word && !same(*word, "--"); word++)
        if (same(*word, "--dry-run") || (**word == '-' && (*word)[1 + strspn(*word + 1, "dfqxX")] == 'n'))
            return true;
    return false;
}

/* As `git checkout -b` does, these move HEAD. */
static bool renames_head(const char *subcommand, char **words)
{
    if (same(subcommand, "symbolic-ref"))
        return first_operand(words) && g_str_has_prefix(words[g_strv_length(words) - 1], "refs/");
    return same(subcommand, "branch") &&
           (has_word(words, "-m") || has_word(words, "-M") || has_word(words, "--move"));
}

/* git takes any beginning of an option that fits no other. */
static unsigned traits_of_option(const char *word, bool operates)
{
    if (g_str_has_prefix(word, "--am"))
        return AMENDS;
    if (operates && same(word, "--quit"))
        return QUITS;
    bool resumes =
        g_str_has_prefix(word, "--con") || g_str_has_prefix(word, "--sk") || g_str_has_prefix(word, "--ab");
    return operates && resumes ? RESUMES : 0;
}

struct command command_read(const struct caller *caller, const char *root)
{
    struct command command = {traits_of(caller->subcommand), 0, g_ptr_array_new_with_free_func(g_free)};
    g_auto(GStrv) words = git_arguments(caller->pid);
    if (only_reads(caller->subcommand, words))
        command.traits = 0;
    if (renames_head(caller->subcommand, words))
        command.traits = TAKES_TURN;
    if (has_word(words, "--hard") || has_word(words, "--keep") || has_word(words, "--merge"))
        command.traits &= ~(unsigned)RESTAGES;
    if (command.traits & STASHES)
        read_stash(&command, words);
    for (char **word = words; *word; word++)
        command.traits |= traits_of_option(*word, command.traits & OPERATES);
    if (same(caller->subcommand, "reflog") || same(caller->subcommand, "update-ref"))
        read_plumbing(&command, words);
    if (root && (command.traits & NAMES_FILES))
        find_paths(&command, caller, root, words + ((command.traits & STASHES) && same(*words, "push")));
    return command;
}
