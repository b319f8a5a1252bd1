/*
 * Reads the refs of one reftable file. Each transaction adds a table and then names it last in tables.list,
 * so that table says what the transaction changes. git cannot be asked before the list is in place.
 */
#pragma once

#include "fs/util/base.h"

#define TABLE_LIST "reftable/tables.list"
enum { LONGEST_TABLE_LIST = 1 << 20 };

/*
 * The table's values for HEAD and its like, the branches and the stash: name -> object id in hex, "ref:
 * NAME", or "" for a deleted ref. NULL if the bytes are no table.
 */
GHashTable *reftable_parse(const unsigned char *bytes, size_t size);
/* The same for an open table. One that merges several transactions changes nothing, and gives nothing. */
GHashTable *reftable_changes(int fd);
