/* Any bytes as a line of /proc/PID/stat, and as the name that a process gives itself in a true one. */
#include "fs/agent/process.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>

static bool parse(const void *line, size_t size, struct process *process)
{
    AUTO_FD file = memfd_create("stat", MFD_CLOEXEC);
    g_assert_true(write(file, line, size) == (ssize_t)size);
    return process_read_from(file, process);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct process process;
    if (parse(data, size, &process))
        g_assert_true(strlen(process.name) < sizeof process.name);
    g_autoptr(GString) status = g_string_new_len((const char *)data, (gssize)size);
    process_field(status, "Tgid");

    /* Each field holds its own number. */
    g_autofree char *name = text_of(data, MIN(size, sizeof process.name - 1));
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "1 (%s) S", name);
    for (int field = 4; field <= 52; field++)
        g_string_append_printf(line, " %d", field);
    g_assert_true(parse(line->str, line->len, &process));
    g_assert_cmpstr(process.name, ==, name);
    g_assert_true(process.pid == 1 && process.parent == 4 && process.session == 6 && process.start == 22);
    g_assert_false(process.ended);
    return 0;
}
