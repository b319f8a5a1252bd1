/* A command line, with a NUL after each argument. */
#include "fs/agent/programs.h"
#include "fs/util/text.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_with_free_func(g_free);
    for (size_t at = 0; at < size; at += strnlen((const char *)data + at, size - at) + 1)
        g_ptr_array_add(arguments, text_of(data + at, size - at));
    /* A copy of just that size, so that reading past the end is seen. */
    g_ptr_array_add(arguments, NULL);
    g_autofree char **exact = g_memdup2(arguments->pdata, arguments->len * sizeof(char *));
    const struct program *program = program_of(exact);
    g_assert_true(!program || is_agent_name(program->name));

    /* Being mentioned to another program makes no agent. */
    g_ptr_array_insert(arguments, 0, g_strdup("/usr/bin/grep"));
    g_assert_null(program_of((char **)arguments->pdata));
    return 0;
}
