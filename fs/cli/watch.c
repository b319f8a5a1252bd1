#include "fs/cli/commands.h"
#include "fs/cli/link.h"
#include "fs/cli/options.h"
#include "fs/cli/view.h"

#include <stdio.h>

static void print_lines(const GPtrArray *lines, FILE *stream)
{
    for (unsigned i = 0; i < lines->len; i++) {
        const GArray *line = lines->pdata[i];
        for (unsigned k = 0; k < line->len; k++)
            fputs(g_array_index(line, struct span, k).text, stream);
        fputc('\n', stream);
    }
}

static int print_once(struct viewer *viewer)
{
    struct view *view = view_take(viewer);
    FILE *stream = view->failed ? stderr : stdout;
    int status = view->failed ? STATUS_ERROR : STATUS_DONE;
    print_lines(view->heading, stream);
    print_lines(view->agents, stream);
    fputs(view->refusals->len ? "\n" : "", stream);
    print_lines(view->refusals, stream);
    view_free(view);
    return status;
}

int command_watch(char **arguments)
{
    g_strfreev(parse_options(arguments, NULL, 0, 0));
    __attribute__((cleanup(viewer_clear))) struct viewer viewer = {.link = NO_LINK};
    if (!link_keep_open(&viewer.link))
        return STATUS_ERROR;
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || same(g_getenv("TERM"), "dumb"))
        return print_once(&viewer);
    screen_run(&viewer);
}
