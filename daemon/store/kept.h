/* Kept arrays on disk, as STATE_DIR/arrays/USER_ID/NAME.npy. These calls wait, so they stay off the
 * running loop; and only one at a time may change the files. */
#pragma once

#include "daemon/disk.h"
#include "daemon/store/names.h"

struct kept {
    struct path folder;
    int lock_fd;
    struct gc_error obstacle; /* why nothing can be kept, if so */
};

/* Locks the folder, and binds every array in it. A damaged file is logged and left alone. */
void kept_open(struct kept *kept, const char *state_dir, struct store *store, struct names *names);
void kept_close(struct kept *kept);

/* Both are durable once they return. Unless `replaces`, a file already there is one that could not
 * be loaded, and is renamed aside. */
int kept_write(const struct kept *kept, const struct named_array *entry, bool replaces,
               struct gc_error *err);
int kept_remove(const struct kept *kept, const struct named_array *entry, struct gc_error *err);

/* Checks a whole file, and finds its array. */
struct kept_file {
    struct gc_layout layout;
    const void *data;
    bool shared;
};
int kept_parse(struct iovec file, struct kept_file *out, struct gc_error *err);
