/* What a socket has delivered: bytes, cut into messages, and descriptors. */
#pragma once

#include "proto/frame.h"

#define INBOX_MAX_FDS 16

/* Zero it to start. */
struct inbox {
    char *bytes;
    size_t start, end, capacity;
    struct gc_frame frame;
    int fd_count, fds[INBOX_MAX_FDS];
};

void inbox_fini(struct inbox *inbox);

/* One read that does not wait. Returns 0 at the end of the stream, a negative code if the
 * connection is no longer usable, and otherwise 1. */
int inbox_fill(struct inbox *inbox, int socket_fd, struct gc_error *err);

/* Returns 1 with the next whole message, which the caller frees; 0 if there is none yet; or a
 * negative code if the framing is broken. */
int inbox_take(struct inbox *inbox, char **message, size_t *size, struct gc_error *err);

/* The id of the request that broke the framing, or 0 if it does not begin like a request. */
uint64_t inbox_broken_id(const struct inbox *inbox);

/* The oldest descriptor, which the caller closes, or -1. */
int inbox_take_fd(struct inbox *inbox);
