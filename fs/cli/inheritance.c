/* A background daemon serves every agent, so it keeps as little as it can of the one that started it. */
#include "fs/cli/inheritance.h"

#include "fs/util/child.h"
#include "fs/util/text.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { USUAL_STACK = 8 << 20, IO_PRIORITY_OF_PROCESS = 1 };

/* Where programs, libraries and git's settings are; whom git trusts under sudo; and the sanitizers' own. */
#define KEPT_VARIABLES                                                                                       \
    "^(PATH|LD_LIBRARY_PATH|HOME|XDG_CONFIG_HOME|LANG|LC_(ALL|CTYPE|MESSAGES)|SUDO_UID|"                     \
    "GIT_(EXEC_PATH|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)|ATTR_NOSYSTEM)|(A|L|T|UB)SAN_OPTIONS|G_SLICE)="

/* Of git's settings in the environment only safe.directory stays: others may hold a token. */
static void add_safe_directories(GPtrArray *kept)
{
    long given = strtol(g_getenv("GIT_CONFIG_COUNT") ?: "", NULL, 10);
    int count = 0;
    for (long i = 0; i < given; i++) {
        g_autofree char *key_name = g_strdup_printf("GIT_CONFIG_KEY_%ld", i);
        g_autofree char *value_name = g_strdup_printf("GIT_CONFIG_VALUE_%ld", i);
        const char *key = g_getenv(key_name), *value = g_getenv(value_name);
        if (!key || !value)
            break;
        if (g_ascii_strcasecmp(key, "safe.directory") == 0) {
            g_ptr_array_add(kept, g_strdup_printf("GIT_CONFIG_KEY_%d=%s", count, key));
            g_ptr_array_add(kept, g_strdup_printf("GIT_CONFIG_VALUE_%d=%s", count++, value));
        }
    }
    if (count)
        g_ptr_array_add(kept, g_strdup_printf("GIT_CONFIG_COUNT=%d", count));
}

GStrv daemon_environment(void)
{
    GPtrArray *kept = g_ptr_array_new();
    for (char **variable = environ; *variable; variable++)
        if (g_regex_match_simple(KEPT_VARIABLES, *variable, G_REGEX_RAW, 0))
            g_ptr_array_add(kept, g_strdup(*variable));
    add_safe_directories(kept);
    g_ptr_array_add(kept, NULL);
    return (GStrv)g_ptr_array_free(kept, false);
}

/* Only a privileged process gets past its hard limit. False if that is what stopped this one. */
static bool set_limit(int resource, rlim_t wanted)
{
    struct rlimit old = {0};
    getrlimit(resource, &old);
    if (setrlimit(resource, &(struct rlimit){wanted, MAX(wanted, old.rlim_max)}) == 0)
        return true;
    setrlimit(resource, &(struct rlimit){old.rlim_max, old.rlim_max});
    return false;
}

static void lift_limits(void)
{
    static const struct {
        int resource;
        const char *name;
    } limits[] = {{RLIMIT_CPU, "CPU time (ulimit -t)"},
                  {RLIMIT_FSIZE, "file size (ulimit -f)"},
                  {RLIMIT_DATA, "data size (ulimit -d)"},
                  {RLIMIT_AS, "memory (ulimit -v)"}};
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
        if (!set_limit(limits[i].resource, RLIM_INFINITY))
            say("the daemon cannot lift this shell's hard limit on %s, and every agent's work counts against "
                "it. To avoid that, unmount, and mount from a shell without the limit",
                limits[i].name);
    /* This one is also the size of each thread's stack. */
    set_limit(RLIMIT_STACK, USUAL_STACK);
    struct rlimit processes = {0};
    getrlimit(RLIMIT_NPROC, &processes);
    set_limit(RLIMIT_NPROC, processes.rlim_max);
}

/* Each as far as the kernel lets this user. */
static void reset_scheduling(void)
{
    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    setpriority(PRIO_PROCESS, 0, 0);
    syscall(SYS_ioprio_set, IO_PRIORITY_OF_PROCESS, 0, 0);
    cpu_set_t all;
    memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all);
}

void shed_inheritance(void)
{
    lift_limits();
    reset_scheduling();
    /* The daemon unblocks them itself, once it has its handlers. */
    child_reset_signals();
}
