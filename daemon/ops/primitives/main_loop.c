#include "daemon/ops/primitives/main_loop.h"

#define SLICE_BYTES 64
#define WARPGROUP 128
#define WARPGROUP_QUERIES 64
#define SM_90A_LOCAL_BYTES (226 * KIB) /* where OpenCL says 48 */

struct main_loop main_loop_by_warps(struct program *program, uint64_t columns,
                                    struct warp_shape shape)
{
    /* 128 registers hold 64 queries of 128 columns, or 32 of 256. Longer ones are streamed. */
    const uint64_t slices = ceil_div(columns, TENSOR_SLICE),
                   resident = slices <= MOST_HELD_SLICES ? slices : 0;
    const uint64_t tiles = resident > 4 ? 2 : shape.tiles;
    program_define(program, OPTION_RESIDENT, resident);
    program_define(program, OPTION_TILES, tiles);
    program_define(program, OPTION_WIDTH,
                   resident ? min_u64(shape.width, resident > 4 ? 2 : 4) : 4);
    program_define(program, OPTION_GROUP, WARP * shape.warps);
    return (struct main_loop){slices * TENSOR_SLICE, 16 * tiles, 8, WARP * shape.warps,
                              shape.warps};
}

struct main_loop main_loop_by_warpgroups(struct program *program, uint64_t columns,
                                         struct warpgroup_shape shape)
{
    const uint64_t slice_columns = shape.multiplies_bytes ? SLICE_BYTES : TENSOR_SLICE;
    const uint64_t wanted = ceil_div(columns, slice_columns);
    const bool is_resident = wanted * shape.query_parts <= MOST_HELD_SLICES;
    const uint64_t slabs = is_resident ? 1 : ceil_div(wanted, shape.slab),
                   slab = ceil_div(wanted, slabs);
    /* With four warpgroups a work-item has 128 registers, of which 64 are sums and 8 a slice. */
    const uint64_t held = slab * (is_resident ? shape.query_parts : 2);
    const uint64_t warpgroups = min_u64(shape.warpgroups, held > 4 ? 3 : 4);
    const uint64_t stage_bytes =
        TILE_ROWS * (slab * SLICE_BYTES + (1 + shape.multiplies_bytes) * sizeof(float));
    const uint64_t room_bytes = SM_90A_LOCAL_BYTES - shape.spare_bytes;
    const uint64_t stages = min_u64(shape.stages, room_bytes / stage_bytes);
    const uint64_t cached_slabs = is_resident || shape.query_parts > 1
                                      ? 0
                                      : (room_bytes - stages * stage_bytes) /
                                            (warpgroups * WARPGROUP_QUERIES * slab * SLICE_BYTES);

    program->for_sm_90a = true;
    if (shape.multiplies_bytes)
        program_define(program, OPTION_MULTIPLIES_BYTES, 1);
    program_define(program, OPTION_CACHED, min_u64(cached_slabs, slabs) * slab);
    program_define(program, OPTION_RESIDENT, is_resident ? held : 0);
    program_define(program, OPTION_TILES, 1);
    program_define(program, OPTION_WIDTH, TILE_ROWS / 8);
    program_define(program, OPTION_SLICES, slab);
    program_define(program, OPTION_SLABS, shape.base_parts);
    program_define(program, OPTION_STAGES, stages);
    program_define(program, OPTION_GROUP, WARPGROUP * warpgroups);
    return (struct main_loop){slabs * slab * slice_columns,
                              WARPGROUP_QUERIES * warpgroups,
                              TILE_ROWS,
                              WARPGROUP * warpgroups,
                              1,
                              .is_persistent = true};
}

uint64_t main_loop_groups(const struct main_loop *loop, const struct device *device,
                          uint64_t queries, uint64_t segments)
{
    const uint64_t work_tiles = ceil_div(queries, loop->query_block) * segments;
    return loop->is_persistent ? min_u64(work_tiles, device->compute_units)
                               : ceil_div(work_tiles, loop->group_tiles);
}

const char *warpgroups_unsupported(const struct device *device)
{
    return device->ptx_level != 90 ? "it needs an NVIDIA GPU of compute capability 9.0" : NULL;
}
