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

static void drop_first_axis(struct gc_layout *layout)
{
    memmove(layout->shape, layout->shape + 1, 2 * sizeof *layout->shape);
    layout->ndim = layout->ndim > 1 ? layout->ndim - 1 : 0;
}

static void add_first_axis(struct gc_layout *layout, uint64_t size)
{
    memmove(layout->shape + 1, layout->shape, 2 * sizeof *layout->shape);
    layout->shape[0] = size;
    layout->ndim++;
}

/* With few more points than clusters, it soon converges. */
static void kmeans_shrink(struct test_case *test)
{
    struct gc_kmeans_args *args = &test->args.kmeans;
    struct gc_layout *points = &args->points.layout, *init = &args->init.layout;
    struct gc_layout *const arrays[] = {points, init, &args->weights.layout};
    const uint64_t problems = points->ndim == 3 ? min_u64(points->shape[0], 2) : 0;
    for (size_t i = 0; problems && i < COUNT_OF(arrays); i++)
        drop_first_axis(arrays[i]);
    const uint64_t n = points->shape[0];
    if (!args->init.place.form)
        init->shape[0] = args->k;
    test_shrink_rows(points, init);
    args->k = (int64_t)init->shape[0];
    set_point_count(
        test, points, &args->weights.layout,
        max_u64(min_u64(n, args->k + min_u64(points->shape[0], SPARE_POINTS)), args->k));
    for (size_t i = 0; problems && i < COUNT_OF(arrays); i++)
        add_first_axis(arrays[i], problems);
    args->n_init = args->n_init == 1 || args->init.place.form ? 1 : 2;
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

/* Points and labels count through all the problems of a batch. */
struct fitted {
    const struct test_case *test;
    bool is_spherical;
    uint64_t n, k, columns; /* of one problem */
    double *point;          /* the one in hand: under cosine, as a unit vector */
    double weight;          /* its own, which a row of zeros lacks */
    double given_weight;
    double *totals; /* for each cluster, its weighted sum, then its weight and its count */
};

static double input_at(const struct test_input *input, uint64_t cell)
{
    return test_value(input, test_stored_index(&input->layout, cell));
}

static void take_point(struct fitted *f, uint64_t point)
{
    const struct test_input *in = f->test->in;
    double squares = 0;
    for (uint64_t column = 0; column < f->columns; column++) {
        f->point[column] = input_at(&in[IN_POINTS], point * f->columns + column);
        squares += f->point[column] * f->point[column];
    }
    for (uint64_t column = 0; f->is_spherical && squares > 0 && column < f->columns; column++)
        f->point[column] /= sqrt(squares);
    f->given_weight = in[IN_WEIGHTS].period ? input_at(&in[IN_WEIGHTS], point) : 1;
    f->weight = f->is_spherical && squares == 0 ? 0 : f->given_weight;
}

static void add_point(const struct fitted *f, uint64_t label)
{
    double *totals = f->totals + label * (f->columns + 2);
    for (uint64_t column = 0; column < f->columns; column++)
        totals[column] += f->weight * f->point[column];
    totals[f->columns] += f->weight;
    totals[f->columns + 1]++;
}

static double cost_of(const struct fitted *f, uint64_t label)
{
    double gaps = 0, product = 0, squares = 0;
    for (uint64_t column = 0; column < f->columns; column++) {
        const double x = test_result(&f->test->out[OUT_CENTROIDS], label * f->columns + column);
        gaps += (f->point[column] - x) * (f->point[column] - x);
        product += f->point[column] * x;
        squares += x * x;
    }
    return !f->is_spherical ? gaps : squares > 0 ? 1 - product / sqrt(squares) : 1;
}

static int verify_labels(struct fitted *f, uint64_t problem, struct gc_error *err)
{
    const struct test_output *labels = &f->test->out[OUT_LABELS];
    FOR_SAMPLE (row, f->n, TEST_COORDINATES / 8 / max_u64(f->k * f->columns, 1)) {
        const uint64_t point = problem * f->n + row;
        take_point(f, point);
        const double cost = cost_of(f, problem * f->k + (uint64_t)test_result(labels, point));
        for (uint64_t label = 0; label < f->k; label++)
            if (cost_of(f, problem * f->k + label) <
                cost - SUM_TOLERANCE * (cost + f->is_spherical))
                return test_expect(labels, point, (double)label, 0, err);
    }
    return 0;
}

static int verify_cluster(const struct fitted *f, uint64_t label, bool has_mean,
                          struct gc_error *err)
{
    const struct test_output *out = f->test->out;
    const double *sums = f->totals + label * (f->columns + 2), weight = sums[f->columns];
    const double rounding =
        out[OUT_CENTROIDS].layout.dtype == GC_FLOAT32 ? 2 * FLT_EPSILON : SUM_TOLERANCE;
    double squares = 0;
    for (uint64_t column = 0; column < f->columns; column++)
        squares += sums[column] * sums[column];
    const double divisor = f->is_spherical ? sqrt(squares) : weight;
    for (uint64_t column = 0; has_mean && divisor > SUM_TOLERANCE && column < f->columns; column++)
        if (test_expect(&out[OUT_CENTROIDS], label * f->columns + column, sums[column] / divisor,
                        rounding * (1 + fabs(sums[column] / divisor)), err) < 0)
            return err->code;
    return test_expect(&out[OUT_COUNTS], label, sums[f->columns + 1], 0, err);
}

/* There may be several right answers, so it is held to what is true of each. */
static int verify_problem(struct fitted *f, uint64_t problem, struct gc_error *err)
{
    const struct test_output *out = f->test->out;
    double inertia = 0;
    for (uint64_t point = problem * f->n; point < (problem + 1) * f->n; point++) {
        const double label = test_result(&out[OUT_LABELS], point);
        if (label < 0 || label >= (double)f->k)
            return gc_fail(err, GC_ERR_DEVICE, "labels[%" PRIu64 "] came out as %.0f", point,
                           label);
        take_point(f, point);
        add_point(f, problem * f->k + (uint64_t)label);
        inertia += f->given_weight * cost_of(f, problem * f->k + (uint64_t)label);
    }
    for (uint64_t label = problem * f->k; label < (problem + 1) * f->k; label++)
        if (verify_cluster(f, label, test_result(&out[OUT_CONVERGED], problem) != 0, err) < 0)
            return err->code;
    if (test_expect(&out[OUT_INERTIA], problem, inertia, SUM_TOLERANCE * (1 + inertia), err) < 0)
        return err->code;
    return verify_labels(f, problem, err);
}

static int kmeans_verify(const struct test_case *test, struct gc_error *err)
{
    const struct gc_layout *centroids = &test->out[OUT_CENTROIDS].layout;
    const uint64_t *shape = centroids->shape + centroids->ndim - 2;
    const uint64_t problems = gc_layout_count(&test->out[OUT_INERTIA].layout);
    AUTO_FREE double *memory = calloc((problems * shape[0] + 1) * (shape[1] + 2), sizeof *memory);
    if (!memory)
        return gc_fail_memory(err);
    struct fitted f = {test,
                       test->args.kmeans.metric == GC_COSINE,
                       gc_layout_count(&test->out[OUT_LABELS].layout) / problems,
                       shape[0],
                       shape[1],
                       memory,
                       .totals = memory + shape[1]};
    for (uint64_t problem = 0; problem < problems; problem++)
        if (verify_problem(&f, problem, err) < 0)
            return err->code;
    return 0;
}

static int cluster_sums_verify(const struct test_case *test, struct gc_error *err)
{
    const struct test_input *points = &test->in[IN_POINTS], *centroids = &test->in[IN_CENTROIDS];
    const uint64_t k = centroids->layout.shape[0], columns = centroids->layout.shape[1];
    const enum gc_metric metric = test->args.cluster_sums.metric;
    AUTO_FREE double *totals = calloc((k + 1) * (columns + 2), sizeof *totals);
    if (!totals)
        return gc_fail_memory(err);
    struct fitted f = {test, metric == GC_COSINE, .columns = columns, totals + k * (columns + 2),
                       .totals = totals};
    double inertia = 0;
    for (uint64_t point = 0; point < points->layout.shape[0]; point++) {
        double least = INFINITY;
        uint64_t nearest = 0;
        for (uint64_t label = 0; label < k; label++) {
            const double cost = test_distance(metric, NULL, points, point, centroids, label).value;
            nearest = cost < least ? label : nearest;
            least = fmin(least, cost);
        }
        take_point(&f, point);
        add_point(&f, nearest);
        inertia += f.given_weight * least;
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
