/* Drawing points at random, on the host. `random` is erand48's state. */
#pragma once

#include "daemon/ops/kmeans/clusters.h"

/* An index, with a chance in proportion to its value, given the running sums of the values. */
uint64_t draw_by_sums(const double *sums, uint64_t count, unsigned short random[3]);

/* One of a problem's own rows, by weight. */
uint64_t draw_one(struct run *run, const struct clusters *c, uint64_t problem,
                  unsigned short random[3]);
