/*
 * The shared store on a PostgreSQL server. A batch is one query, with its values written in by libpq. The
 * server starts on it only when all of it has come, so a client that is cut off never holds the project's
 * lock.
 */
#include "lockdb/shared/libpq.h"
#include "lockdb/shared/link.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

/* When the query arrived: no earlier than it was sent, and no later than it takes effect. */
#define NOW "(extract(epoch FROM statement_timestamp()) * 1000)::BIGINT"
/* Whatever the server's defaults, a statement sees all that was committed while it waited for the lock. And a
 * plan that hopes to meet a row early would read a whole table when there is none. */
#define BEGIN "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL enable_seqscan = off; SET LOCAL jit = off;"
enum { STATEMENTS_OF_BEGIN = 3 };

struct server_link {
    struct shared_link link;
    PGconn *server;
};

/* With a slash or an @ in a password, libpq takes parts of it for the host or the database. */
bool shared_has_password(const char *uri)
{
    const char *start = strstr(uri, "://"), *colon = start ? strchr(start + 1, ':') : NULL;
    return (colon && memchr(colon, '@', strcspn(colon, "?"))) || strstr(uri, "password=");
}

const char *shared_check_uri(const char *uri)
{
    if (!libpq_load())
        return "a server is reached through libpq, which is not installed. On Debian or Ubuntu, install "
               "libpq5";
    PQconninfoOption *options = pq.conninfoParse(uri, NULL);
    const char *problem =
        options ? NULL : "libpq cannot read that URI. It has the form postgresql://USER@HOST/DATABASE";
    bool has_password = shared_has_password(uri);
    for (const PQconninfoOption *option = options; option && option->keyword; option++)
        has_password |= option->val && *option->dispchar == '*';
    pq.conninfoFree(options);
    return has_password
               ? "the URI contains a password, which would be stored and shown. Leave it out, and put "
                 "it into ~/.pgpass or a service file"
               : problem;
}

static const char *cure_for(const char *state, const char *message)
{
    if (g_strcmp0(state, "42501") == 0)
        return "Have this user granted CREATE on the database to begin, or else USAGE on the schema axisfs "
               "and "
               "ALL on its tables";
    if (state)
        return "See the server's log";
    if (strstr(message, "password"))
        return "Put the right password into ~/.pgpass, with mode 0600";
    if (strstr(message, "does not exist"))
        return "Check the URI, or have that made on the server";
    if (strstr(message, "pg_hba.conf"))
        return "Have this user and machine allowed in that file";
    return "Check the host and the port, and that the server runs";
}

static int failed(const struct server_link *link, const PGresult *result)
{
    const char *state = result ? pq.resultErrorField(result, PG_DIAG_SQLSTATE) : NULL;
    const char *message = state ? pq.resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) : NULL;
    message = message ?: pq.errorMessage(link->server);
    if (g_strcmp0(state, "42P01") == 0 || g_strcmp0(state, "3F000") == 0)
        return shared_fail(-ENOENT,
                           "%s lacks the tables of axisfs. To make them, run axisfs share --new with "
                           "its URI",
                           link->link.shown);
    return shared_fail(state || !strstr(message, "timeout expired") ? -ENOLINK : -ETIMEDOUT,
                       "cannot use %s: %.*s. %s", link->link.shown, (int)strcspn(message, "\n"), message,
                       cure_for(state, message));
}

static int timed_out(const struct server_link *link)
{
    return shared_fail(-ETIMEDOUT, "%s does not answer. %s", link->link.shown, cure_for(NULL, ""));
}

static void take_result(PGresult *result, struct statement *statement)
{
    statement->changed = g_ascii_strtoll(pq.cmdTuples(result), NULL, 10) > 0;
    for (int i = 0; i < pq.ntuples(result); i++) {
        char **row = g_new0(char *, pq.nfields(result) + 1);
        for (int k = 0; k < pq.nfields(result); k++)
            row[k] = g_strdup(pq.getvalue(result, i, k));
        g_ptr_array_add(statement->rows, row);
    }
}

