/* Turns a request into a job: finds its arrays, has the op check it, and picks a device. */
#pragma once

#include "daemon/server/request.h"

extern const struct handler job_handler;
