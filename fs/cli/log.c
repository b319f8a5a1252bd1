#include "fs/cli/commands.h"
#include "fs/cli/link.h"
#include "fs/cli/options.h"

#include <poll.h>
#include <stdio.h>

enum { FOLLOW_TIME = 200 /* ms */ };

static void print_events(const json_t *events, bool as_json)
{
    for (size_t i = 0; as_json && i < json_array_size(events); i++) {
        json_dumpf(json_array_get(events, i), stdout, JSON_ENSURE_ASCII);
        putchar('\n');
    }
    g_autofree char *text = as_json ? NULL : events_text(events);
    fputs(text ?: "", stdout);
}

/* Sleeps until the next look. False once nobody reads the output, as after `| head -1`. */
static bool has_reader(void)
{
    return fflush(stdout) == 0 && poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, FOLLOW_TIME) <= 0;
}

int command_log(char **arguments)
{
    gboolean as_json = false, follow = false;
    const GOptionEntry options[] = {OPTION_FLAG("json", &as_json, "Print one JSON object a line"),
                                    OPTION_FLAG("follow", &follow, "Go on printing new events"),
                                    {0}};
    g_strfreev(parse_options(arguments, options, 0, 0));
    AUTO_LINK link = NO_LINK;
    for (json_int_t last = 0, others = 0;;) {
        if (!link_keep_open(&link))
            return STATUS_ERROR;
        g_autoptr(json_t) reply =
            link_ask(&link, json_pack("{ss sI sI}", "do", "log", "after", last, "others_after", others));
        if (reply_report(reply) != STATUS_DONE)
            return STATUS_ERROR;
        print_events(json_object_get(reply, "result"), as_json);
        last = json_integer_value(json_object_get(reply, "last")) ?: last;
        others = json_integer_value(json_object_get(reply, "others_last")) ?: others;
        if (!follow || !has_reader())
            return STATUS_DONE;
    }
}
