/* What the variants of distance share. The kernels' half is kernels/primitives/metric.h. */
#pragma once

#include "daemon/ops/primitives/rows.h"

/* A table to fill: the job's own, or that of a slice of its columns. */
struct work {
    struct measure measure;
    struct row_set a, b;
    struct buffer *out;
    const uint64_t *knobs;
    struct table table;
    double pair_flops, a_row_bytes, real_bytes;
    bool is_progress;
    bool has_small_table; /* in the job, beside its inputs */
};

#define TABLE_ARGS(work)                                                                           \
    .a = (work).a.buffer, .a_scales = (work).a.scales, .b = (work).b.buffer,                       \
    .b_scales = (work).b.scales, .out = (work).out, .t = (work).table

struct work distance_work(struct measure measure, struct row_set a, struct row_set b,
                          struct buffer *out, const uint64_t *knobs);

/* Every metric is symmetric, so a variant may have the larger set as A. */
struct work distance_larger_first(struct work work);

typedef void table_filler(struct run *run, struct work work);

struct distance_variant {
    struct variant variant;
    table_filler *fill;
};
extern const struct distance_variant distance_band, distance_stream, distance_split,
    distance_tensor, distance_tiled, distance_lanes, distance_plain, distance_local,
    distance_constant;

void distance_in_slices(struct run *run, const struct work *whole, table_filler *fill);
void distance_redo_out_of_range(struct run *run, const struct work *work);

static inline void set_range(struct work *work, const struct step *step)
{
    work->table.first = step->first;
    work->table.end = step->first + step->count;
}

/* For steps through several laps of the same `items`, each rounded up to the step's granule. This
 * gives the part of each lap that lies in one step. */
struct lap {
    uint64_t number, first, end;
    uint64_t done; /* of the step */
};
#define FOR_LAPS(name, step, items) for (struct lap name = {0}; next_lap(&(name), &(step), items);)

static inline bool next_lap(struct lap *lap, const struct step *step, uint64_t items)
{
    const uint64_t length = round_up(items, step->granule), at = step->first + lap->done;
    const uint64_t first = at % length, count = min_u64(length - first, step->count - lap->done);
    *lap = (struct lap){at / length, first, min_u64(first + count, items), lap->done + count};
    return count > 0;
}

/* What the tensor variant does, for rows of A from a multiple of 64 on. */
void distance_in_float64(struct run *run, struct work work, uint64_t first_row);
