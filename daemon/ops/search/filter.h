/* `mask` and `exclude`: which rows a search may find. The kernels' half is
 * kernels/search/filter.cl. */
#pragma once

#include "daemon/ops/search/search.h"

int filter_check(const struct gc_knn_args *args, struct gc_error *err);

/* A search's `visible`, which is NULL if neither view has an array. Waits, and fails on a value
 * that makes no sense. */
struct buffer *filter_visible(struct run *run, struct view mask, struct view exclude,
                              uint64_t rows);

/* Copies the biases of `count` packed rows, which begin at the base's row `first`, so that those
 * which the search may not find score far. `shown` may be `biases`. */
void filter_hide(struct run *run, const struct search *search, const struct buffer *biases,
                 uint64_t first, uint64_t count, struct buffer *shown);
