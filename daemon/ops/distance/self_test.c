/* The self-test of distance. */
#include "daemon/ops/primitives/rows_test.h"

#include <float.h>
#include <math.h>

#define FEW_ROWS 300
#define MANY_ROWS 9216
#define MOST_COLUMNS (1 << 19)

void test_shrink_rows(struct gc_layout *few, struct gc_layout *many)
{
    const uint64_t columns = few->shape[1] = many->shape[1] =
        test_shrink_size(few->shape[1], MOST_COLUMNS);
    const uint64_t room = TEST_COORDINATES / columns;
    few->shape[0] = test_shrink_size(few->shape[0], min_u64(FEW_ROWS, room));
    many->shape[0] = test_shrink_size(many->shape[0], min_u64(MANY_ROWS, room));
}

void test_shrink_period(struct gc_per_column *period)
{
    for (uint64_t i = 0; i < period->count; i++)
        period->values[i] = period->values[i] > 0 ? 1.375 + (double)i / 8 : 0;
}

struct test_distance test_distance(enum gc_metric metric, const struct gc_per_column *period,
                                   const struct test_input *a, uint64_t i,
                                   const struct test_input *b, uint64_t j)
{
    double total = 0, aa = 0, bb = 0, longest_side = 0;
    for (uint64_t column = 0; column < a->layout.shape[1]; column++) {
        const double x = test_coordinate(a, i, column), y = test_coordinate(b, j, column);
        const double side = period && period->count ? period->values[column % period->count] : 0;
        const double apart =
            fabs(side > 0 ? remainder(fmod(x, side) - fmod(y, side), side) : x - y);
        longest_side = fmax(longest_side, side);
        aa += x * x;
        bb += y * y;
        total = metric <= GC_EUCLIDEAN   ? total + apart * apart
                : metric == GC_MANHATTAN ? total + apart
                : metric == GC_CHEBYSHEV ? fmax(total, apart)
                                         : total + x * y;
    }
    if (metric == GC_COSINE && (aa == 0 || bb == 0))
        return (struct test_distance){1, 1};
    if (metric == GC_COSINE)
        return (struct test_distance){1 - total / sqrt(aa * bb), 2};
    if (metric == GC_EUCLIDEAN)
        total = sqrt(total);
    return (struct test_distance){total, metric == GC_DOT ? sqrt(aa * bb) : total + longest_side};
}

/* Twice over, since the host rounds too. */
double test_distance_tolerance(enum gc_dtype dtype, uint64_t columns)
{
    return 2 * (double)(columns + 2) * (dtype == GC_FLOAT32 ? FLT_EPSILON : DBL_EPSILON);
}

static bool distance_example(int index, union gc_args *args)
{
    static const uint64_t shapes[][3] = {{301, 3, 37}, {301, 3, 37}, {131, 67, 19}, {131, 67, 50}};
    if (index >= (int)COUNT_OF(shapes))
        return false;
    const uint64_t n = shapes[index][0], k = shapes[index][1], d = shapes[index][2];
    args->distance.points = TEST_ARRAY(2, {n, d}, .column_major = index == 1);
    args->distance.centroids = TEST_ARRAY(2, {k, d});
    return true;
}

/* Centroid i is point i + 1, so that some cells cancel in a product. */
static void distance_shrink(struct test_case *test)
{
    struct gc_distance_args *args = &test->args.distance;
    struct gc_layout *a = &args->points.layout, *b = &args->centroids.layout;
    const bool a_is_larger = a->shape[0] > b->shape[0];
    struct gc_layout *smaller = a_is_larger ? b : a, *larger = a_is_larger ? a : b;
    test_shrink_rows(smaller, larger);
    larger->shape[0] = test_shrink_size(larger->shape[0], UINT64_C(2) * FEW_ROWS);
    test->in[1].skipped = a->shape[1];
}

static int distance_verify(const struct test_case *test, struct gc_error *err)
{
    const struct test_output *table = &test->out[0];
    const uint64_t k = table->layout.shape[1], columns = test->in[0].layout.shape[1];
    FOR_SAMPLE (cell, gc_layout_count(&table->layout), min_u64(TEST_COORDINATES / columns, 8192)) {
        const struct test_distance want = test_distance(
            test->args.distance.metric, NULL, &test->in[0], cell / k, &test->in[1], cell % k);
        if (test_expect(table, cell, want.value,
                        want.scale * test_distance_tolerance(table->layout.dtype, columns),
                        err) < 0)
            return err->code;
    }
    return 0;
}

const struct op_test distance_test = {distance_example, distance_shrink, distance_verify};
