#include "fs/cli/show.h"

#include "fs/cli/link.h"

#include <stdio.h>

int show_result(json_t *given, bool as_json, char *(*render)(const json_t *result))
{
    g_autoptr(json_t) reply = given;
    int status = reply_report(reply);
    if (status != STATUS_DONE)
        return status;
    const json_t *result = json_object_get(reply, "result");
    g_autofree char *text = as_json ? json_dumps(result, SHOWN_JSON) : render(result);
    printf("%s%s", text, as_json ? "\n" : "");
    return STATUS_DONE;
}
