#include "daemon/ops/reduce/subgroup.h"

void reduction_cut_parts(struct pass *pass, uint64_t granule, uint64_t per_granule, uint64_t least,
                         uint64_t wanted_subgroups)
{
    const uint64_t parts = ceil_div(wanted_subgroups, pass->outer * pass->tiles.value);
    const uint64_t granules = ceil_div(ceil_div(pass->length, granule), parts);
    const uint64_t most = ACCUMULATOR_LIMIT / per_granule;
    pass->part_rows = granule * min_u64(max_u64(granules, ceil_div(least, per_granule)), most);
    pass->parts = divisor_of(ceil_div(pass->length, pass->part_rows));
}

void reduction_define_loads(struct reduction *r, uint64_t vector, uint64_t depth)
{
    program_define(&r->program, OPTION_VECTOR, vector);
    program_define(&r->program, OPTION_ALONG, vector > 1 && r->pass.inner == 1);
    program_define(&r->program, OPTION_DEPTH, depth);
    program_define(&r->program, OPTION_TRADES,
                   r->merge == MERGE_WARP && r->pass.inner > 1 && vector > 1 &&
                       r->pass.down >= vector && r->pass.across * vector <= 32);
}

void reduction_by_subgroups(struct run *run, struct reduction *r, uint64_t vector, uint64_t depth)
{
    reduction_define_loads(r, vector, depth);
    reduction_finish(run, r, &kernel_reduce_subgroups, r->group_size,
                     r->group_size / ((uint64_t)r->pass.across * r->pass.down));
}

void reduction_textbook(struct run *run, struct reduction *r, int merge)
{
    r->merge = merge;
    r->group_size = r->merge == MERGE_NONE ? PLAIN_GROUP : SUBGROUP_GROUP;
    r->pass.across = 1;
    r->pass.down = r->merge == MERGE_NONE ? 1 : SUBGROUP_GROUP;
    r->pass.tiles = divisor_of(r->pass.inner);
    reduction_cut_parts(&r->pass, r->pass.down, 1, r->merge == MERGE_NONE ? ACCUMULATOR_LIMIT : 4,
                        8 * run->device->compute_units);
    reduction_by_subgroups(run, r, 1, 2);
}
