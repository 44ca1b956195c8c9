/* The self-tests of kmeans and cluster_sums. */
#include "daemon/ops/primitives/rows_test.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#define SPARE_POINTS 300 /* beyond one for each cluster */
#define SUM_TOLERANCE 1e-9

enum { IN_POINTS, IN_CENTROIDS, IN_WEIGHTS };
enum { OUT_CENTROIDS, OUT_LABELS, OUT_COUNTS, OUT_INERTIA, OUT_ITERATIONS, OUT_CONVERGED };
enum { SUMS_OUT_SUMS, SUMS_OUT_WEIGHTS, SUMS_OUT_INERTIA };

static bool kmeans_example(int index, union gc_args *args)
{
    args->kmeans =
        (struct gc_kmeans_args){TEST_ARRAY(2, {1201, 36}), TEST_ARRAY(2, {3, 36}), .k = GC_UNSET};
    return index == 0;
}

static bool cluster_sums_example(int index, union gc_args *args)
{
    args->cluster_sums =
        (struct gc_cluster_sums_args){TEST_ARRAY(2, {1201, 36}), TEST_ARRAY(2, {3, 36})};
    return index == 0;
}

static void set_point_count(struct test_case *test, struct gc_layout *points,
                            struct gc_layout *weights, uint64_t n)
{
    points->shape[0] = weights->shape[0] = n;
    test->in[IN_WEIGHTS] = (struct test_input){.seed = 1, .is_positive = true};
}

/* With few more points than clusters, it soon converges. */
static void kmeans_shrink(struct test_case *test)
{
    struct gc_kmeans_args *args = &test->args.kmeans;
    struct gc_layout *points = &args->points.layout, *init = &args->init.layout;
    const uint64_t n = points->shape[0];
    if (!args->init.place.form)
        init->shape[0] = args->k;
    test_shrink_rows(points, init);
    args->k = (int64_t)init->shape[0];
    set_point_count(
        test, points, &args->weights.layout,
        max_u64(min_u64(n, args->k + min_u64(points->shape[0], SPARE_POINTS)), args->k));
    args->n_init = 1;
    args->max_iter = 100;
    args->tol = args->tol > 0 ? DBL_MIN : 0;
}

/* The host must find every point's centroid itself. */
static void cluster_sums_shrink(struct test_case *test)
{
    struct gc_cluster_sums_args *args = &test->args.cluster_sums;
    struct gc_layout *points = &args->points.layout, *centroids = &args->centroids.layout;
    test_shrink_rows(points, centroids);
    test->in[IN_CENTROIDS].seed = 2;
    set_point_count(test, points, &args->weights.layout,
                    clamp_u64(TEST_COORDINATES / gc_layout_count(centroids), 1, points->shape[0]));
}

static double weight_of(const struct test_case *test, uint64_t point)
{
    return test->in[IN_WEIGHTS].period ? test_value(&test->in[IN_WEIGHTS], point) : 1;
}

/* For each cluster, its weighted sum, then its weight and its count. */
static void add_point(const struct test_case *test, uint64_t point, uint64_t label, double *totals)
{
    const uint64_t columns = test->in[IN_POINTS].layout.shape[1];
    totals += label * (columns + 2);
    for (uint64_t column = 0; column < columns; column++)
        totals[column] +=
            weight_of(test, point) * test_coordinate(&test->in[IN_POINTS], point, column);
    totals[columns] += weight_of(test, point);
    totals[columns + 1]++;
}

static double cost_of(const struct test_case *test, uint64_t point, uint64_t label)
{
    const uint64_t columns = test->in[IN_POINTS].layout.shape[1];
    double cost = 0;
    for (uint64_t column = 0; column < columns; column++) {
        const double gap = test_coordinate(&test->in[IN_POINTS], point, column) -
                           test_result(&test->out[OUT_CENTROIDS], label * columns + column);
        cost += gap * gap;
    }
    return cost;
}

