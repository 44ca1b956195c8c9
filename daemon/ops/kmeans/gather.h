/* Copies of some of the points, as rows of the real type, and other jobs that are run on such rows.
 * The kernels' half is kernels/kmeans/copy.cl. */
#pragma once

#include "daemon/ops/kmeans/clusters.h"
#include "daemon/ops/primitives/elementwise.h"

/* The program of copy.cl. */
struct elementwise copier_new(const struct run *run, const struct row_set *set, enum gc_dtype real);

/* `count` rows of a set on the device: those that `chosen` lists as words; or without that,
 * `period` of them from `first` on, over and over. */
struct choice {
    const struct buffer *chosen;
    uint64_t count, first, period;
};
void gather_rows(struct run *run, const struct row_set *set, enum gc_dtype real,
                 struct choice choice, struct buffer *to);

/* The same from a list on the host, of points that may be streamed. It waits. */
void gather_from_host(struct run *run, const struct clusters *c, const uint32_t *rows,
                      uint64_t count, struct buffer *to);

/* The first `count` rows of the real type in a buffer. */
struct row_set gathered_set(const struct clusters *c, struct buffer *buffer, uint64_t count,
                            struct gc_layout *layout);

/* Runs nearest, knn with that k, or distance, and gives back their workspace. The distances are
 * Euclidean, whose squares would leave float32's range sooner; or cosine. */
void gather_call(struct run *run, const struct op *op, enum gc_metric metric,
                 const struct row_set *a, const struct row_set *b, uint64_t k,
                 struct buffer *const *out);
