#include "fs/cli/commands.h"
#include "fs/cli/options.h"
#include "fs/cli/work/checkout.h"

int command_diff(char **arguments)
{
    g_autofree char *name = NULL;
    gboolean all = false;
    const GOptionEntry options[] = {OPTION_TEXT("agent", &name, "Whose work (default: the caller's)", "NAME"),
                                    OPTION_FLAG("all", &all, "Everybody's work, and what has no owner"),
                                    {0}};
    g_auto(GStrv) given = parse_options(arguments, options, 0, G_MAXUINT);
    check_agent_option(name);
    if (name && all)
        usage_error("give --agent or --all, not both");
    AUTO_CHECKOUT checkout;
    if (!checkout_open(&checkout, given, NEED_STATE) || !git_is_there(&checkout, "diff"))
        return STATUS_ERROR;
    g_autoptr(json_t) rows = all ? work_list(&checkout, false) : work_of(&checkout, name, false);
    for (size_t i = json_array_size(rows); i-- > 0;)
        if (json_object_get(json_array_get(rows, i), "repository"))
            json_array_remove(rows, i);
    if (json_array_size(rows) == 0)
        return rows ? STATUS_DONE : STATUS_ERROR;
    g_autofree char *head = git_set_apart(&checkout);
    /* Not `git diff`, whose settings can make a patch that does not apply. */
    return head && git_stage(&checkout, rows) &&
                   GIT_CALL(&checkout, NULL, NULL, "--paginate", "diff-index", "--cached", "--patch",
                            "--binary", "--no-renames", "--color=auto", head)
               ? STATUS_DONE
               : STATUS_ERROR;
}
