/*
 * Each target checks properties of one parser, besides what the sanitizers see.
 * seeds/NAME holds its first inputs, one a line, with ~ for a newline and ^ for a NUL.
 */
#pragma once

#include "fs/util/base.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input up to its first NUL. */
static inline char *text_of(const uint8_t *data, size_t size)
{
    return g_strndup(size ? (const char *)data : "", size);
}
