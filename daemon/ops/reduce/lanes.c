/* The first pass on a CPU. */
#include "daemon/ops/reduce/subgroup.h"

#define CPU_LANES 16
#define CPU_TILE_VECTORS 64
#define CPU_ITEM_SLABS 256

/* How many rows make one long row that is a whole number of vectors. Their lanes must be merged,
 * which a short axis does not repay if a row fills a vector by itself. */
static uint64_t rows_folded(uint64_t length, uint64_t inner)
{
    return inner > CPU_TILE_VECTORS || (inner >= CPU_LANES && length < ACCUMULATOR_LIMIT)
               ? 1
               : CPU_LANES / pow2_dividing(inner, CPU_LANES);
}

static bool has_small_slabs(uint64_t outer, uint64_t length, uint64_t inner)
{
    return outer >= CPU_LANES && inner < CPU_LANES && length * inner <= ACCUMULATOR_LIMIT;
}

static void lanes_pass(struct run *run, struct reduction *r)
{
    struct pass *pass = &r->pass;
    r->merge = MERGE_NONE;
    r->group_size = PLAIN_GROUP;
    if (has_small_slabs(pass->outer, pass->length, pass->inner)) {
        pass->parts = pass->tiles = divisor_of(1);
        r->program.source = &source_reduce_lanes_slabs;
        program_define(&r->program, OPTION_BLOCK, CPU_ITEM_SLABS);
        program_define(&r->program, OPTION_MOST_CELLS, ACCUMULATOR_LIMIT);
        reduction_finish(run, r, &kernel_reduce_slabs, 1, CPU_ITEM_SLABS);
        return;
    }
    pass->down = (uint32_t)rows_folded(pass->length, pass->inner);
    pass->tiles =
        divisor_of(ceil_div(pass->inner * pass->down, (uint64_t)CPU_TILE_VECTORS * CPU_LANES));
    reduction_cut_parts(pass, pass->down, 1, 256, r->call->knobs[0] * run->device->compute_units);
    program_define(&r->program, OPTION_TILE_VECTORS, CPU_TILE_VECTORS);
    reduction_finish(run, r, &kernel_reduce_lanes, 1, 1);
}

struct features reduce_features(const struct plan *plan)
{
    const struct reduce_shape shape = reduce_shape_of(&plan->args->reduce);
    return (struct features){
        {{"length", (double)shape.length},
         {"folded", (double)rows_folded(shape.length, shape.inner)},
         {"small_slabs", has_small_slabs(shape.outer, shape.length, shape.inner)}}};
}

const struct reduce_variant reduce_lanes = {
    .variant =
        {
            .name = "lanes",
            .help = "for CPUs: one run of memory to each core, in vectors of 16",
            .needs_fp64 = true,
            .knobs = {{"parts", {8, 2, 32, 128}}},
            .unsupported = needs_cpu,
        },
    .source = &source_reduce_lanes,
    .first_pass = lanes_pass,
};
