/* The first pass on a GPU. */
#include "daemon/ops/reduce/subgroup.h"

#define SHORT_ROW 6

enum { WIDE_GROUPS, WIDE_DEPTH, WIDE_LEAST };

static void wide_pass(struct run *run, struct reduction *r)
{
    struct pass *pass = &r->pass;
    const bool along = pass->inner == 1;
    /* Across columns every lane needs an accumulator of its own, and more than four spill. */
    const uint64_t widest = min_u64(16 / r->element_bytes, along ? 16 : 4);
    const uint64_t vector = along && pass->outer == 1
                                ? widest
                                : pow2_dividing(along ? pass->length : pass->inner, widest);
    const uint64_t columns = along ? 1 : pass->inner / vector;
    const uint64_t rows_a_load = along ? vector : 1, loads = pass->length / rows_a_load;
    const uint64_t depth = r->call->knobs[WIDE_DEPTH] * (vector * r->element_bytes < 16 ? 2 : 1);

    /* A short axis gets fewer work-items, so that merging does not outweigh reading. */
    const uint64_t across = columns <= 64 ? columns : 32;
    const uint64_t down =
        min_u64(SUBGROUP_GROUP / across,
                floor_pow2(loads / ceil_div(r->call->knobs[WIDE_LEAST], rows_a_load)));
    pass->down = (uint32_t)down;
    pass->across = down == 1 ? 1 : (uint32_t)across;
    pass->tiles = divisor_of(ceil_div(columns, pass->across));
    const bool fits_warps = run->device->ptx_level && across <= 32 && across == floor_pow2(across);
    r->merge = down == 1 ? MERGE_NONE : fits_warps ? MERGE_WARP : MERGE_TREE;
    r->group_size = SUBGROUP_GROUP;

    const uint64_t group_subgroups = SUBGROUP_GROUP / (pass->across * down);
    reduction_cut_parts(pass, down * rows_a_load, rows_a_load, 64,
                        group_subgroups * r->call->knobs[WIDE_GROUPS] * run->device->compute_units);
    if (!along || pass->outer == 1 || pass->length > SHORT_ROW || r->maps_output) {
        reduction_by_subgroups(run, r, vector, depth);
        return;
    }
    reduction_define_loads(r, vector, r->call->knobs[WIDE_DEPTH]);
    program_define(&r->program, OPTION_LENGTH, pass->length);
    reduction_finish(run, r, &kernel_reduce_short_rows, SUBGROUP_GROUP,
                     SUBGROUP_GROUP * r->call->knobs[WIDE_DEPTH]);
}

const struct reduce_variant reduce_wide = {
    .variant =
        {
            .name = "wide",
            .help = "for GPUs: 16-byte loads, several in flight, and subgroups shaped to the array",
            .knobs = {[WIDE_GROUPS] = {"groups", {4, 2, 3, 5, 6, 8, 16, 32}},
                      [WIDE_DEPTH] = {"depth", {4, 2, 8}},
                      [WIDE_LEAST] = {"least", {16, 8, 32}}},
            .group_size = SUBGROUP_GROUP,
            .local_bytes = SUBGROUP_LOCAL_BYTES,
        },
    .source = &source_reduce_wide,
    .first_pass = wide_pass,
};
