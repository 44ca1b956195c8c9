/* Turns a request into a job: finds its arrays, has the op check it, and picks a device. */
#pragma once

#include "daemon/server/request.h"

extern const struct handler job_handler;

/* Gives a finished job's resident outputs their names: all of them, or on failure none. */
int admit_bind_outputs(struct request *request, struct gc_error *err);
