/* A pass on a GPU; and `plain`, whose blocks are single cells. */
#include "daemon/ops/expression/variant.h"
#include "daemon/ops/primitives/addressing.h"

#define COUNTED_ROUNDS 32  /* so that a tile has many cells for each of its bins */
#define MOST_UNROLLED 4096 /* statements, in all of a block's cells */
#define ACROSS_BRICKS 8    /* which gives a warp whole lines of memory from blocks of 8 */

enum { KNOB_GROUP, KNOB_ACROSS, KNOB_PLANES, KNOB_ROUNDS };

/* As kernels/expression/blocks.cl has them. */
struct blocks {
    uint64_t group_size, lanes, planes, across, rounds;
};

static uint64_t size_from_last(const struct shape *domain, int axis)
{
    return axis < domain->ndim ? domain->sizes[domain->ndim - 1 - axis] : 1;
}

static struct tiled_pass cut(const struct shape *domain, const struct generated *code,
                             struct blocks b)
{
    struct tiled_pass t = {{&source_expression_blocks, code->text},
                           &kernel_take_blocks,
                           b.group_size,
                           {1, 1, b.group_size * b.rounds * b.lanes},
                           {1, 1, shape_count(domain)}};
    for (int axis = 0; axis < 3 && b.across; axis++) {
        t.tile[axis] =
            (uint64_t[]){b.rounds * b.planes, b.group_size / b.across, b.across * b.lanes}[axis];
        t.grid[axis] = size_from_last(domain, 2 - axis);
    }
    program_define(&t.program, OPTION_LANES, b.lanes);
    program_define(&t.program, OPTION_PLANES, b.planes);
    program_define(&t.program, OPTION_ACROSS, b.across);
    program_define(&t.program, OPTION_ROUNDS, b.rounds);
    program_define(&t.program, OPTION_ONE_SIDED_AXES, code->one_sided_axes);
    program_define(&t.program, OPTION_NARROW, code->most_cells < INT32_MAX / 2);
    return t;
}

static uint64_t group_size(const struct device *device, uint64_t wanted)
{
    return min_u64(wanted, floor_pow2(device->max_group_size));
}

static struct tiled_pass blocks_cut(const struct device *device, const uint64_t *knobs,
                                    const struct shape *domain, const struct generated *code)
{
    const uint64_t most_cells = floor_pow2(MOST_UNROLLED / max_u64(code->statement_count, 1) | 1);
    const uint64_t row = size_from_last(domain, 0);
    struct blocks b = {group_size(device, knobs[KNOB_GROUP]),
                       row % BLOCK_LANES == 0 && most_cells >= BLOCK_LANES ? BLOCK_LANES : 1, 1};
    if (!code->has_derivative || code->has_histogram || domain->ndim == 1) {
        b.rounds = (uint64_t)(code->has_histogram ? COUNTED_ROUNDS : 1) *
                   (code->has_totals ? 8 : 1) * BLOCK_LANES / b.lanes;
        return cut(domain, code, b);
    }
    const uint64_t across =
        min_u64(code->has_bricks ? ACROSS_BRICKS : knobs[KNOB_ACROSS], ceil_pow2(row / b.lanes));
    b.across = clamp_u64(b.group_size / ceil_pow2(size_from_last(domain, 1)),
                         min_u64(across, b.group_size), b.group_size);
    b.planes =
        pow2_dividing(size_from_last(domain, 2), min_u64(knobs[KNOB_PLANES], most_cells / b.lanes));
    b.rounds = domain->ndim > 2 ? knobs[KNOB_ROUNDS] * knobs[KNOB_PLANES] / b.planes : 1;
    return cut(domain, code, b);
}

static struct tiled_pass plain_cut(const struct device *device, const uint64_t *knobs,
                                   const struct shape *domain, const struct generated *code)
{
    return cut(domain, code,
               (struct blocks){group_size(device, 256), 1, 1,
                               .rounds = code->has_histogram ? 4 * COUNTED_ROUNDS : 8});
}

const struct expression_variant expression_blocks = {
    {"blocks",
     "for GPUs: a few cells of a few planes to each work-item",
     {[KNOB_GROUP] = {"group", {256, 128}},
      [KNOB_ACROSS] = {"across", {32, 16, 8, 64}},
      [KNOB_PLANES] = {"planes", {4, 2, 1, 8}},
      [KNOB_ROUNDS] = {"rounds", {1, 2, 4, 8}}},
     .arithmetic = IN_FLOAT32},
    blocks_cut};

const struct expression_variant expression_plain = {
    {"plain", "a cell at a time, on any device", .arithmetic = IN_FLOAT32}, plain_cut};
