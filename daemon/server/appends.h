/* Appends to one name run one at a time, whatever their connections, since each builds on the
 * array that the last one left. Loop thread only. */
#pragma once

#include "daemon/server/request.h"

/* On its arrival. It also makes the name the request's output. */
int appends_join(struct request *request, struct gc_error *err);
void appends_leave(struct request *request); /* for any request */

/* Whether it is an append, and another to its name is under way. */
bool appends_must_wait(const struct request *request);
