/* Labelling the points of a batch. */
#pragma once

#include "daemon/ops/kmeans/clusters.h"

/* Whether a problem of this size leaves the device mostly idle, so that many are best labelled at
 * once. */
bool batch_is_of_small_problems(const struct device *device, enum gc_metric metric, uint64_t n,
                                uint64_t k, uint64_t columns);

/* `is_live` says for each cluster what `live` does, or is NULL. */
void batch_assign(struct run *run, const struct clusters *c, const struct row_set *centroids,
                  const bool *is_live, struct buffer *tables);

/* The scratch that it needs for that, which may be NULL. */
struct buffer *batch_take_tables(struct run *run, const struct clusters *c);
