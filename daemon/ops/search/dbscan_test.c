/* The self-test of dbscan. */
#include "daemon/ops/primitives/rows_test.h"

#include <math.h>

#define MOST_ROWS 400
#define MOST_MIN_SAMPLES 6

static bool dbscan_example(int index, union gc_args *args)
{
    args->dbscan = (struct gc_dbscan_args){TEST_ARRAY(2, {301, index ? 3 : 36}), 3, GC_EUCLIDEAN};
    return index < 2;
}

static void dbscan_shrink(struct test_case *test)
{
    struct gc_dbscan_args *args = &test->args.dbscan;
    uint64_t *shape = args->points.layout.shape;
    const uint64_t room = (uint64_t)sqrt((double)TEST_COORDINATES / (double)shape[1]);
    shape[0] = test_shrink_size(shape[0], min_u64(MOST_ROWS, room));
    args->min_samples = (int64_t)min_u64(args->min_samples, MOST_MIN_SAMPLES);
    test_shrink_period(&args->period);
}

static double apart(const struct test_case *test, uint64_t i, uint64_t j)
{
    const struct gc_dbscan_args *args = &test->args.dbscan;
    return test_distance(args->metric, &args->period, &test->in[0], i, &test->in[0], j).value;
}

/* A point has a few neighbours. The factor keeps eps clear of any distance. */
static void dbscan_complete(struct test_case *test)
{
    struct gc_dbscan_args *args = &test->args.dbscan;
    double least = INFINITY;
    for (uint64_t i = 1; i < min_u64(args->points.layout.shape[0], 100); i++)
        least = fmin(least, apart(test, i - 1, i));
    args->eps = isfinite(least) ? 1.000001 * least + 1e-9 : 0;
}

static bool are_neighbours(const struct test_case *test, uint64_t i, uint64_t j)
{
    return i == j || apart(test, i, j) <= test->args.dbscan.eps;
}

/* The method as it was first described: each cluster is grown from the lowest core point left. */
static int dbscan_verify(const struct test_case *test, struct gc_error *err)
{
    const uint64_t n = test->in[0].layout.shape[0];
    int64_t labels[2 * MOST_ROWS], counts[2 * MOST_ROWS] = {0}, clusters = 0;
    uint64_t stack[2 * MOST_ROWS];
    const int64_t min_samples = test->args.dbscan.min_samples;
    for (uint64_t i = 0; i < n; i++) {
        labels[i] = -1;
        for (uint64_t j = 0; j < n; j++)
            counts[i] += are_neighbours(test, i, j);
    }
    for (uint64_t seed = 0; seed < n; seed++) {
        if (labels[seed] >= 0 || counts[seed] < min_samples)
            continue;
        labels[stack[0] = seed] = clusters;
        for (uint64_t size = 1; size > 0;) {
            const uint64_t i = stack[--size];
            for (uint64_t j = 0; j < n && counts[i] >= min_samples; j++)
                if (labels[j] < 0 && are_neighbours(test, i, j))
                    labels[stack[size++] = j] = clusters;
        }
        clusters++;
    }
    for (uint64_t i = 0; i < n; i++)
        if (test_expect(&test->out[0], i, (double)labels[i], 0, err) < 0 ||
            test_expect(&test->out[1], i, counts[i] >= min_samples, 0, err) < 0)
            return err->code;
    return test_expect(&test->out[2], 0, (double)clusters, 0, err);
}

const struct op_test dbscan_test = {dbscan_example, dbscan_shrink, dbscan_verify, dbscan_complete};
