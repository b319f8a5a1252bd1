/* fnmatch(3) matches each component. What is left is gitignore's own: anchoring, negation and "**". */
#include "fs/git/ignore.h"

#include "fs/util/path.h"

#include <fnmatch.h>

struct rule {
    GStrv parts;
    bool anchored, negated, directories_only;
    const char *ending; /* of an unanchored rule: plain text that a matching name ends with */
};

struct rules {
    GArray *list;
    struct unread unread;
};

static bool is_escaped(const char *line, size_t at)
{
    size_t backslashes = 0;
    while (backslashes < at && line[at - backslashes - 1] == '\\')
        backslashes++;
    return backslashes % 2;
}

static bool is_any_depth(const char *part)
{
    return strlen(part) >= 2 && !part[strspn(part, "*")];
}

static const char *plain_ending(const char *pattern)
{
    const char *ending = pattern + strlen(pattern);
    while (ending > pattern && !strchr("*?[]\\", ending[-1]))
        ending--;
    return ending;
}

/* fnmatch takes such a bracket literally. To git it spoils the rule. */
static bool has_open_bracket(const char *pattern)
{
    const char *first = NULL; /* member of the bracket that is open */
    for (const char *at = pattern; *at; at++)
        if (*at == '\\' && at[1])
            at++;
        else if (*at == '[' && !first)
            first = at + 1 + (at[1] == '!' || at[1] == '^');
        else if (*at == '[' && at[1] == ':' && strstr(at, ":]"))
            at = strstr(at, ":]") + 1;
        else if (*at == ']' && first && at > first)
            first = NULL;
    return first;
}

static void add_rule(GArray *list, char *line)
{
    size_t size = strlen(line);
    if (size && line[size - 1] == '\r')
        size--;
    while (size && line[size - 1] == ' ' && !is_escaped(line, size - 1))
        size--;
    if (!size || *line == '#')
        return;
    struct rule rule = {.negated = *line == '!', .directories_only = line[size - 1] == '/'};
    line[size - rule.directories_only] = '\0';
    line += rule.negated;
    rule.anchored = strchr(line, '/');
    line += *line == '/';
    if (!*line || has_open_bracket(line))
        return;
    rule.parts = g_strsplit(line, "/", -1);
    /* An escaped slash separates like any other. */
    for (char **part = rule.parts; part[0] && part[1]; part++)
        if (is_escaped(*part, strlen(*part)))
            (*part)[strlen(*part) - 1] = '\0';
    rule.ending = plain_ending(rule.parts[0] ?: "");
    g_array_append_val(list, rule);
}

static const char *why_not_text(const char *line, size_t length, bool is_whole_file)
{
    /* Cut at its first NUL, as git does, "*.snap" in UTF-16 would read "*". */
    if (memchr(line, '\0', length))
        return "it has NUL bytes, as UTF-16 does";
    /* Elsewhere a CR may be part of a name, as in macOS's "Icon\r". */
    if (is_whole_file && length && line[length - 1] == '\r' && memchr(line, '\r', length - 1))
        return "it has CR for line ends";
    return NULL;
}

struct rules *rules_parse(const char *text, size_t size)
{
    struct rules *rules = g_new0(struct rules, 1);
    rules->list = g_array_new(false, false, sizeof(struct rule));
    const char *end = text + size;
    if (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0)
        text += 3;
    for (unsigned number = 1; text < end; number++) {
        const char *newline = memchr(text, '\n', (size_t)(end - text)) ?: end;
        size_t length = (size_t)(newline - text);
        const char *cause = why_not_text(text, length, number == 1 && newline == end);
        if (cause) {
            if (!rules->unread.first)
                rules->unread = (struct unread){.first = number, .cause = cause};
            rules->unread.negation |= memchr(text, '!', length) != NULL;
        } else {
            g_autofree char *line = g_strndup(text, length);
            add_rule(rules->list, line);
        }
        text = newline + (newline < end);
    }
    return rules;
}

struct unread rules_unread(const struct rules *rules)
{
    return rules ? rules->unread : (struct unread){0};
}

void rules_free(struct rules *rules)
{
    if (!rules)
        return;
    for (unsigned i = 0; i < rules->list->len; i++)
        g_strfreev(g_array_index(rules->list, struct rule, i).parts);
    g_array_unref(rules->list);
    g_free(rules);
}

/* Going back only to the latest "**" is enough, and keeps the time polynomial. */
static bool parts_match(char **parts, char **names, int flags)
{
    char **after_stars = NULL, **resume = NULL;
    while (*names) {
        if (*parts && is_any_depth(*parts)) {
            if (!parts[1])
                return true;
            after_stars = ++parts;
            resume = names;
        } else if (*parts && fnmatch(*parts, *names, flags) == 0) {
            parts++;
            names++;
        } else if (after_stars) {
            parts = after_stars;
            names = ++resume;
        } else {
            return false;
        }
    }
    return !*parts;
}

enum verdict rules_match(const struct rules *rules, const char *path, bool is_directory, bool ignore_case)
{
    g_auto(GStrv) names = NULL;
    const char *name = path_name(path);
    int flags = ignore_case ? FNM_CASEFOLD : 0;
    for (unsigned i = rules ? rules->list->len : 0; i-- > 0;) {
        const struct rule *rule = &g_array_index(rules->list, struct rule, i);
        if (rule->directories_only && !is_directory)
            continue;
        if (rule->anchored && !names)
            names = g_strsplit(path, "/", -1);
        if (rule->anchored ? parts_match(rule->parts, names, flags)
                           : (ignore_case || g_str_has_suffix(name, rule->ending)) &&
                                 fnmatch(rule->parts[0], name, flags) == 0)
            return rule->negated ? VERDICT_KEPT : VERDICT_IGNORED;
    }
    return VERDICT_NONE;
}
