#include "daemon/ops/reblock.h"

#include "daemon/ops/addressing.h"
#include "daemon/ops/probe.h"
#include "daemon/ops/turn.h"
#include "kernels.h"

#define PLAIN_GROUP 64
#define GPU_GROUP 256
#define USUAL_DEPTH 2
#define USUAL_ITEM_KIB 128
#define STREAM_FROM_BYTES (8 * MIB) /* a smaller output is better left in the cache */

/* The kernels' half is in kernels/reblock/bricks.h. */
struct bricks {
    uint64_t grid[3];
    struct divisor counts[3], block[3];
};

struct move {
    const struct gc_layout *bricked;
    bool to_bricks;
    const struct buffer *in, *out;
    const uint64_t *knobs;
    bool is_progress;
};

struct work {
    struct program program;
    struct bricks bricks;
    uint64_t unit_bytes, units; /* of the bricks, padding included */
};

static int reblock_check(struct plan *plan, struct gc_error *err)
{
    const struct gc_reblock_args *args = &plan->args->reblock;
    const struct gc_layout *input = &args->input.layout;
    const bool to_bricks = args->block[0] != GC_UNSET;
    if (input->bricks == to_bricks)
        return gc_fail(err, GC_ERR_INVALID, "%s",
                       to_bricks ? "input is in bricks already; reblock it to row-major first"
                                 : "give block to make bricks, or grid if input holds bricks");
    if (to_bricks && (input->ndim < 3 || input->ndim > GC_MAX_DIMS - 3))
        return gc_fail(err, GC_ERR_INVALID,
                       "input must be [..., nx, ny, nz], with at most %d axes, but its shape is %s",
                       GC_MAX_DIMS - 3, gc_shape_text(input).text);
    const struct gc_layout logical = gc_layout_logical(input);
    plan->outputs[0].made = true;
    plan->outputs[0].layout =
        to_bricks ? gc_layout_bricked(&logical, (const uint64_t *)args->block) : logical;
    snprintf(plan->flavour, sizeof plan->flavour, "%s",
             plan->args->reblock.input.layout.bricks ? "join" : "cut");
    plan->bytes =
        (double)gc_layout_bytes(&logical) + (double)gc_layout_bytes(&plan->outputs[0].layout);
    return 0;
}

/* Elements are moved in the widest units that divide both a grid's row and a brick's. Last axes of
 * one cell, as a 2D grid may have, are taken as first ones, which lie the same way in memory. */
static struct work begin(struct move move, const struct kernel_source *source,
                         uint64_t widest_bytes)
{
    const struct gc_layout *bricked = move.bricked;
    const uint64_t *counts = bricked->shape + bricked->ndim - 6, *block = counts + 3;
    const uint64_t size = gc_dtype_size(bricked->dtype);
    int last = 2;
    while (last > 0 && bricked->grid[last] == 1 && block[last] == 1)
        last--;
    const uint64_t per_unit =
        pow2_dividing(bricked->grid[last] | block[last], max_u64(widest_bytes / size, 1));

    struct work work = {{source}, .unit_bytes = per_unit * size};
    work.units = gc_layout_count(bricked) / per_unit;
    for (int axis = 0; axis < 3; axis++) {
        const uint64_t scale = axis == 2 ? per_unit : 1;
        const int from = (axis + last + 1) % 3;
        work.bricks.grid[axis] = bricked->grid[from] / scale;
        work.bricks.counts[axis] = divisor_of(counts[from]);
        work.bricks.block[axis] = divisor_of(block[from] / scale);
    }
    program_define(&work.program, "UNIT_BYTES", work.unit_bytes);
    program_define(&work.program, "TO_BRICKS", move.to_bricks);
    return work;
}

#define REBLOCK_ARGS(move, work, step)                                                             \
    ARG_BUFFER((move).in), ARG_BUFFER((move).out), ARG_STRUCT((work).bricks),                      \
        ARG_U64((step).first), ARG_U64((step).first + (step).count)

