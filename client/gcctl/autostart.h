#pragma once

#include "client/lib/gcompute.h"
#include "proto/error.h"

/* Connects. If no socket was named and no daemon answers, it starts the user's own first. */
int connect_or_start(gc_client *client, bool may_start, struct gc_error *err);
