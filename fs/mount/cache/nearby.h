/*
 * The directories in which names were just looked up, since the next lookups tend to be there too. Such a
 * place is its node's directory wherever that lies by now. So it is no proof of a path, and no change may use
 * it. Each is kept for a moment only: it keeps its disk busy, and a removed directory's watch alive.
 */
#pragma once

#include "fs/mount/cache/place.h"

/* As place_find does for a lookup, but `place->file` may be left empty. */
int nearby_find(fuse_req_t request, struct node *directory, struct place *place);
/* Takes over the descriptor of a place that was found so. */
void nearby_keep(const struct node *directory, struct place *place);
/* Call after each request, and with `all` before waiting for the next. */
void nearby_expire(bool all);
