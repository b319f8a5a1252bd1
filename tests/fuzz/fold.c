/* Any bytes as a path: every spelling of it has one key, with the same components. */
#include "lockdb/lockdb.h"
#include "tests/fuzz/fuzz.h"

#include <utf8proc.h>

static unsigned slashes(const char *path)
{
    unsigned count = 0;
    for (; *path; path++)
        count += *path == '/';
    return count;
}

/* Takes over `spelling`. */
static void assert_folds_to(void *spelling, const char *folded)
{
    g_autofree char *own = spelling;
    g_autofree char *again = lockdb_fold(own);
    g_assert_cmpstr(again, ==, folded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *path = text_of(data, size);
    g_autofree char *folded = lockdb_fold(path);
    g_assert_true(slashes(folded) == slashes(path));
    assert_folds_to(g_strdup(folded), folded);
    /* A directory's key has to begin the keys beneath it, whatever their names. */
    g_autofree char *beneath = g_strconcat(folded, "/\xff", NULL);
    assert_folds_to(g_strconcat(path, "/\xff", NULL), beneath);
    if (g_utf8_validate(path, -1, NULL)) {
        assert_folds_to(utf8proc_NFC((const uint8_t *)path), folded);
        assert_folds_to(utf8proc_NFD((const uint8_t *)path), folded);
        assert_folds_to(g_ascii_strup(path, -1), folded);
    }
    return 0;
}
