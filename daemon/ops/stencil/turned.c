/* A grid in F order, as it lies. */
#include "daemon/ops/stencil/tiles.h"

#define MOST_TILES_IN_TURN 8
#define GROUPS_PER_CORE 8

enum { TURNED_DOWN, TURNED_ACROSS, TURNED_KIB };

static void run_turned(struct run *run, const struct call *call)
{
    struct stencil_work s = stencil_describe(run, call, &source_stencil_turned, true);
    const bool on_gpu = run->device->is_gpu;
    const uint64_t kib = on_gpu ? min_u64(call->knobs[TURNED_KIB],
                                          floor_pow2(run->device->local_bytes / KIB * 7 / 8))
                                : call->knobs[TURNED_KIB];
    uint64_t cells = floor_pow2(kib * KIB / s.real_bytes / s.outputs);
    struct tiling how = {&kernel_stencil_turned,
                         {call->knobs[TURNED_DOWN], cells, call->knobs[TURNED_ACROSS]},
                         on_gpu ? GPU_GROUP : 1,
                         1};
    for (int i = 0; i < 3; i++) {
        const int a = 2 * i % 3; /* the axes that memory runs along have first call on the cells */
        how.tile[a] = floor_pow2(min_u64(min_u64(how.tile[a], cells), s.arg.axes[a].size));
        /* A CPU keeps copies of several planes, so a shallow tile must not make those larger. */
        cells /= !on_gpu && a == 0 ? call->knobs[TURNED_DOWN] : how.tile[a];
        program_define(&s.program, AXIS_OPTION(TILE, a), how.tile[a]);
    }
    if (!on_gpu) { /* a tile that follows another finds the planes between them already copied */
        const uint64_t spare =
            stencil_set_tile(&s, how.tile) / (GROUPS_PER_CORE * run->device->compute_units);
        how.tile[0] *= floor_pow2(clamp_u64(spare, 1, MOST_TILES_IN_TURN));
    }
    /* A GPU reads one of three alternating components best a cell at a time. */
    const uint64_t vector =
        min_u64(how.tile[2], !on_gpu                   ? 64 / s.real_bytes
                             : s.inputs * s.fields > 1 ? 1
                                                       : stencil_aligned_vector(&s, 16));
    stencil_define_vector(&s, vector,
                          vector * s.real_bytes == 64 && s.arg.axes[0].size % vector == 0 &&
                              stencil_is_past_cache(call));
    program_define(&s.program, OPTION_GROUP, how.group_size);
    stencil_launch_tiles(run, &s, how);
}

static const char *needs_column_major(const struct plan *plan, const struct device *device)
{
    return plan->args->stencil.input.layout.column_major ? NULL : "input is not in F order";
}

const struct stencil_variant stencil_turned = {
    .variant =
        {
            .name = "turned",
            .help = "for F order: a tile is read along one axis, and written along another",
            .knobs = {[TURNED_DOWN] = {"down", {32, 16, 64, 8}},
                      [TURNED_ACROSS] = {"across", {32, 64, 128, 256, 512}},
                      [TURNED_KIB] = {"tile_kib", {16, 8, 32, 128, 256, 512}}},
            .group_size = GPU_GROUP,
            .unsupported = needs_column_major,
        },
    .run = run_turned,
};
