/* What the host and every family of kernels share. Each args.h is compiled on both sides. A
 * `spare` stands where a struct would end in padding, which rusticl leaves out of its size. */
#pragma once

#ifdef ON_DEVICE
#define uint32_t uint
#define uint64_t ulong
#define int64_t long
#else
#include <stdint.h>
#endif

/* For a struct that only kernels see, but that the host makes room for. */
#define ASSERT_SIZE(name, bytes)                                                                   \
    typedef char name##_has_that_size[sizeof(struct name) == (bytes) ? 1 : -1]

#define WARP 32
#define BAND_GROUP 128 /* the work-items that share a band of rows */
#define TILE_ROWS 128  /* of a base that is packed for warpgroups */
#define MAX_AXES 16

/* Dividing by a 64-bit number takes about a hundred instructions; this takes about ten. */
struct divisor {
    uint64_t value, reciprocal;
};

/* Takes an element's column-major index to its row-major one. */
struct index_map {
    struct axis_map {
        struct divisor size;
        uint64_t stride;
    } axes[MAX_AXES];
};

struct transpose {
    uint64_t rows, padded_rows, lines, first;
    struct divisor tiles;            /* along the lines */
    struct divisor fields, block[3]; /* the rest is for bricks */
    struct divisor plane, bricks_along_z;
    uint64_t ny, nz, field_cells;
};

/* The values of BOUNDARY. */
#define ONE_SIDED 0
#define PERIODIC 1
#define ZERO 2
#define MIRROR 3

#define MAX_RADIUS 4
#define MAX_WINDOW (2 * MAX_RADIUS + 2)

/* The values of METRIC. */
#define SQEUCLIDEAN 0
#define EUCLIDEAN 1
#define COSINE 2
#define DOT 3
#define MANHATTAN 4
#define CHEBYSHEV 5

struct rows {
    uint64_t count, row_stride, column_stride;
};

struct pair_of_sets {
    struct rows a, b;
    uint64_t columns;
};

/* The table's cell for row i of A and row j of B is out[i * a_stride + j * b_stride]. */
struct table {
    struct rows a, b;
    uint64_t columns, a_stride, b_stride;
    uint64_t first, end; /* this launch's range, of whatever the kernel counts */
};

#define MAX_PERIODS 8

/* The sides of a periodic box, as the bits of doubles. A column that is open has infinity. */
struct period {
    uint64_t sides[MAX_PERIODS];
};

#define PAIR_BYTES 16

/* A list of `count` pairs, in which query i's begin at offsets[i * stride] - base. */
struct pair_list {
    uint64_t count, stride, base;
};

/* The values of SCREEN. */
#define SCREEN_NONE 0
#define SCREEN_DIRECT 1    /* the metric itself, in REAL */
#define SCREEN_PRODUCT 2   /* |b|^2 / 2 - q.b, in float */
#define SCREEN_TENSOR 3    /* the same, from halves */
#define SCREEN_QUANTISED 4 /* the same, from bytes and a scale for each row */

/* The status words, in which packing and searching report. Each only grows. */
#define STATUS_EXTENT 0     /* the exponent of the largest centred value, plus EXTENT_BIAS */
#define STATUS_NOT_FINITE 1 /* a flag */
#define STATUS_SETTLED 2    /* queries that had more candidates than answers */
#define STATUS_LENGTH 3     /* as float bits: the longest base row, centred and scaled */
#define STATUS_RESIDUE 4    /* as float bits: the longest rounding error of a base row */
#define STATUS_AMBIGUOUS 5  /* queries of this chunk that one pass could not decide */
#define STATUS_UNFINISHED 6 /* queries of this chunk that ran out of budget as they settled */
#define STATUS_COUNT 7
