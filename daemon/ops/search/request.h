/* From a request of nearest, knn or radius to the search that it asks for. */
#pragma once

#include "daemon/ops/search/search.h"

enum { IN_QUERIES, IN_BASE, IN_MASK, IN_EXCLUDE };

/* All of a plan but its outputs. */
void request_plan(struct plan *plan, const struct gc_layout *queries, const struct gc_layout *base);

/* The `search_shape` of knn and radius. */
struct search_shape request_shape(const struct plan *plan);

/* Of the row-major copies that a search may make of sets in F order. */
struct transposed {
    struct gc_layout queries, base;
};

/* The search of the call's two sets, whole. It may refer to `transposed`. */
struct search request_sets(struct run *run, const struct call *call, const char *queries_name,
                           const char *base_name, const struct gc_per_column *period,
                           struct transposed *transposed);

/* The same for knn and radius, with all that limits what they find. */
struct search request_filtered(struct run *run, const struct call *call,
                               struct transposed *transposed);
