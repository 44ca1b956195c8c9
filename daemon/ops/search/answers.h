/* Writing `index` and `distance` from sorted pairs. The kernels' half is kernels/search/answers.cl.
 */
#pragma once

#include "daemon/ops/primitives/sort_pairs.h"
#include "daemon/ops/search/variant.h"

/* The k nearest of some queries, which are counted from `first_query`, as in the pairs. With
 * `pairs` all zeros, each has none. */
void answers_write_nearest(struct run *run, const struct search *search, const struct pairs *pairs,
                           uint64_t first_query, struct chunk some, struct buffer *index,
                           struct buffer *distance);

void answers_write_all(struct run *run, const struct search *search, const struct pairs *pairs,
                       struct buffer *index, struct buffer *distance);

/* Fails if one of `count` distances is out of float64's range, so that its rank is unknown. With
 * `offsets`, those say whose each is; otherwise k does. */
void answers_check_range(struct run *run, const struct search *search, const struct buffer *index,
                         const struct buffer *distance, uint64_t count,
                         const struct buffer *offsets);
