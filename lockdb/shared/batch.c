/* Statements and their values, for either store. */
#include "lockdb/shared/link.h"

#include <string.h>

/* An index of PostgreSQL's takes little more. Longer names share a key, which only refuses more. */
enum { LONGEST_KEY = 2000 };

static __thread char why[2048];

const char *shared_why(void)
{
    return why;
}

int shared_fail(int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    return error;
}

char *shared_key(const char *project, const char *name)
{
    g_autofree char *folded = lockdb_fold(name);
    GString *key = g_string_append_uri_escaped(g_string_new(NULL), project, NULL, false);
    g_string_append_uri_escaped(g_string_append_c(key, '/'), folded, "/", false);
    g_string_truncate(key, LONGEST_KEY);
    return g_string_free(key->str[key->len - 1] == '/' ? key : g_string_append_c(key, '/'), false);
}

static void statement_free(void *data)
{
    struct statement *statement = data;
    g_free(statement->text);
    g_string_free(statement->types, true);
    g_ptr_array_unref(statement->values);
    g_clear_pointer(&statement->rows, g_ptr_array_unref);
    g_free(statement);
}

struct batch batch_new(const char *project)
{
    struct batch batch = {.project = project, .statements = g_ptr_array_new_with_free_func(statement_free)};
    batch_add(&batch, "SELECT version FROM axisfs.format", "");
    return batch;
}

void batch_clear(struct batch *batch)
{
    g_ptr_array_unref(batch->statements);
}

void batch_commit(struct batch *batch)
{
    batch->committed = batch->statements->len;
}

void statement_add(struct statement *statement, const char *value, size_t size)
{
    g_string_append_c(statement->types, 't');
    g_ptr_array_add(statement->values, g_strndup(value, size));
}

static char *value_of(char type, va_list *arguments)
{
    if (type == 'i')
        return g_strdup_printf("%" G_GINT64_FORMAT, va_arg(*arguments, int64_t));
    const char *text = va_arg(*arguments, const char *) ?: "";
    char *value = type == 't' ? g_uri_escape_string(text, "/ :@", false) : g_strdup(text);
    if (type == 'K' && *value)
        value[strlen(value) - 1] = '/' + 1;
    return value;
}

struct statement *batch_add(struct batch *batch, const char *text, const char *types, ...)
{
    struct statement *statement = g_new(struct statement, 1);
    *statement = (struct statement){g_strdup(text), g_string_new(NULL), g_ptr_array_new_full(16, g_free),
                                    .rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev)};
    va_list arguments;
    va_start(arguments, types);
    for (const char *type = types; *type; type++) {
        g_string_append_c(statement->types, *type == 'i' ? 'i' : 't');
        g_ptr_array_add(statement->values, value_of(*type, &arguments));
    }
    va_end(arguments);
    g_ptr_array_add(batch->statements, statement);
    return statement;
}

int64_t statement_number(const struct statement *statement)
{
    return statement->rows->len ? g_ascii_strtoll(*(char **)statement->rows->pdata[0], NULL, 10) : 0;
}

int batch_run(struct shared_link *link, const struct batch *batch)
{
    int error = link->operations->run(link, batch);
    /* Another format explains whatever failed after it was read. */
    int64_t format = statement_number(batch->statements->pdata[0]);
    return format || !error ? schema_check_format(link, format) ?: error : error;
}

GPtrArray *statement_rows(struct statement *statement)
{
    for (unsigned i = 0; i < statement->rows->len; i++)
        for (char **cell = statement->rows->pdata[i]; *cell; cell++) {
            char *plain = g_uri_unescape_string(*cell, NULL);
            if (plain) {
                g_free(*cell);
                *cell = plain;
            }
        }
    return g_steal_pointer(&statement->rows);
}

void shared_close(struct shared_link *link)
{
    if (!link)
        return;
    link->operations->close(link);
    g_free(link->shown);
    g_free(link);
}

void shared_set_deadline(struct shared_link *link, int64_t deadline)
{
    link->deadline = deadline;
}

int64_t link_deadline(const struct shared_link *link)
{
    return link->deadline ?: lockdb_now() + SHARED_PATIENCE;
}

bool shared_is_open(struct shared_link *link)
{
    return link->operations->is_open(link);
}

int shared_listen(struct shared_link *link, const char *project)
{
    return link->operations->listen(link, project);
}

int shared_hear(struct shared_link *link, const GPtrArray *trees)
{
    return link->operations->hear(link, trees);
}