/* `takers` has a struct statement, or NULL, for each of the first statements of the query. */
static int exchange(struct server_link *link, const char *query, const GPtrArray *takers)
{
    int64_t deadline = link_deadline(&link->link);
    int error = pq.sendQuery(link->server, query) ? 0 : failed(link, NULL);
    for (unsigned place = 0; !error;) {
        int unsent = pq.flush(link->server);
        if (unsent < 0)
            return failed(link, NULL);
        if (unsent || pq.isBusy(link->server)) {
            struct pollfd socket = {pq.socket(link->server), unsent ? POLLIN | POLLOUT : POLLIN, 0};
            int64_t left = deadline - lockdb_now();
            if (left <= 0 || poll(&socket, 1, (int)left) == 0)
                return timed_out(link);
            error = pq.consumeInput(link->server) ? 0 : failed(link, NULL);
            continue;
        }
        PGresult *result = pq.getResult(link->server);
        if (!result)
            break;
        if (pq.resultStatus(result) != PGRES_TUPLES_OK && pq.resultStatus(result) != PGRES_COMMAND_OK)
            error = failed(link, result);
        else if (takers && place < takers->len && takers->pdata[place])
            take_result(result, takers->pdata[place]);
        place++;
        pq.clear(result);
    }
    return error;
}

struct query {
    GString *text;
    GPtrArray *takers;
};

static void append_own(struct query *query, unsigned statements, const char *text)
{
    g_string_append(query->text, text);
    g_ptr_array_set_size(query->takers, (int)(query->takers->len + statements));
}

static void append_statement(struct query *query, PGconn *server, struct statement *statement)
{
    for (char *at = statement->text; *at;) {
        if (g_str_has_prefix(at, "@now")) {
            g_string_append(query->text, NOW);
            at += strlen("@now");
        } else if (*at == '?') {
            size_t place = g_ascii_strtoull(at + 1, &at, 10) - 1;
            const char *value = statement->values->pdata[place];
            char *literal = pq.escapeLiteral(server, value, strlen(value));
            g_string_append(query->text, literal ?: "NULL");
            g_string_append(query->text, statement->types->str[place] == 'i' ? "::BIGINT" : "");
            pq.freemem(literal);
        } else {
            g_string_append_c(query->text, *at++);
        }
    }
    g_string_append_c(query->text, ';');
    g_ptr_array_add(query->takers, statement);
}

/* Of the project's advisory lock, and of its channel. */
static uint64_t number_of(const char *project)
{
    return lockdb_hash(LOCKDB_HASH_SEED, project, strlen(project)) >> 1;
}

#define CHANNEL "axisfs_%" G_GUINT64_FORMAT
#define LOCK "SELECT pg_advisory_xact_lock(%" G_GUINT64_FORMAT ");"

static int run(struct shared_link *link, const struct batch *batch)
{
    struct server_link *own = (struct server_link *)link;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GPtrArray) takers = g_ptr_array_new();
    g_autofree char *lock = g_strdup_printf(LOCK, number_of(batch->project)),
                    *notify = g_strdup_printf("NOTIFY " CHANNEL ";", number_of(batch->project)),
                    /* Fails, and so ends the query, in any other format. */
                        *guard = g_strdup_printf("SELECT 1 / count(*) FROM axisfs.format WHERE version = %d;",
                                                 SHARED_FORMAT);
    struct query query = {text, takers};
    append_own(&query, STATEMENTS_OF_BEGIN, BEGIN);
    if (batch->committed)
        append_own(&query, 1, lock);
    for (unsigned i = 0; i < batch->statements->len; i++) {
        append_statement(&query, own->server, batch->statements->pdata[i]);
        if (i == 0)
            append_own(&query, 1, guard);
        if (i + 1 == batch->committed && batch->rings)
            append_own(&query, 1, notify);
        if (i + 1 == batch->committed && i + 1 < batch->statements->len)
            append_own(&query, 1 + STATEMENTS_OF_BEGIN, "COMMIT;" BEGIN);
    }
    return exchange(own, g_string_append(text, "COMMIT")->str, takers);
}

