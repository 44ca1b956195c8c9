/* This daemon's hold on its state folder, which belongs to one daemon at a time. One thread at a
 * time; locking and announcing wait, so they stay off the running loop. */
#pragma once

#include "daemon/disk.h"

struct state {
    const char *path, *socket_path;
    struct folder arrays; /* open while it is locked */
    int owner_fd;
};

/* The texts must outlive it. `path` is "" for a daemon with no state folder. */
void state_init(struct state *state, const char *path, const char *socket_path);

/* GC_ERR_BUSY if another daemon has it. The second first waits for one that does not answer, which
 * is about to listen or is stopping. */
int state_lock(struct state *state, struct gc_error *err);
int state_await_lock(struct state *state, struct gc_error *err);
bool state_is_locked(const struct state *state);

/* Has clients come to this daemon, until it unlocks. Both are safe to call twice. */
void state_announce(struct state *state);
void state_unlock(struct state *state);
