/* The content of one open virtual file. Several threads may share one. */
#pragma once

#include "fs/mount/session/mount.h"

/* Fixed text. */
struct text_file *text_file_new(const char *text);
/* .axis/status, which is produced as it is read, one part of the listing at a time. The first part is made
 * now, unless `lazily`. */
struct text_file *text_file_of_locks(bool lazily);
void text_file_free(struct text_file *file);

/* Replies to `request`. Call outside a critical section. */
void text_file_read(fuse_req_t request, struct text_file *file, size_t size, off_t offset);
