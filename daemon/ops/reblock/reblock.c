#include "daemon/ops/reblock/reblock.h"

#include "daemon/ops/primitives/addressing.h"
#include "daemon/ops/primitives/transpose.h"
#include "daemon/ops/reblock/move.h"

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
struct work reblock_begin(struct move move, const struct kernel_source *source,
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
    program_define(&work.program, OPTION_UNIT_BYTES, work.unit_bytes);
    program_define(&work.program, OPTION_TO_BRICKS, move.to_bricks);
    return work;
}

static void reblock_run(struct run *run, const struct call *call)
{
    const struct reblock_variant *variant = (const struct reblock_variant *)call->variant;
    const struct view out = call->out[0];
    struct gc_layout layout;
    const struct view in =
        variant->takes_column_major ? call->in[0] : transpose_to_rows(run, call->in[0], &layout);
    const bool to_bricks = !in.layout->bricks;
    variant->move(run, (struct move){to_bricks ? out.layout : in.layout, to_bricks, in, out.buffer,
                                     call->knobs});
}

struct view reblock_to_rows(struct run *run, struct view input, struct gc_layout *layout)
{
    if (!input.layout->bricks)
        return transpose_to_rows(run, input, layout);
    const union gc_args args = {.reblock = {{{GC_NAMED}, *input.layout}, .block = {GC_UNSET}}};
    *layout = gc_layout_logical(input.layout);
    const struct view rows = {layout, run_scratch(run, gc_layout_bytes(layout)),
                              .shrunk_by = input.shrunk_by};
    call_op(run, &op_reblock, &args, &input, &rows.buffer);
    return rows;
}

static const struct variant *const variants[] = {&reblock_turned.variant, &reblock_slabs.variant,
                                                 &reblock_rows.variant, &reblock_plain.variant,
                                                 NULL};
static const struct family reblock_family = {"reblock", variants, NULL};

const struct op op_reblock = {&gc_method_reblock, &reblock_family, reblock_check, reblock_run,
                              &reblock_test};
