/* Shaping the main loop of a product on tensor cores. The kernels' half is
 * kernels/primitives/main_loop.h. */
#pragma once

#include "daemon/device/device.h"
#include "kernels.h"

#define TENSOR_SLICE 32    /* columns */
#define MOST_HELD_SLICES 8 /* the most of a query that registers hold */
#define MOST_HELD_COLUMNS ((uint64_t)MOST_HELD_SLICES * TENSOR_SLICE)
/* Queries too long for registers, but of which much can stay in what fewer stages leave of local
 * memory. */
#define MOST_CACHED_COLUMNS 1024ULL

/* A work tile is a block of queries against a segment of the base. */
struct main_loop {
    uint64_t padded_columns;
    uint64_t query_block; /* packed queries must be padded to a multiple of this */
    uint64_t tile_rows;   /* of the packed base */
    uint64_t group_size;
    uint64_t group_tiles; /* that a group works on at once */
    bool is_persistent; /* there is a group to each compute unit, which takes work tiles in turn */
};

struct warp_shape {
    uint64_t tiles, width, warps;
};

struct warpgroup_shape {
    uint64_t query_parts, base_parts; /* how many times over each side has a row's slices */
    uint64_t warpgroups, slab, stages;
    uint64_t spare_bytes; /* of local memory, for the kernel's own use */
    bool multiplies_bytes;
};

/* Each defines the program's options, with less than the shape asks for where that would
 * not fit. */
struct main_loop main_loop_by_warps(struct program *program, uint64_t columns,
                                    struct warp_shape shape);
struct main_loop main_loop_by_warpgroups(struct program *program, uint64_t columns,
                                         struct warpgroup_shape shape);

uint64_t main_loop_groups(const struct main_loop *loop, const struct device *device,
                          uint64_t queries, uint64_t segments);

/* Why the device has no warpgroups, or NULL. */
const char *warpgroups_unsupported(const struct device *device);
#define WARPGROUP_EXTENSION "sm_90a instructions"
