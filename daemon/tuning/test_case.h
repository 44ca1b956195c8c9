/* The cases of a self-test: a request with made-up inputs, whose outputs the host verifies. */
#pragma once

#include "proto/methods.h"

#define TEST_PERIOD 65521    /* a prime, so that rows of any length differ */
#define TEST_CELLS (1 << 18) /* about the most in an input, unless its op needs more */

/* Its stored values are `period` over and over. */
struct test_input {
    uint64_t seed, skipped; /* which random numbers it takes */
    uint64_t choices;       /* if not 0, its values are whole numbers under this */
    bool is_positive, has_nans;
    bool has_one_sign; /* in each of three columns but the first: negative, then positive */
    struct gc_layout layout;
    double *period;
    void *bytes;
};

struct test_output {
    const char *name;
    struct gc_layout layout;
    const void *bytes; /* NULL for one that was not made */
};

struct test_case {
    union gc_args args;
    /* The job's first two inputs are one array. So are the case's, if `shrink` leaves them alike.
     */
    bool has_twins;
    struct test_input in[GC_MAX_INPUTS];
    struct test_output out[GC_MAX_OUTPUTS];
};

/* An op's part in the self-tests. */
struct op_test {
    /* Fills in typical request number `index`, with layouts alone. False when there are no more. */
    bool (*example)(int index, union gc_args *args);
    /* Makes the case's request small, keeping all that decides which programs it runs. */
    void (*shrink)(struct test_case *test);
    int (*verify)(const struct test_case *test, struct gc_error *err);
    void (*complete)(
        struct test_case *test); /* if not NULL, sets arguments that go by the values */
};

extern const struct op_test distance_test, nearest_test, knn_test, radius_test, dbscan_test,
    kmeans_test, cluster_sums_test, reduce_test, reblock_test, get_test, stencil_test;

/* An array of float32, for an example. */
#define TEST_ARRAY(...) ((struct gc_array){{GC_INLINE}, {GC_FLOAT32, __VA_ARGS__}})

/* `size`, or if that is over `most`, a size near `most` with the same remainder by 16. */
uint64_t test_shrink_size(uint64_t size, uint64_t most);

/* Halves the longest axes until there are few cells, keeping each one's remainder by 16 and by its
 * side of `block`, which may be NULL. `keep` says how much longer than the others the first and
 * the last axis may stay. */
void test_shrink_layout(struct gc_layout *layout, const uint64_t *block, const uint64_t keep[2]);

/* Makes up the inputs' values, once the request is final. */
int test_case_fill(struct test_case *test, const struct gc_method *method, struct gc_error *err);
void test_case_fini(struct test_case *test);

/* Where the cell with this row-major number is stored. */
uint64_t test_stored_index(const struct gc_layout *layout, uint64_t cell);

static inline double test_value(const struct test_input *input, uint64_t stored_index)
{
    return input->period[stored_index % TEST_PERIOD];
}

/* A cell of an output, by its row-major number. */
double test_result(const struct test_output *output, uint64_t cell);

/* Fails unless that is within `tolerance` of `expected`, or both are NaN. */
int test_expect(const struct test_output *output, uint64_t cell, double expected, double tolerance,
                struct gc_error *err);

/* Goes through up to `most` of `count` cells, which are spread out and include both ends. */
#define FOR_SAMPLE(cell, count, most)                                                              \
    for (uint64_t cell##_n = 0, cell##_most = max_u64(most, 2), (cell) = 0;                        \
         cell##_n < min_u64(count, cell##_most);                                                   \
         (cell) = test_sample(++cell##_n, count, cell##_most))
uint64_t test_sample(uint64_t n, uint64_t count, uint64_t most);