static void move_plain(struct run *run, struct move move)
{
    struct work work = begin(move, &kernel_reblock_plain, 1);
    FOR_STEPS (step, run, .total = work.units, .granule = PLAIN_GROUP, .bytes = 32,
               .is_progress = move.is_progress)
        RUN_LAUNCH(run, &work.program, "reblock_plain", ceil_div(step.count, PLAIN_GROUP),
                   PLAIN_GROUP, {REBLOCK_ARGS(move, work, step)});
}

enum { SLABS_DEPTH, SLABS_ORDER };
enum { FOLLOW_OUTPUT = 1, FOLLOW_INPUT };

static void move_slabs(struct run *run, struct move move)
{
    struct work work = begin(move, &kernel_reblock_slabs, 16);
    const uint64_t group_units = GPU_GROUP * move.knobs[SLABS_DEPTH];
    const bool writes_grid = !move.to_bricks;
    program_define(&work.program, "GROUP", GPU_GROUP);
    program_define(&work.program, "NARROW", work.units <= INT32_MAX);
    program_define(&work.program, "DEPTH", move.knobs[SLABS_DEPTH]);
    program_define(&work.program, "GRID_ORDER",
                   writes_grid == (move.knobs[SLABS_ORDER] == FOLLOW_OUTPUT));
    FOR_STEPS (step, run, .total = work.units, .granule = group_units,
               .bytes = 2.0 * (double)work.unit_bytes, .is_progress = move.is_progress)
        RUN_LAUNCH(run, &work.program, "reblock_slabs", ceil_div(step.count, group_units),
                   GPU_GROUP, {REBLOCK_ARGS(move, work, step)});
}

static void move_rows(struct run *run, struct move move)
{
    struct work work = begin(move, &kernel_reblock_rows, 32);
    const struct bricks *bricks = &work.bricks;
    const uint64_t plane_bytes = bricks->block[1].value * bricks->block[2].value * work.unit_bytes;
    const uint64_t slab_bytes = plane_bytes * bricks->counts[2].value;
    const uint64_t item_slabs = ceil_div(move.knobs[0] * KIB, slab_bytes);
    const bool whole_lines = !move.to_bricks || plane_bytes % 64 == 0;
    const uint64_t brick_row = bricks->block[2].value;
    program_define(&work.program, "RUN", brick_row == pow2_dividing(brick_row, 16) ? brick_row : 0);
    program_define(&work.program, "STREAMS",
                   whole_lines && work.unit_bytes >= 16 &&
                       work.units * work.unit_bytes >= STREAM_FROM_BYTES);
    FOR_STEPS (step, run, .total = work.units * work.unit_bytes / slab_bytes, .granule = item_slabs,
               .bytes = 2.0 * (double)slab_bytes, .is_progress = move.is_progress)
        RUN_LAUNCH(run, &work.program, "reblock_rows", ceil_div(step.count, item_slabs), 1,
                   {REBLOCK_ARGS(move, work, step), ARG_U64(item_slabs)});
}

struct mover {
    void (*move)(struct run *run, struct move move);
};

static void run_mover(struct run *run)
{
    struct gc_layout input = run->args->reblock.input.layout;
    const struct buffer *in = turn_to_rows(run, &input, run->in[0]);
    const struct mover *mover = run->variant->detail;
    mover->move(run,
                (struct move){input.bricks ? &input : &run->plan->outputs[0].layout, !input.bricks,
                              in, run->out[0], run->knobs, .is_progress = true});
}

