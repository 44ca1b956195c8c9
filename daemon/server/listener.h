/* The listening socket, and the lock file that says which daemon owns its path. */
#pragma once

#include "daemon/config.h"
#include "proto/address.h"

struct listener {
    int fd, lock_fd;
    struct sockaddr_un address;
    bool is_bound; /* by this process */
};

/* Takes systemd's socket, if it has passed one. Otherwise takes the path: that of a stale socket,
 * and never of a live one. Follow it with listener_close, even if it fails. */
int listener_claim(struct listener *listener, const struct config *config, struct gc_error *err);

/* Listens on the path that was claimed. */
int listener_open(struct listener *listener, const struct config *config, struct gc_error *err);

/* The first stops taking connections, and the second also lets the next daemon start. Both are
 * safe to call twice. */
void listener_stop(struct listener *listener);
void listener_close(struct listener *listener);
