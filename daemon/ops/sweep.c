#include "daemon/ops/sweep.h"

#define WARP 32
#define WARPGROUP 128
#define WARPGROUP_QUERIES 64
#define SM_90A_LOCAL_BYTES (226 * KIB) /* where OpenCL says 48 */

struct sweep sweep_by_warps(struct program *program, uint64_t columns, struct warp_shape shape)
{
    /* 128 registers hold 64 queries of 128 columns, or 32 of 256. Longer ones are streamed. */
    const uint64_t slices = ceil_div(columns, SWEEP_SLICE),
                   resident = slices <= SWEEP_HELD_SLICES ? slices : 0;
    const uint64_t tiles = resident > 4 ? 2 : shape.tiles;
    program_define(program, "RESIDENT", resident);
    program_define(program, "TILES", tiles);
    program_define(program, "WIDTH", resident ? min_u64(shape.width, resident > 4 ? 2 : 4) : 4);
    program_define(program, "GROUP", WARP * shape.warps);
    return (struct sweep){false, slices, 16 * tiles, WARP * shape.warps};
}

struct sweep sweep_by_warpgroups(struct program *program, uint64_t columns,
                                 struct warpgroup_shape shape)
{
    const uint64_t wanted = ceil_div(columns, SWEEP_SLICE);
    const bool is_resident = wanted * shape.query_parts <= SWEEP_HELD_SLICES;
    const uint64_t slabs = is_resident ? 1 : ceil_div(wanted, shape.slab),
                   slab = ceil_div(wanted, slabs);
    /* With four warpgroups a work-item has 128 registers, of which 64 are sums and 8 a slice. */
    const uint64_t held = slab * (is_resident ? shape.query_parts : 2);
    const uint64_t warpgroups = min_u64(shape.warpgroups, held > 4 ? 3 : 4);
    const uint64_t stage_bytes = SWEEP_TILE_ROWS * (slab * SWEEP_SLICE * 2 + sizeof(float));

    program->for_sm_90a = true;
    program_define(program, "IN_WARPGROUPS", 1);
    program_define(program, "RESIDENT", is_resident ? held : 0);
    program_define(program, "TILES", 1);
    program_define(program, "WIDTH", SWEEP_TILE_ROWS / 8);
    program_define(program, "SLICES", slab);
    program_define(program, "SLABS", shape.base_parts);
    program_define(program, "STAGES",
                   min_u64(shape.stages, (SM_90A_LOCAL_BYTES - shape.spare_bytes) / stage_bytes));
    program_define(program, "GROUP", WARPGROUP * warpgroups);
    return (struct sweep){true, slabs * slab, WARPGROUP_QUERIES * warpgroups,
                          WARPGROUP * warpgroups};
}

uint64_t sweep_groups(const struct sweep *sweep, const struct device *device, uint64_t queries,
                      uint64_t segments)
{
    const uint64_t stops = ceil_div(queries, sweep->query_block) * segments;
    return sweep->in_warpgroups ? min_u64(stops, device->compute_units)
                                : ceil_div(stops * WARP, sweep->group_size);
}

const char *sweep_lacks_warpgroups(const struct device *device)
{
    return device->ptx_level != 90 ? "it needs an NVIDIA GPU of compute capability 9.0" : NULL;
}
