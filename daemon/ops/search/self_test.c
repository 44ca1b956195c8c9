/* The self-tests of nearest, knn and radius. */
#include "daemon/ops/primitives/rows_test.h"
#include "daemon/ops/search/request.h"

#include <inttypes.h>
#include <math.h>

#define MOST_K 600
#define MOST_EXCLUDED 100 /* which any dtype can name */

/* Many columns, and then few. */
#define EXAMPLE_SETS(index)                                                                        \
    TEST_ARRAY(2, {37, (index) ? 3 : 36}), TEST_ARRAY(2, {301, (index) ? 3 : 36})

static bool nearest_example(int index, union gc_args *args)
{
    args->distance = (struct gc_distance_args){EXAMPLE_SETS(index)};
    return index < 2;
}

static bool knn_example(int index, union gc_args *args)
{
    args->knn = (struct gc_knn_args){EXAMPLE_SETS(index), .k = 3};
    return index < 2;
}

static bool radius_example(int index, union gc_args *args)
{
    args->knn = (struct gc_knn_args){EXAMPLE_SETS(index)};
    return index < 2;
}

static void shrink_sets(struct test_case *test, struct gc_layout *queries, struct gc_layout *base)
{
    test->has_twins &= queries->shape[0] == base->shape[0] && queries->dtype == base->dtype &&
                       queries->column_major == base->column_major;
    test_shrink_rows(queries, base);
    if (test->has_twins)
        *base = *queries;
    test->in[IN_BASE].seed = !test->has_twins;
}

static void nearest_shrink(struct test_case *test)
{
    shrink_sets(test, &test->args.distance.points.layout, &test->args.distance.centroids.layout);
    test_shrink_period(&test->args.distance.period);
}

static void knn_shrink(struct test_case *test)
{
    struct gc_knn_args *args = &test->args.knn;
    shrink_sets(test, &args->queries.layout, &args->points.layout);
    const uint64_t n = args->points.layout.shape[0];
    if (args->k)
        args->k =
            (int64_t)clamp_u64(n - min_u64(args->exclude_self, n), 1, min_u64(args->k, MOST_K));
    args->self_offset = args->self_offset && args->queries.layout.shape[0] < n;
    args->mask.layout = (struct gc_layout){args->mask.layout.dtype, 1, {n}};
    args->exclude.layout = (struct gc_layout){
        args->exclude.layout.dtype,
        1,
        {min_u64(min_u64(gc_layout_count(&args->exclude.layout), n), MOST_EXCLUDED)}};
    test_shrink_period(&args->period);
    test->in[IN_MASK].choices = 2;
    test->in[IN_EXCLUDE].choices = min_u64(n, MOST_EXCLUDED);
}

static double key_of(const struct gc_knn_args *args, double distance)
{
    return args->metric == GC_DOT ? -distance : distance;
}

static struct test_distance distance_of(const struct test_case *test,
                                        const struct gc_knn_args *args, uint64_t query,
                                        uint64_t row)
{
    return test_distance(args->metric, &args->period, &test->in[IN_QUERIES], query,
                         &test->in[IN_BASE], row);
}

/* The first query has about one row in fifty within it. */
static void radius_complete(struct test_case *test)
{
    struct gc_knn_args *args = &test->args.knn;
    double key = INFINITY;
    for (uint64_t row = test->has_twins;
         row < min_u64(args->points.layout.shape[0], 50) && args->queries.layout.shape[0]; row++)
        key = fmin(key, key_of(args, distance_of(test, args, 0, row).value));
    args->radius = isfinite(key) ? key_of(args, key + 1e-6 * fabs(key)) : 0;
}

