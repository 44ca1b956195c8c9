/* The self-tests of nearest and knn. */
#include "daemon/ops/primitives/rows_test.h"

#include <inttypes.h>
#include <math.h>

#define MOST_K 600 /* past every screen's */

enum { IN_QUERIES, IN_BASE };
enum { OUT_INDEX, OUT_DISTANCE };

static bool nearest_example(int index, union gc_args *args)
{
    args->distance = (struct gc_distance_args){TEST_ARRAY(2, {37, 36}), TEST_ARRAY(2, {301, 36})};
    return index == 0;
}

static bool knn_example(int index, union gc_args *args)
{
    args->knn = (struct gc_knn_args){TEST_ARRAY(2, {37, 36}), TEST_ARRAY(2, {301, 36}), .k = 3};
    return index == 0;
}

static void shrink_sets(struct test_case *test, struct gc_layout *queries, struct gc_layout *base,
                        enum gc_metric metric)
{
    test_shrink_rows(queries, base);
    test->in[IN_BASE].seed = 1;
    test->in[IN_QUERIES].is_positive = metric == GC_COSINE && gc_dtype_kind(queries->dtype) != 'f';
    test->in[IN_BASE].is_positive = metric == GC_COSINE && gc_dtype_kind(base->dtype) != 'f';
}

static void nearest_shrink(struct test_case *test)
{
    struct gc_distance_args *args = &test->args.distance;
    shrink_sets(test, &args->points.layout, &args->centroids.layout, args->metric);
}

static void knn_shrink(struct test_case *test)
{
    struct gc_knn_args *args = &test->args.knn;
    shrink_sets(test, &args->queries.layout, &args->points.layout, args->metric);
    args->k = (int64_t)min_u64(min_u64(args->k, MOST_K),
                               args->points.layout.shape[0] - args->exclude_self);
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Rows are judged by their distances, since the host's rounding may order near ties otherwise. */
static int verify_query(const struct test_case *test, enum gc_metric metric, uint64_t query,
                        uint64_t excluded, double *keys, struct gc_error *err)
{
    const struct test_input *queries = &test->in[IN_QUERIES], *base = &test->in[IN_BASE];
    const struct test_output *index = &test->out[OUT_INDEX], *distance = &test->out[OUT_DISTANCE];
    const uint64_t n = base->layout.shape[0], columns = base->layout.shape[1];
    const uint64_t k = gc_layout_count(&index->layout) / queries->layout.shape[0];
    const double sign = metric == GC_DOT ? -1 : 1;
    for (uint64_t row = 0; row < n; row++)
        keys[row] = row == excluded ? INFINITY
                                    : sign * test_distance(metric, queries, query, base, row).value;
    qsort(keys, n, sizeof *keys, ascending);
    for (uint64_t cell = query * k; cell < (query + 1) * k; cell++) {
        const double row = test_result(index, cell), want = sign * keys[cell % k];
        const bool is_a_row = row >= 0 && row < (double)n && (uint64_t)row != excluded &&
                              (cell % k == 0 || row != test_result(index, cell - 1));
        const struct test_distance found =
            is_a_row ? test_distance(metric, queries, query, base, (uint64_t)row)
                     : (struct test_distance){NAN};
        if (!(fabs(found.value - want) <=
              2 * found.scale * test_distance_tolerance(GC_FLOAT64, columns)))
            return gc_fail(err, GC_ERR_DEVICE,
                           "index[%" PRIu64 "] came out as row %.0f, which is at %.9g, not %.9g",
                           cell, row, found.value, want);
        if (test_expect(distance, cell, found.value,
                        found.scale * test_distance_tolerance(distance->layout.dtype, columns),
                        err) < 0)
            return err->code;
    }
    return 0;
}

static int verify_search(const struct test_case *test, enum gc_metric metric, bool exclude_self,
                         struct gc_error *err)
{
    const uint64_t *shape = test->in[IN_BASE].layout.shape;
    AUTO_FREE double *keys = calloc(shape[0], sizeof *keys);
    if (!keys)
        return gc_fail_memory(err);
    /* Sorting costs a row about as much as 64 columns. */
    FOR_SAMPLE (query, test->in[IN_QUERIES].layout.shape[0],
                TEST_COORDINATES / shape[0] / (shape[1] + 64))
        if (verify_query(test, metric, query, exclude_self ? query : UINT64_MAX, keys, err) < 0)
            return err->code;
    return 0;
}

static int nearest_verify(const struct test_case *test, struct gc_error *err)
{
    return verify_search(test, test->args.distance.metric, false, err);
}

static int knn_verify(const struct test_case *test, struct gc_error *err)
{
    return verify_search(test, test->args.knn.metric, test->args.knn.exclude_self, err);
}

const struct op_test nearest_test = {nearest_example, nearest_shrink, nearest_verify};
const struct op_test knn_test = {knn_example, knn_shrink, knn_verify};
