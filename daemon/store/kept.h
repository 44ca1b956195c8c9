/* Kept arrays on disk, as USER_ID/NAME.npy in a locked folder. These calls wait, so they stay off
 * the running loop; and only one at a time may change the files. */
#pragma once

#include "daemon/store/names.h"

/* Binds every array in it. A damaged file is logged and left alone. */
void kept_load(const struct folder *arrays, struct store *store, struct names *names);

struct kept_change {
    bool replaces; /* otherwise a file already there could not be loaded, and is renamed aside */
    const struct array *extends; /* the name's array so far, if the new one begins with its rows */
};

/* Both are durable once they return. The first may exchange the entry's reference to its array for
 * one to an equal array. */
int kept_write(const struct folder *arrays, struct named_array *entry, struct kept_change change,
               struct gc_error *err);
int kept_remove(const struct folder *arrays, const struct named_array *entry, struct gc_error *err);
