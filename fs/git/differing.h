/*
 * Files that git has found to differ from HEAD. Each commit makes all of them a question again, and asking
 * git about many costs a look at the whole tree. So an answer stands for a while if the file, HEAD's entry
 * and the repository's settings do.
 */
#pragma once

#include "fs/tree/tree.h"

/* Some files of one repository, each as it is before git is asked. */
typedef struct question Question;
Question *question_new(const struct tree *tree, const char *root);
void question_free(Question *question);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Question, question_free)

/* True if the file is known to differ. Otherwise it is added to the question. */
bool question_is_answered(Question *question, const char *path);
/* Whether a file is there and HEAD has none, which needs no asking. */
bool question_is_new(const Question *question, const char *path);
/* Takes the output of `git status --porcelain -z --no-renames`. */
void question_answer(const Question *question, const GString *status);
