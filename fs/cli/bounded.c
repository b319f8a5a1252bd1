#include "fs/cli/bounded.h"

#include "fs/util/path.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

enum { PATIENCE = 5000 /* ms */ };

static _Noreturn void do_work(char *(*work)(const void *data), const void *data, int output)
{
    /* Whoever reads our parent's streams must not wait for us. */
    AUTO_FD nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    const char *text = work(data) ?: "";
    _exit(dprintf(output, "%s", text) < 0);
}

char *run_bounded(char *(*work)(const void *data), const void *data)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return NULL;
    AUTO_FD answer = ends[0];
    /* If it was inherited as ignored, there would be no status to wait for. */
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child == 0)
        do_work(work, data, ends[1]);
    close(ends[1]);
    if (child < 0)
        return NULL;
    if (poll(&(struct pollfd){.fd = answer, .events = POLLIN}, 1, PATIENCE) != 1) {
        kill(child, SIGKILL);
        return NULL;
    }
    g_autoptr(GString) text = read_all(answer, SIZE_MAX);
    int status = -1;
    waitpid(child, &status, 0);
    return text && status == 0 ? g_strdup(text->str) : NULL;
}
