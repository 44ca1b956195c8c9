/* Sets of rows, [count, columns], as the distance family sees them. The kernels' half is
 * kernels/distance/metric.h. */
#pragma once

#include "daemon/ops/feed.h"

#define MAX_COLUMNS (UINT64_C(1) << 30)

struct rows {
    uint64_t count, row_stride, column_stride;
};

struct pair_of_sets {
    struct rows a, b;
    uint64_t columns;
};

struct table {
    struct rows a, b;
    uint64_t columns, a_stride, b_stride;
    uint64_t first, end;
};

/* An input of a run. */
struct row_set {
    const char *name;
    const struct gc_layout *layout;
    struct rows rows;
    uint64_t columns;
    uint64_t first_row; /* of the input, if this is a piece of it */
    struct buffer *buffer;
    struct buffer *scales; /* under cosine, once inspected: 1 / each row's length */
};

/* How two sets are compared. */
struct measure {
    enum gc_metric metric;
    enum gc_dtype real; /* what it computes in */
    bool finite_only;
};

/* Accepts two arrays that are sets of rows of the same length. */
int rows_check(const char *a_name, const struct gc_layout *a, const char *b_name,
               const struct gc_layout *b, struct gc_error *err);

/* The float type that holds both. */
enum gc_dtype rows_real_type(const struct gc_layout *a, const struct gc_layout *b);

/* Operations for one pair of coordinates. */
double metric_flops(enum gc_metric metric);

struct row_set row_set_of(const char *name, const struct gc_layout *layout, struct buffer *buffer);

static inline uint64_t rows_bytes(const struct row_set *set)
{
    return set->rows.count * set->columns * gc_dtype_size(set->layout->dtype);
}

/* For FOR_PIECES over the rows of an input. Each piece begins at a multiple of `granule`; or if
 * that is 0, at a row whose results are aligned. */
struct feed_piece rows_in_pieces(const struct run *run, int input, const struct row_set *set,
                                 uint64_t granule);
struct row_set rows_of_piece(const struct row_set *set, const struct feed_piece *piece);

struct program rows_program(const struct kernel_source *source, struct measure measure,
                            const struct row_set *a, const struct row_set *b);

/* The words of `facts`, as in kernels/search/search.h. */
enum {
    FACT_EXTENT,
    FACT_NOT_FINITE,
    FACT_SETTLED,
    FACT_LENGTH,
    FACT_RESIDUE,
    FACT_DOUBTS,
    FACT_COUNT
};

/* For a program that reads the set by way of kernels/search/frame.h. */
void define_frame(struct program *program, const struct device *device, const struct row_set *set);
#define FRAME_ARGS(set, centre, facts)                                                             \
    ARG_BUFFER((set)->buffer), ARG_BUFFER((set)->scales), ARG_STRUCT((set)->rows),                 \
        ARG_U32((set)->columns), ARG_BUFFER(centre), ARG_BUFFER(facts)

/* Fails the run, naming the cell, if the set holds a value that the measure refuses. It reads the
 * data only if the dtype can hold such a value, or for cosine's scales. */
void rows_inspect(struct run *run, struct measure measure, struct row_set *set);

/* An inspected set as row-major, scaled values of the real type: a copy, unless it is
 * that already. */
struct buffer *rows_packed(struct run *run, struct measure measure, const struct row_set *set);
