#include "fs/util/text.h"

#include "lockdb/lockdb.h"

#include <pthread.h>
#include <stdio.h>
#include <utf8proc.h>

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *escaped = text_escape(message);
    fprintf(stderr, "axisfs: %s\n", escaped);
}

int explain(char **why, int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_free(*why);
    *why = message;
    return error;
}

/* The size of the character at `text`, or 0 if showing it could break or reorder a line. */
static size_t printable(const char *text)
{
    gunichar c = g_utf8_get_char_validated(text, -1);
    bool reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    if (!g_unichar_validate(c) || g_unichar_iscntrl(c) || reorders)
        return 0;
    return (size_t)(g_utf8_next_char(text) - text);
}

static void append_escaped(GString *text, const char *bytes, const char *backslashed, const char *byte_format)
{
    while (*bytes) {
        size_t size = printable(bytes);
        if (strchr(backslashed, *bytes))
            g_string_append_c(text, '\\');
        if (size)
            g_string_append_len(text, bytes, (gssize)size);
        else if (*bytes == '\n' || *bytes == '\t')
            g_string_append(text, *bytes == '\n' ? "\\n" : "\\t");
        else
            g_string_append_printf(text, byte_format, (unsigned char)*bytes);
        bytes += MAX(size, 1);
    }
}

char *text_escape(const char *bytes)
{
    GString *text = g_string_new(NULL);
    append_escaped(text, bytes, "", "\\x%02x");
    return g_string_free(text, false);
}

char *text_quote(const char *bytes)
{
    if (*bytes && !bytes[strspn(bytes, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._-+@")])
        return g_strdup(bytes);
    g_autofree char *escaped = text_escape(bytes);
    if (same(escaped, bytes))
        return g_shell_quote(bytes);
    /* Octal, because some shells read more than two digits after \x. */
    GString *word = g_string_new("$'");
    append_escaped(word, bytes, "\\'", "\\%03o");
    return g_string_free(g_string_append_c(word, '\''), false);
}

unsigned text_width(const char *escaped)
{
    unsigned width = 0;
    for (; *escaped; escaped = g_utf8_next_char(escaped))
        width += (unsigned)utf8proc_charwidth((utf8proc_int32_t)g_utf8_get_char(escaped));
    return width;
}

char *text_hex(const char *prefix, const uint8_t *bytes, size_t size)
{
    GString *text = g_string_new(prefix);
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    return g_string_free(text, false);
}

const char *text_intern(const char *text)
{
    /* GLib has a lock of its own here, but ThreadSanitizer cannot see that one and reports a race. */
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    const char *interned = g_intern_string(text);
    pthread_mutex_unlock(&mutex);
    return interned;
}

bool is_agent_name(const char *name)
{
    if (!*name || strlen(name) > LOCKDB_NAME_MAX || !g_utf8_validate(name, -1, NULL))
        return false;
    for (; *name; name = g_utf8_next_char(name))
        if (g_unichar_iscntrl(g_utf8_get_char(name)))
            return false;
    return true;
}

static const struct {
    const char *name;
    int64_t milliseconds;
} units[] = {{"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}, {"d", 86400000}};

int64_t parse_duration(const char *text)
{
    size_t digits = strspn(text, G_CSET_DIGITS);
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (digits > 0 && digits <= 9 && same(text + digits, units[i].name))
            return g_ascii_strtoll(text, NULL, 10) * units[i].milliseconds;
    return -1;
}

char *text_duration(int64_t milliseconds)
{
    size_t unit = G_N_ELEMENTS(units) - 1;
    while (unit > 1 && milliseconds < units[unit].milliseconds)
        unit--;
    return g_strdup_printf("%" G_GINT64_FORMAT "%s", MAX(milliseconds, 0) / units[unit].milliseconds,
                           units[unit].name);
}

char *text_time(int64_t unix_milliseconds)
{
    const int64_t last = 253402300799; /* the end of the year 9999 */
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(CLAMP(unix_milliseconds / 1000, 0, last));
    return g_date_time_format_iso8601(time);
}

GPtrArray *table_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
}

void table_add(GPtrArray *table, ...)
{
    GPtrArray *row = g_ptr_array_new_with_free_func(g_free);
    va_list cells;
    va_start(cells, table);
    for (const char *cell; (cell = va_arg(cells, const char *));)
        g_ptr_array_add(row, text_escape(cell));
    va_end(cells);
    g_ptr_array_add(table, row);
}

char *table_text(const GPtrArray *table)
{
    return table_part(table, &(struct table_layout){0});
}

char *table_part(const GPtrArray *table, struct table_layout *layout)
{
    /* One very long cell must not push every other row off the screen. */
    enum { WIDEST = 60 };
    unsigned *widths = layout->widths;
    layout->begun = true;
    for (unsigned i = 0; i < table->len; i++) {
        const GPtrArray *row = table->pdata[i];
        for (unsigned column = 0; column < MIN(row->len, TABLE_COLUMNS); column++)
            widths[column] = CLAMP(text_width(row->pdata[column]), widths[column], WIDEST);
    }
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < table->len; i++) {
        const GPtrArray *row = table->pdata[i];
        unsigned gap = 0;
        for (unsigned column = 0; column < MIN(row->len, TABLE_COLUMNS); column++) {
            const char *cell = row->pdata[column];
            if (*cell) {
                g_string_append_printf(text, "%*s%s", (int)gap, "", cell);
                gap = 0;
            }
            gap += widths[column] - MIN(text_width(cell), widths[column]) + 2;
        }
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, false);
}
