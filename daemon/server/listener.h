/* The listening socket, and the lock file that says which daemon owns its path. */
#pragma once

#include "daemon/config.h"
#include "proto/address.h"

struct listener {
    int fd, lock_fd;
    const char *name;                                     /* for the log */
    char path[sizeof((struct sockaddr_un *)0)->sun_path]; /* empty unless this process bound it */
};

/* Takes systemd's socket, if it has passed one. Otherwise reclaims a stale socket, and never a live
 * one. */
int listener_open(struct listener *listener, const struct config *config, struct gc_error *err);

/* The first stops taking connections, and the second also lets the next daemon start. Both are
 * safe to call twice. */
void listener_stop(struct listener *listener);
void listener_close(struct listener *listener);
