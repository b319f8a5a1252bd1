/*
 * A command's options. The command calls parse_options first, and then checks the values. Wrong usage ends
 * the process with status 2 and without cleanups, so do both before opening anything. The caller frees the
 * arguments and each OPTION_TEXT's value. Defined in main.c, beside the table that has each command's usage.
 */
#pragma once

#include "fs/util/base.h"

/* Values are taken as bytes, whatever the locale. */
#define OPTION_TEXT(name, value, help, label)                                                                \
    {                                                                                                        \
        name, 0, 0, G_OPTION_ARG_FILENAME, value, help, label                                                \
    }
#define OPTION_FLAG(name, value, help)                                                                       \
    {                                                                                                        \
        name, 0, 0, G_OPTION_ARG_NONE, value, help, NULL                                                     \
    }

/* Parses the options and returns the other arguments. Exits after --help, and after wrong usage. */
GStrv parse_options(char **arguments, const GOptionEntry *options, unsigned fewest, unsigned most);
/* These exit after wrong usage too. */
_Noreturn void usage_error(const char *format, ...) G_GNUC_PRINTF(1, 2);
int64_t duration_option(const char *option, const char *text, int64_t otherwise);
void check_agent_option(const char *name);
void check_intent_option(const char *intent);
