#include "fs/cli/waiting.h"

#include "fs/cli/link.h"
#include "fs/util/text.h"

/* A release wakes us. Nothing announces an expiry or a death, so we also ask this often, in ms. */
enum { ASK_AGAIN = 500 };

static void show_obstacle(const json_t *lock, char **shown)
{
    g_autofree char *path = json_get_path(lock);
    const char *intent = json_text(lock, "intent");
    g_autofree char *reason = *intent ? g_strdup_printf(", held for \"%s\"", intent) : NULL;
    g_autofree char *obstacle =
        g_strdup_printf("waiting for %s to release %s%s", json_text(lock, "holder"), path, reason ?: "");
    if (isatty(STDERR_FILENO) && !same(obstacle, *shown))
        say("%s", obstacle);
    g_free(*shown);
    *shown = g_steal_pointer(&obstacle);
}

int ask_until_free(struct link *link, json_t *given, int64_t milliseconds)
{
    g_autoptr(json_t) request = given;
    g_autofree char *shown = NULL;
    for (int64_t deadline = lockdb_now() + milliseconds;;) {
        bool waits = lockdb_now() < deadline;
        json_object_set_new(request, "wait", json_boolean(waits));
        g_autoptr(json_t) reply = link_ask(link, json_incref(request));
        if (!waits || reply_status_of(reply) != STATUS_HELD || json_is_true(json_object_get(reply, "final")))
            return reply_report(reply);
        show_obstacle(json_object_get(reply, "result"), &shown);
        link_await(link, MIN(deadline - lockdb_now(), ASK_AGAIN));
    }
}
