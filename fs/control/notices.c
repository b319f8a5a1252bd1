/* The verb for hooks that tells a holder who waits for its files, and which of its locks it has lost. */
#include "fs/control/service.h"
#include "fs/gate/refusal.h"

static char *notice_sentence(const struct lock_notice *notice)
{
    const char *path = *notice->path ? notice->path : ".";
    if (notice->kind == NOTICE_FORCED)
        return g_strdup_printf(
            "%s forced your lock on %s. Others may change it now, so read it again before you edit it",
            notice->other, path);
    if (notice->kind == NOTICE_EXPIRED)
        return g_strdup_printf(
            "your lock on %s expired. Others may change it now, so read it again before you edit it", path);
    g_autofree char *quoted = quoted_path(notice->path);
    return g_strdup_printf("%s is waiting for %s, which you hold. When you have finished with it, commit it, "
                           "or run: axisfs unlock %s",
                           notice->other, path, quoted);
}

enum status verb_notices(struct call *call)
{
    g_autoptr(GPtrArray) notices = lockdb_notices(guard.db, &call->caller->agent);
    json_t *result = json_array();
    unsigned ended = 0;
    for (unsigned i = 0; i < notices->len; i++) {
        const struct lock_notice *notice = notices->pdata[i];
        g_autofree char *sentence = notice_sentence(notice);
        g_autofree char *escaped = text_escape(sentence);
        json_array_append_new(result, json_of_text(escaped));
        if (notice->kind != NOTICE_AWAITED && ++ended == LOCKDB_NOTICES)
            json_array_append_new(
                result,
                json_string(
                    "more of your locks may have ended. To see those that are left, run: axisfs locks"));
    }
    return call_give(call, result);
}
