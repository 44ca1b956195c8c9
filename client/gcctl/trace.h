#pragma once

#include "client/lib/gcompute.h"
#include "proto/error.h"

/* Writes a job's events in Chrome's trace format, with the first command queued at time 0. */
int trace_write(const char *path, const char *method, const gc_value *result, struct gc_error *err);
