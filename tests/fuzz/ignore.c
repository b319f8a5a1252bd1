/* A path, a NUL, then the rules. */
#include "fs/git/ignore.h"
#include "fs/util/path.h"
#include "tests/fuzz/fuzz.h"

static enum verdict judge(const GString *text, const char *path, bool is_directory, bool ignore_case)
{
    struct rules *rules = rules_parse(text->str, text->len);
    enum verdict verdict = rules_match(rules, path, is_directory, ignore_case);
    rules_free(rules);
    return verdict;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *path = text_of(data, size);
    size_t start = strlen(path) + 1;
    if (!*path || !path_is_plain(path) || start > size)
        return 0;
    /* Once in place, where reading past the end is seen. */
    struct rules *in_place = rules_parse((const char *)data + start, size - start);
    bool all_read = !rules_unread(in_place).first;
    rules_free(in_place);

    g_autoptr(GString) text = g_string_new_len((const char *)data + start, (gssize)(size - start));
    /* A file with CR for line ends is not read. With one LF it is, as a single rule. */
    if (!all_read && !memchr(text->str, '\0', text->len))
        g_string_append_c(text, '\n');
    bool ignore_case = size % 2;
    enum verdict verdict = judge(text, path, false, ignore_case);
    /* What matches a file matches a directory, comments change nothing, and the last rule wins. */
    g_assert_true(!verdict || judge(text, path, true, ignore_case));
    g_assert_true(judge(g_string_append(text, "\n#*\n\n"), path, false, ignore_case) == verdict);
    g_assert_true(judge(g_string_append(text, "!*\n"), path, false, ignore_case) == VERDICT_KEPT);
    g_assert_true(judge(g_string_append(text, "/**\r\n"), path, false, ignore_case) == VERDICT_IGNORED);
    return 0;
}