static bool may_find(const struct test_case *test, const struct gc_knn_args *args, uint64_t query,
                     double row)
{
    bool may = row >= 0 && row < (double)test->in[IN_BASE].layout.shape[0] &&
               !(args->exclude_self && row == (double)(query + args->self_offset)) &&
               (!args->mask.place.form || test_value(&test->in[IN_MASK], (uint64_t)row));
    for (uint64_t i = 0; may && row < MOST_EXCLUDED && args->exclude.place.form &&
                         i < args->exclude.layout.shape[0];
         i++)
        may = test_value(&test->in[IN_EXCLUDE], i) != row;
    return may;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Where one query's answers are. */
struct answers {
    const struct test_output *index, *distance;
    uint64_t first, count;
};

/* Rows are judged by their distances, since the host's rounding may order near ties otherwise. */
static int verify_answers(const struct test_case *test, const struct gc_knn_args *args,
                          uint64_t query, struct answers answers, const double *keys,
                          struct gc_error *err)
{
    const uint64_t *shape = test->in[IN_BASE].layout.shape;
    for (uint64_t place = 0, cell = answers.first; place < answers.count; place++, cell++) {
        const double row = test_result(answers.index, cell);
        const double want = key_of(args, place < shape[0] ? keys[place] : INFINITY);
        if (isinf(want) && row == -1 && test_result(answers.distance, cell) == want)
            continue;
        const bool is_a_row = may_find(test, args, query, row) &&
                              (place == 0 || row != test_result(answers.index, cell - 1));
        const struct test_distance found =
            is_a_row ? distance_of(test, args, query, (uint64_t)row) : (struct test_distance){NAN};
        if (!(fabs(found.value - want) <=
              2 * found.scale * test_distance_tolerance(GC_FLOAT64, shape[1])))
            return gc_fail(err, GC_ERR_DEVICE,
                           "index[%" PRIu64 "] came out as row %.0f, which is at %.9g, not %.9g",
                           cell, row, found.value, want);
        if (test_expect(answers.distance, cell, found.value,
                        found.scale *
                            test_distance_tolerance(answers.distance->layout.dtype, shape[1]),
                        err) < 0)
            return err->code;
    }
    return 0;
}

static int verify_within(const struct test_case *test, const struct gc_knn_args *args,
                         uint64_t query, const double *keys, struct gc_error *err)
{
    const double edge = key_of(args, args->radius), slack = 1e-9 * fabs(edge) + 1e-12;
    const double first = test_result(&test->out[0], query),
                 count = test_result(&test->out[0], query + 1) - first;
    uint64_t fewest = 0, most = 0;
    for (; most < test->in[IN_BASE].layout.shape[0] && keys[most] <= edge + slack; most++)
        fewest += keys[most] < edge - slack;
    if (count < (double)fewest || count > (double)most || first < 0 ||
        (!args->count_only && first + count > (double)test->out[1].layout.shape[0]))
        return gc_fail(err, GC_ERR_DEVICE,
                       "query %" PRIu64 " came out with %.0f rows, not %" PRIu64, query, count,
                       most);
    const struct answers answers = {&test->out[1], &test->out[2], (uint64_t)first, (uint64_t)count};
    return args->count_only ? 0 : verify_answers(test, args, query, answers, keys, err);
}

static int verify_search(const struct test_case *test, const struct gc_knn_args *args,
                         struct gc_error *err)
{
    const uint64_t *shape = test->in[IN_BASE].layout.shape, k = args->k;
    AUTO_FREE double *keys = calloc(shape[0] + 1, sizeof *keys);
    if (!keys)
        return gc_fail_memory(err);
    /* Sorting costs a row about as much as 64 columns. */
    FOR_SAMPLE (query, test->in[IN_QUERIES].layout.shape[0],
                TEST_COORDINATES / (shape[0] + 1) / (shape[1] + 64)) {
        for (uint64_t row = 0; row < shape[0]; row++)
            keys[row] = may_find(test, args, query, (double)row)
                            ? key_of(args, distance_of(test, args, query, row).value)
                            : INFINITY;
        qsort(keys, shape[0], sizeof *keys, ascending);
        const struct answers answers = {&test->out[0], &test->out[1], query * k, k};
        if ((k ? verify_answers(test, args, query, answers, keys, err)
               : verify_within(test, args, query, keys, err)) < 0)
            return err->code;
    }
    return 0;
}

static int nearest_verify(const struct test_case *test, struct gc_error *err)
{
    return verify_search(test,
                         &(struct gc_knn_args){.k = 1,
                                               .metric = test->args.distance.metric,
                                               .period = test->args.distance.period},
                         err);
}

static int knn_verify(const struct test_case *test, struct gc_error *err)
{
    return verify_search(test, &test->args.knn, err);
}

const struct op_test nearest_test = {nearest_example, nearest_shrink, nearest_verify};
const struct op_test knn_test = {knn_example, knn_shrink, knn_verify};
const struct op_test radius_test = {radius_example, knn_shrink, knn_verify, radius_complete};
