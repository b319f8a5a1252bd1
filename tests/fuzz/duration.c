/* A duration as it is typed, and any number as a duration or a time. */
#include "fs/util/text.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = text_of(data, size);
    int64_t parsed = parse_duration(text);
    /* Far enough from overflow to be added to a clock. */
    g_assert_true(parsed >= -1 && parsed < INT64_MAX / 4);
    if (parsed >= 0) {
        g_assert_true(g_ascii_isdigit(*text));
        g_autofree char *shown = text_duration(parsed);
        int64_t rounded = parse_duration(shown);
        g_assert_true(rounded >= 0 && rounded <= parsed && parsed < 2 * rounded + 1000);
    }
    int64_t number = 0;
    memcpy(&number, data, MIN(size, sizeof number));
    g_free(text_duration(number));
    g_autofree char *time = text_time(number);
    g_autoptr(GDateTime) read_back = g_date_time_new_from_iso8601(time, NULL);
    g_assert_nonnull(read_back);
    return 0;
}