static int verify_labels(const struct test_case *test, struct gc_error *err)
{
    const struct gc_layout *centroids = &test->out[OUT_CENTROIDS].layout;
    FOR_SAMPLE (point, test->in[IN_POINTS].layout.shape[0],
                TEST_COORDINATES / 8 / gc_layout_count(centroids)) {
        const double cost =
            cost_of(test, point, (uint64_t)test_result(&test->out[OUT_LABELS], point));
        for (uint64_t label = 0; label < centroids->shape[0]; label++)
            if (cost_of(test, point, label) < cost * (1 - SUM_TOLERANCE))
                return test_expect(&test->out[OUT_LABELS], point, (double)label, 0, err);
    }
    return 0;
}

/* There may be several right answers, so it is held to what is true of each. */
static int kmeans_verify(const struct test_case *test, struct gc_error *err)
{
    const struct test_output *out = test->out;
    const uint64_t k = out[OUT_CENTROIDS].layout.shape[0],
                   columns = out[OUT_CENTROIDS].layout.shape[1];
    AUTO_FREE double *totals = calloc(k * (columns + 2), sizeof *totals);
    if (!totals)
        return gc_fail_memory(err);
    double inertia = 0;
    for (uint64_t point = 0; point < test->in[IN_POINTS].layout.shape[0]; point++) {
        const double label = test_result(&out[OUT_LABELS], point);
        if (label < 0 || label >= (double)k)
            return gc_fail(err, GC_ERR_DEVICE, "labels[%" PRIu64 "] came out as %.0f", point,
                           label);
        add_point(test, point, (uint64_t)label, totals);
        inertia += weight_of(test, point) * cost_of(test, point, (uint64_t)label);
    }
    const bool has_means = test_result(&out[OUT_CONVERGED], 0) != 0;
    const double rounding =
        out[OUT_CENTROIDS].layout.dtype == GC_FLOAT32 ? FLT_EPSILON : SUM_TOLERANCE;
    for (uint64_t label = 0; label < k; label++) {
        const double *sums = totals + label * (columns + 2), weight = sums[columns];
        if (test_expect(&out[OUT_COUNTS], label, sums[columns + 1], 0, err) < 0)
            return err->code;
        for (uint64_t column = 0; has_means && weight > 0 && column < columns; column++)
            if (test_expect(&out[OUT_CENTROIDS], label * columns + column, sums[column] / weight,
                            rounding * (1 + fabs(sums[column] / weight)), err) < 0)
                return err->code;
    }
    if (test_expect(&out[OUT_INERTIA], 0, inertia, SUM_TOLERANCE * (1 + inertia), err) < 0)
        return err->code;
    return verify_labels(test, err);
}

static int cluster_sums_verify(const struct test_case *test, struct gc_error *err)
{
    const struct test_input *points = &test->in[IN_POINTS], *centroids = &test->in[IN_CENTROIDS];
    const uint64_t k = centroids->layout.shape[0], columns = centroids->layout.shape[1];
    AUTO_FREE double *totals = calloc(k * (columns + 2), sizeof *totals);
    if (!totals)
        return gc_fail_memory(err);
    double inertia = 0;
    for (uint64_t point = 0; point < points->layout.shape[0]; point++) {
        double least = INFINITY;
        uint64_t nearest = 0;
        for (uint64_t label = 0; label < k; label++) {
            const double cost =
                test_distance(GC_SQEUCLIDEAN, NULL, points, point, centroids, label).value;
            nearest = cost < least ? label : nearest;
            least = fmin(least, cost);
        }
        add_point(test, point, nearest, totals);
        inertia += weight_of(test, point) * least;
    }
    for (uint64_t cell = 0; cell < k * (columns + 1); cell++) {
        const uint64_t label = cell / (columns + 1), column = cell % (columns + 1);
        const double want = totals[label * (columns + 2) + column];
        if (test_expect(&test->out[column < columns ? SUMS_OUT_SUMS : SUMS_OUT_WEIGHTS],
                        column < columns ? label * columns + column : label, want,
                        SUM_TOLERANCE * (1 + fabs(want)), err) < 0)
            return err->code;
    }
    return test_expect(&test->out[SUMS_OUT_INERTIA], 0, inertia, SUM_TOLERANCE * (1 + inertia),
                       err);
}

const struct op_test kmeans_test = {kmeans_example, kmeans_shrink, kmeans_verify};
const struct op_test cluster_sums_test = {cluster_sums_example, cluster_sums_shrink,
                                          cluster_sums_verify};
