#include "fs/util/child.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

bool child_follow(pid_t parent)
{
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent;
}

void child_reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
}
