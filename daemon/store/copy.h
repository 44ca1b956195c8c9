/* An array's bytes on one device, and what has been prepared from them. An array that was appended
 * to shares its copy with the longer one. For daemon/store/ alone, under the store's lock. */
#pragma once

#include "daemon/store/prepared.h"

struct copy {
    struct buffer *buffer;
    unsigned arrays;
    uint64_t used_bytes; /* by the longest of those; UINT64_MAX if nothing may be added */
    LIST_HEAD(, prepared_entry) prepared;
};

void prepared_drop_all(struct store *store, struct copy *copy);

/* `to` must begin with the same rows, and have nothing prepared. */
void prepared_move_all(struct copy *to, struct copy *from);

/* Drops the least recently used that no job holds. False if there is none. */
bool prepared_evict(struct store *store, const struct device *device);
