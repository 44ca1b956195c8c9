#pragma once

#include "client/lib/gcompute.h"

/* The result of `stats`, in Prometheus's text format. */
void prometheus_print(const gc_value *stats);
