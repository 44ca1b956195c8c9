/* A connection's regions. They are mapped and unmapped on libuv's thread pool. */
#pragma once

#include "daemon/server/request.h"

extern const struct handler attach_handler, detach_handler, write_handler, read_handler;

/* The region that holds `size_bytes` at `place`, with a reference for the caller. */
int attach_resolve(const struct conn *conn, const struct gc_place *place, uint64_t size_bytes,
                   struct region **out, struct gc_error *err);

void attach_release_all(struct conn *conn);
