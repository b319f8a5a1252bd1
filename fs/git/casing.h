/* core.ignoreCase. `usual` applies where it is not set. */
#pragma once

#include "fs/tree/tree.h"

enum casing { CASE_EXACT, CASE_IGNORED, CASE_UNKNOWN };

/* Unknown until git has been asked, and again once the repository's configuration has changed. */
enum casing casing_of(const char *root);
/* Asks git in the background. */
void casing_ask(const char *root, bool usual);
/* Asks about the tree's repository now. Waits for git. */
void casing_prime(bool usual);
