/* The variants of search, and which searches each kind of screen can take. */
#include "daemon/ops/primitives/addressing.h"
#include "daemon/ops/primitives/main_loop.h"
#include "daemon/ops/search/variant.h"

#define MOST_ASSIGNED_ROWS 32768
#define MOST_ASSIGNED_VALUES (1 << 24)
#define MOST_FEW_VALUES (1 << 21) /* which bounds what one work-item does in a launch */

/* One group takes a block of queries through the whole base, so a large one needs enough of them to
 * fill the device. */
bool search_can_assign(uint64_t k, uint64_t columns, uint64_t base_rows, bool has_many_queries)
{
    return k == 1 &&
           (has_many_queries
                ? base_rows <= MOST_ASSIGNED_ROWS && base_rows * columns <= MOST_ASSIGNED_VALUES
                : base_rows <= MOST_SEGMENT_ROWS && columns <= MOST_HELD_COLUMNS);
}

void search_plan(struct plan *plan)
{
    const struct search_shape shape = search_shape_of(plan);
    const uint64_t columns = shape.queries.shape[1];
    const bool assigns = search_can_assign(shape.k, columns, shape.base_rows,
                                           shape.queries.shape[0] >= MANY_QUERIES);
    snprintf(plan->flavour, sizeof plan->flavour, "%s",
             shape.k == 1    ? (columns > MOST_HELD_COLUMNS ? "wide"
                                : assigns                   ? "assign"
                                                            : "k1")
             : shape.k == 0  ? "radius"
             : shape.k <= 32 ? "k32"
                             : "k512");
    plan->adds_in_fp64 = true;
    plan->needs_fp64 = columns > SLAB_COLUMNS;
    for (int i = 0; i < 2; i++)
        plan->needs_fp64 |= real_type_for(i ? shape.base_dtype : shape.queries.dtype) == GC_FLOAT64;
    plan->flops = plan->product_flops =
        2 * (double)gc_layout_count(&shape.queries) * (double)shape.base_rows;
}

bool search_is_for_gpus(const struct variant *variant)
{
    return ((const struct search_variant *)variant)->is_for_gpus;
}

bool search_skips_pairs(const struct variant *variant)
{
    return ((const struct search_variant *)variant)->skips_pairs;
}

#define ONLY_THE_TREE "only the tree takes a period"

const char *search_pairs_unsupported(const struct plan *plan, const struct device *device)
{
    return search_shape_of(plan).is_periodic ? ONLY_THE_TREE : NULL;
}

static const char *screen_unsupported(struct search_shape shape)
{
    return shape.is_periodic ? ONLY_THE_TREE
           : shape.k > MOST_HEAP_K && shape.base_rows > MOST_LISTED_ROWS
               ? "k is above 512, and there are 2^32 rows or more"
           : shape.queries.shape[1] > SLAB_COLUMNS ? "rows have over 2^18 columns"
                                                   : NULL;
}

const char *search_product_unsupported(const struct plan *plan, const struct device *device)
{
    const struct search_shape shape = search_shape_of(plan);
    return shape.metric == GC_MANHATTAN || shape.metric == GC_CHEBYSHEV
               ? "it does not take manhattan or chebyshev"
               : screen_unsupported(shape);
}

const char *search_direct_unsupported(const struct plan *plan, const struct device *device)
{
    const struct search_shape shape = search_shape_of(plan);
    return shape.metric == GC_COSINE || shape.metric == GC_DOT ? "it does not take cosine or dot"
                                                               : screen_unsupported(shape);
}

const char *search_few_unsupported(const struct plan *plan, const struct device *device)
{
    const struct search_shape shape = search_shape_of(plan);
    return shape.base_rows * shape.queries.shape[1] > MOST_FEW_VALUES
               ? "the centroids have over 2^21 values"
               : screen_unsupported(shape);
}

static struct features search_features(const struct plan *plan)
{
    const struct search_shape shape = search_shape_of(plan);
    return (struct features){
        {{"queries", (double)shape.queries.shape[0]},
         {"rows", (double)shape.base_rows},
         {"columns", (double)shape.queries.shape[1]},
         {"k", (double)shape.k},
         {"resident", shape.is_resident},
         {"periodic", shape.is_periodic},
         {"real_bytes", (double)gc_dtype_size(rows_real_type(&shape.queries, &shape.queries))}}};
}

#define FOR_ANY_K                                                                                  \
    &search_quantised.variant, &search_quantised_lanes.variant,                                    \
        &search_quantised_warpgroups.variant, &search_warpgroups.variant, &search_tensor.variant,  \
        &search_tiled.variant, &search_product.variant, &search_direct.variant,                    \
        &search_plain.variant

static const struct variant *const knn_variants[] = {&search_tree.variant, FOR_ANY_K, NULL};
static const struct variant *const nearest_variants[] = {
    &search_tree.variant, &search_lanes.variant, &search_band.variant, FOR_ANY_K, NULL};

const struct family knn_family = {"search", knn_variants, search_features};
const struct family nearest_family = {"search", nearest_variants, search_features};