static void ring_trees(struct batch *batch, const char *query, const char *key)
{
    g_autofree char *text = g_strdup_printf("SELECT count(pg_notify('" CHANNEL "', tree)) FROM (%s) AS rung",
                                            number_of(batch->project), query);
    batch_add(batch, text, "kK", key, key);
}

/* A server says nothing on an idle link but goodbye. */
static bool is_open(struct shared_link *link)
{
    return poll(&(struct pollfd){pq.socket(((struct server_link *)link)->server), POLLIN, 0}, 1, 0) == 0;
}

static int listen_for(struct shared_link *link, const char *project)
{
    struct server_link *own = (struct server_link *)link;
    g_autofree char *query = g_strdup_printf("LISTEN " CHANNEL, number_of(project));
    return exchange(own, query, NULL) ?: pq.socket(own->server);
}

static int hear(struct shared_link *link, const GPtrArray *trees)
{
    struct server_link *own = (struct server_link *)link;
    int heard = 0;
    if (!pq.consumeInput(own->server))
        return failed(own, NULL);
    for (PGnotify *notice; (notice = pq.notifies(own->server)); pq.freemem(notice))
        if (!*notice->extra)
            heard |= NEWS_RELEASE;
        else if (g_ptr_array_find_with_equal_func((GPtrArray *)trees, notice->extra, g_str_equal, NULL))
            heard |= NEWS_MAIL;
    return heard;
}

static void close_server(struct shared_link *link)
{
    PGconn *server = ((struct server_link *)link)->server;
    if (server)
        pq.finish(server);
}

static void ignore(void *unused G_GNUC_UNUSED, const char *message G_GNUC_UNUSED)
{
}

static int connect_to(struct server_link *link, const char *uri, int64_t deadline)
{
    link->server = libpq_connect(uri, deadline);
    if (!link->server)
        return timed_out(link);
    pq.setNoticeProcessor(link->server, ignore, NULL);
    bool open = pq.status(link->server) == CONNECTION_OK && pq.setnonblocking(link->server, true) == 0;
    return open ? 0 : failed(link, NULL);
}

/* A user who may not make a schema can still be given an empty one. */
static int migrate(struct server_link *link)
{
    g_autoptr(GString) query = g_string_new(BEGIN);
    g_string_append_printf(query,
                           LOCK "DO $$ DECLARE stored INTEGER = 0; BEGIN"
                                " IF to_regnamespace('axisfs') IS NULL THEN CREATE SCHEMA axisfs; END IF;"
                                " IF to_regclass('axisfs.format') IS NOT NULL THEN"
                                " SELECT version INTO stored FROM axisfs.format; END IF;",
                           number_of(""));
    for (int format = 0; format < SHARED_FORMAT; format++) {
        g_autofree char *step = schema_step(DIALECT_POSTGRES, format);
        g_string_append_printf(query, " IF stored <= %d THEN %s END IF;", format, step);
    }
    return exchange(link, g_string_append(query, " END $$; COMMIT")->str, NULL);
}

int shared_open_server(const char *uri, bool prepares, int64_t deadline, struct shared_link **opened)
{
    static const struct link_operations operations = {run,        ring_trees, is_open,
                                                      listen_for, hear,       close_server};
    struct server_link *link = g_new(struct server_link, 1);
    *link = (struct server_link){.link = {&operations, g_strconcat("the server ", uri, NULL), 0}};
    const char *problem = shared_check_uri(uri);
    int error = problem ? shared_fail(-EINVAL, "%s", problem) : connect_to(link, uri, deadline);
    error = error ?: prepares ? migrate(link) : 0;
    if (error)
        shared_close(&link->link);
    *opened = error ? NULL : &link->link;
    return error;
}
