/* Rules in gitignore syntax. */
#pragma once

#include "fs/util/base.h"

enum { IGNORE_FILE_MAX = 1 << 20 };

/* Unlike libgit2's answer, this tells "a negation matched" from "nothing matched", which overriding needs. */
enum verdict { VERDICT_NONE, VERDICT_IGNORED, VERDICT_KEPT };

struct rules;

struct rules *rules_parse(const char *text, size_t size);
/* The lines that were left out because they are not text. */
struct unread {
    unsigned first;    /* counted from 1; 0 if there is none */
    const char *cause; /* of the first */
    bool negation;     /* one of them may have been a negation */
};

struct unread rules_unread(const struct rules *rules);
void rules_free(struct rules *rules);
/* What the last matching rule says of this very path, which is relative to the rules' file. Takes NULL. */
enum verdict rules_match(const struct rules *rules, const char *path, bool is_directory, bool ignore_case);