struct buffer *reblock_to_rows(struct run *run, struct gc_layout *layout, struct buffer *input)
{
    if (!layout->bricks)
        return turn_to_rows(run, layout, input);
    const struct gc_layout bricked = *layout;
    *layout = gc_layout_logical(&bricked);
    const bool on_gpu = run->device->is_gpu;
    const uint64_t knobs[] = {on_gpu ? USUAL_DEPTH : USUAL_ITEM_KIB, FOLLOW_OUTPUT};
    struct buffer *joined = run_scratch(run, gc_layout_bytes(layout));
    if (gc_layout_count(layout) > 0)
        (on_gpu ? move_slabs : move_rows)(
            run, (struct move){&bricked, false, input, joined, knobs, .is_progress = false});
    return joined;
}

static void run_turned(struct run *run)
{
    turn_into(run, &run->plan->outputs[0].layout, run->in[0], run->out[0], true);
}

static const char *needs_column_major(const struct plan *plan, const struct device *device)
{
    return plan->args->reblock.input.layout.column_major ? NULL : "input is not in F order";
}

/* Case 0 makes bricks, case 1 undoes them, and case 2 makes them from F order. */
static bool reblock_probe(int index, struct probe *probe)
{
    enum { NX = 5, NY = 7, NZ = 12, BX = 2, BY = 3, BZ = 8, CY = 3, CZ = 2 };
    const bool joins = index == 1;
    struct gc_reblock_args *args = &probe->args.reblock;
    const struct gc_layout grid = {.ndim = 3, .shape = {NX, NY, NZ}, .column_major = index == 2};
    const struct gc_layout bricks = gc_layout_bricked(&grid, (uint64_t[]){BX, BY, BZ});
    memcpy(args->block, (int64_t[]){joins ? GC_UNSET : BX, BY, BZ}, sizeof args->block);
    const float *values = probe_input(probe, &args->input, joins ? bricks : grid);
    double *expected = probe_expect(probe, 0, gc_layout_count(&bricks));
    for (int cell = 0; cell < NX * NY * NZ; cell++) {
        const int x = cell / NZ / NY, y = cell / NZ % NY, z = cell % NZ;
        const int brick = (x / BX * CY + y / BY) * CZ + z / BZ;
        const int in_bricks = ((brick * BX + x % BX) * BY + y % BY) * BZ + z % BZ;
        expected[joins ? cell : in_bricks] = values[joins               ? in_bricks
                                                    : grid.column_major ? (z * NY + y) * NX + x
                                                                        : cell];
    }
    return index < 3;
}

static const struct variant slabs = {
    .name = "slabs",
    .help = "for GPUs: 16 bytes to each work-item, in whole cache lines at both ends",
    .run = run_mover,
    .detail = &(const struct mover){move_slabs},
    .knobs = {[SLABS_DEPTH] = {"depth", {USUAL_DEPTH, 1, 4}},
              [SLABS_ORDER] = {"order", {FOLLOW_OUTPUT, FOLLOW_INPUT}}},
    .automatic = AUTO_ON_GPU,
    .group_size = GPU_GROUP,
};

static const struct variant rows = {
    .name = "rows",
    .help = "for CPUs: a run of rows to each core, with streaming stores",
    .run = run_mover,
    .detail = &(const struct mover){move_rows},
    .knobs = {{"item_kib", {USUAL_ITEM_KIB, 32, 512, 2048}}},
    .automatic = AUTO_ON_CPU,
};

static const struct variant *const variants[] = {
    &(const struct variant){
        .name = "turned",
        .help = "for F order: a tile is read along one axis, and written along the others",
        .run = run_turned,
        .automatic = AUTO_ON_GPU | AUTO_ON_CPU,
        .group_size = GPU_GROUP,
        .lacks = needs_column_major,
    },
    &slabs,
    &rows,
    &(const struct variant){
        .name = "plain",
        .help = "one work-item for each element",
        .run = run_mover,
        .detail = &(const struct mover){move_plain},
        .automatic = AUTO_ON_GPU | AUTO_ON_CPU,
    },
    NULL,
};

const struct variant *reblock_copier(const struct device *device)
{
    return device->is_gpu ? &slabs : &rows;
}

const struct op op_reblock = {&gc_method_reblock, reblock_check, variants, reblock_probe};
