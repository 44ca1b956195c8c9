/* How a client finds its daemon. The Python client's discovery.py has the same rules. */
#pragma once

#include "proto/address.h"

/* In the state folder: the kept arrays, and among them a line of "PID SOCKET". The daemon that has
 * the folder holds a lock on that file, so one that is not locked means nothing. */
#define GC_ARRAYS_FOLDER "arrays"
#define GC_OWNER_FILE "owner"

struct gc_owner {
    long pid;
    char socket[PATH_MAX];
};

/* False unless a daemon has this state folder, and has said so. */
bool gc_find_owner(const char *state_dir, struct gc_owner *out);

/* Returns a connected descriptor, or a negative code. */
int gc_connect(const char *path, struct gc_error *err);

/* The same for the system's daemon, or else the user's own. It waits some seconds for one that is
 * there and does not answer. GC_ERR_NOT_FOUND means that there is none, so that starting one would
 * hide nobody's arrays. */
int gc_discover(struct gc_error *err);
