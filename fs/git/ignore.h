/* Rules in gitignore syntax. */
#pragma once

#include "fs/util/base.h"

enum { IGNORE_FILE_MAX = 1 << 20 };

/* Unlike libgit2's answer, this tells "a negation matched" from "nothing matched", which overriding needs. */
enum verdict { VERDICT_NONE, VERDICT_IGNORED, VERDICT_KEPT };

struct rules;

struct rules *rules_parse(const char *text, size_t size);
/* The first line that is not text and so was left out, from 1, or 0. `negation`: one may have been "!...". */
unsigned rules_first_unread(const struct rules *rules, bool *negation);
void rules_free(struct rules *rules);
/* What the last matching rule says of this very path, which is relative to the rules' file. Takes NULL. */
enum verdict rules_match(const struct rules *rules, const char *path, bool is_directory, bool ignore_case);
