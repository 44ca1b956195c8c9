/* Sets of rows, [count, columns], as the distance family sees them. The kernels' half is
 * kernels/primitives/metric.h. */
#pragma once

#include "daemon/runtime/stream.h"

#define MAX_COLUMNS (UINT64_C(1) << 30)

/* A view of rows, or a piece of one. */
struct row_set {
    const char *name;
    const struct gc_layout *layout;
    struct rows rows;
    uint64_t columns;
    uint64_t first_row;    /* of the input, if this is a piece of it */
    uint64_t problem_rows; /* if it is a batch, those of each problem; otherwise 0 */
    struct buffer *buffer;
    const struct stream *stream;
    struct buffer *scales; /* under cosine, once inspected: 1 / each row's length, or 0 */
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

struct row_set row_set_of(const char *name, struct view view);

/* For messages: a row of the input, as "row 7" or "problem 2, row 7"; and "problem 2: ", or
 * nothing. */
struct gc_text rows_place_text(const struct row_set *set, uint64_t row);
struct gc_text rows_problem_text(const struct row_set *set, uint64_t problem);

static inline uint64_t rows_bytes(const struct row_set *set)
{
    return set->rows.count * set->columns * gc_dtype_size(set->layout->dtype);
}

/* For FOR_PIECES over the rows of an input. Each piece begins at a multiple of `granule`; or if
 * that is 0, at a row whose results are aligned. */
struct stream_piece rows_in_pieces(const struct run *run, const struct row_set *set,
                                   uint64_t granule);
struct row_set rows_of_piece(const struct row_set *set, const struct stream_piece *piece);

struct program rows_program(const struct kernel_source *source, struct measure measure,
                            const struct row_set *a, const struct row_set *b);

/* How many values of a row a GPU can load at once: 1, 2 or 4. */
uint64_t rows_vector(const struct row_set *set);

/* For a program that reads the set by way of kernels/primitives/centring.h. */
void define_centring(struct program *program, const struct device *device,
                     const struct row_set *set);
#define SET_ARGS(set, its_centre, its_status)                                                      \
    .a = (set)->buffer, .scales = (set)->scales, .rows = (set)->rows,                              \
    .columns = (uint32_t)(set)->columns, .centre = (its_centre), .status = (its_status)

/* Fails the run, naming the cell, if the set holds a value that the measure refuses. It reads the
 * data only if the dtype can hold such a value, or for cosine's scales. */
void rows_inspect_from(struct run *run, struct measure measure, struct row_set *set,
                       uint64_t first);

static inline void rows_inspect(struct run *run, struct measure measure, struct row_set *set)
{
    rows_inspect_from(run, measure, set, 0);
}

/* An inspected set as row-major, scaled values of the real type: a copy, unless it is
 * that already. */
struct buffer *rows_packed(struct run *run, struct measure measure, const struct row_set *set);
