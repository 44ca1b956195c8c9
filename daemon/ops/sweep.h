/* Shaping a sweep of queries through a base on tensor cores. The kernels' half is
 * kernels/tensor/sweep.h. */
#pragma once

#include "daemon/device/device.h"
#include "daemon/device/program.h"

#define SWEEP_SLICE 32      /* columns */
#define SWEEP_TILE_ROWS 128 /* of a base that is packed for warpgroups */
#define SWEEP_HELD_SLICES 8 /* the most of a query that registers hold */
#define SWEEP_HELD_COLUMNS ((uint64_t)SWEEP_HELD_SLICES * SWEEP_SLICE)

struct sweep {
    bool in_warpgroups;
    uint64_t slices;      /* of a row, padded */
    uint64_t query_block; /* packed queries must be padded to a multiple of this */
    uint64_t group_size;
};

struct warp_shape {
    uint64_t tiles, width, warps;
};

struct warpgroup_shape {
    uint64_t query_parts, base_parts; /* how many times over each side has a row's slices */
    uint64_t warpgroups, slab, stages;
    uint64_t spare_bytes; /* of local memory, for the kernel's own use */
};

/* Each defines the program's options, with less than the shape asks for where that would
 * not fit. */
struct sweep sweep_by_warps(struct program *program, uint64_t columns, struct warp_shape shape);
struct sweep sweep_by_warpgroups(struct program *program, uint64_t columns,
                                 struct warpgroup_shape shape);

uint64_t sweep_groups(const struct sweep *sweep, const struct device *device, uint64_t queries,
                      uint64_t segments);

/* Why the device has no warpgroups, or NULL. */
const char *sweep_lacks_warpgroups(const struct device *device);
#define WARPGROUP_FEATURE "sm_90a instructions"
