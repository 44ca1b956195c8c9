/* The variants of stencil. They differ in the shape of a tile, and in who takes it. */
#include "daemon/ops/stencil.h"
#include "kernels.h"

#define PLAIN_GROUP 64
#define GPU_GROUP 256
#define BRICK_LOCAL_BYTES (32 * KIB)
#define CPU_ITEM_CELLS 65536
#define STREAM_FROM_BYTES (8 * MIB) /* a smaller output is better left in the cache */

/* Returns the number of tiles. */
static uint64_t set_tile(struct stencil *s, const uint64_t tile[3])
{
    uint64_t count = s->fields;
    for (int a = 0; a < 3; a++) {
        s->arg.axes[a].tile = tile[a];
        s->arg.axes[a].tiles = divisor_of(ceil_div(s->arg.axes[a].padded, tile[a]));
        count *= s->arg.axes[a].tiles.value;
    }
    return count;
}

static void define_vector(struct stencil *s, uint64_t vector, bool streams)
{
    program_define(&s->program, "VECTOR", vector);
    program_define(&s->program, "STREAMS", streams);
    program_define(&s->program, "RAGGED", s->in_bricks && s->arg.axes[2].size % vector);
}

/* The widest vector that never straddles a brick, or the end of a row unless padding follows. */
static uint64_t aligned_vector(const struct stencil *s, uint64_t bytes)
{
    return pow2_dividing(s->in_bricks ? s->block[2] : s->arg.axes[2].size, bytes / s->real_bytes);
}

static void refuse_inexact(struct run *run)
{
    const enum gc_dtype dtype = run->args->stencil.input.layout.dtype;
    if (dtype != GC_INT64 && dtype != GC_UINT64)
        return;
    struct stencil s = stencil_describe(run, &kernel_stencil_plain, true);
    s.fields *= s.inputs;
    define_vector(&s, 1, false);
    int32_t found;
    struct buffer *flag = run_scratch(run, sizeof found);
    run_fill(run, flag, 0, 0, sizeof found);
    FOR_STEPS (step, run, .total = set_tile(&s, (uint64_t[]){1, 1, 1}), .granule = PLAIN_GROUP,
               .bytes = 16) {
        s.arg.first = step.first;
        s.arg.end = step.first + step.count;
        RUN_LAUNCH(run, &s.program, "find_inexact", ceil_div(step.count, PLAIN_GROUP), PLAIN_GROUP,
                   {ARG_BUFFER(run->in[0]), ARG_BUFFER(flag), ARG_STRUCT(s.arg)});
    }
    run_read(run, &found, flag, 0, sizeof found);
    if (found)
        run_fail(run, GC_ERR_INVALID, "input has an integer past 2^53, which float64 would round");
}

struct tiling {
    const char *kernel;
    uint64_t tile[3], group_size, group_tiles;
    bool passes_group_tiles;
};

static void launch_tiles(struct run *run, struct stencil *s, struct tiling how)
{
    refuse_inexact(run);
    const uint64_t tiles = set_tile(s, how.tile);
    FOR_STEPS (step, run, .total = tiles, .granule = how.group_tiles,
               .bytes = run->plan->bytes / (double)tiles, .flops = run->plan->flops / (double)tiles,
               .is_progress = true) {
        s->arg.first = step.first;
        s->arg.end = step.first + step.count;
        RUN_LAUNCH(run, &s->program, how.kernel, ceil_div(step.count, how.group_tiles),
                   how.group_size,
                   {ARG_BUFFER(s->in),
                    ARG_BUFFER(run->out[0]),
                    ARG_STRUCT(s->arg),
                    {how.passes_group_tiles ? sizeof how.group_tiles : 0, &how.group_tiles}});
    }
}

static void run_plain(struct run *run)
{
    struct stencil s = stencil_describe(run, &kernel_stencil_plain, false);
    define_vector(&s, 1, false);
    launch_tiles(run, &s, (struct tiling){"stencil_plain", {1, 1, 1}, PLAIN_GROUP, PLAIN_GROUP});
}

static uint64_t ceil_pow2(uint64_t value)
{
    return floor_pow2(2 * value - 1);
}

enum { PENCIL_PLANES, PENCIL_ACROSS, PENCIL_GROUP, PENCIL_UNROLL, PENCIL_LEAD };

static void add_edges(struct run *run, struct stencil *s, uint64_t vector, int axis)
{
    const uint64_t all = set_tile(s, (uint64_t[]){1, 1, vector});
    const uint64_t count = all / s->arg.axes[axis].tiles.value * 2;
    s->arg.axes[axis].tiles = divisor_of(2);
    FOR_STEPS (step, run, .total = count, .granule = PLAIN_GROUP, .bytes = 256) {
        s->arg.first = step.first;
        s->arg.end = step.first + step.count;
        RUN_LAUNCH(run, &s->program, "stencil_edges", ceil_div(step.count, PLAIN_GROUP),
                   PLAIN_GROUP,
                   {ARG_BUFFER(s->in), ARG_BUFFER(run->out[0]), ARG_STRUCT(s->arg), ARG_U32(axis)});
    }
}

static void run_pencil(struct run *run)
{
    struct stencil s = stencil_describe(run, &kernel_stencil_pencil, false);
    const uint64_t vector = aligned_vector(&s, 16), group = run->knobs[PENCIL_GROUP];
    const uint64_t down = min_u64(ceil_pow2(s.arg.axes[1].size), group / run->knobs[PENCIL_ACROSS]);
    const uint64_t across = min_u64(ceil_pow2(s.arg.axes[2].size / vector), group / down);
    define_vector(&s, vector, false);
    program_define(&s.program, "GROUP", group);
    program_define(&s.program, "ACROSS", across);
    program_define(&s.program, "UNROLL", run->knobs[PENCIL_UNROLL]);
    program_define(&s.program, "LEAD", run->knobs[PENCIL_LEAD]);
    program_define(&s.program, "LEAVES_EDGES", s.radius > 1);
    launch_tiles(
        run, &s,
        (struct tiling){"stencil_pencil",
                        {run->knobs[PENCIL_PLANES] * s.radius, group / across, across * vector},
                        group,
                        1});
    for (int axis = 0; axis < 3 && s.radius > 1; axis++)
        if (s.boundary[axis] == GC_ONE_SIDED && s.arg.axes[axis].size > 1)
            add_edges(run, &s, vector, axis);
}

static uint64_t box_bytes(const struct stencil *s, const uint64_t tile[3], uint64_t vector)
{
    uint64_t total = 0;
    for (uint64_t c = 0; c < s->inputs; c++) {
        uint64_t bytes = vector * s->real_bytes;
        for (int a = 0; a < 3; a++)
            bytes *= tile[a] + 2 * ceil_div(s->radius, a == 2 ? vector : 1) * s->uses[c][a];
        total += bytes;
    }
    return total;
}

static void run_brick(struct run *run)
{
    struct stencil s = stencil_describe(run, &kernel_stencil_brick, false);
    const uint64_t vector = aligned_vector(&s, 16);
    const uint64_t least[] = {s.radius, s.radius, ceil_div(s.radius, vector)};
    uint64_t tile[3];
    for (int a = 0; a < 3; a++)
        tile[a] = s.arg.axes[a].padded == 1
                      ? 1
                      : max_u64(run->knobs[a] * (a == 2 ? 16 / s.real_bytes / vector : 1),
                                ceil_pow2(least[a]));
    /* The smallest tile, of 4 x 4 x 4 at order 8, always fits. */
    for (int a = 0; box_bytes(&s, tile, vector) > BRICK_LOCAL_BYTES ||
                    tile[0] * tile[1] * tile[2] > run->device->max_group_size;
         a = (a + 1) % 3)
        if (tile[a] / 2 >= least[a])
            tile[a] /= 2;
    define_vector(&s, vector, false);
    program_define(&s.program, "TILE_0", tile[0]);
    program_define(&s.program, "TILE_1", tile[1]);
    program_define(&s.program, "TILE_2", tile[2]);
    launch_tiles(
        run, &s,
        (struct tiling){
            "stencil_brick", {tile[0], tile[1], tile[2] * vector}, tile[0] * tile[1] * tile[2], 1});
}

static bool is_past_cache(const struct run *run)
{
    return gc_layout_bytes(&run->plan->outputs[0].layout) >= STREAM_FROM_BYTES;
}

enum { ROWS_PLANES, ROWS_CELLS }; /* of a tile, and in one plane of it */

static void run_rows(struct run *run)
{
    struct stencil s = stencil_describe(run, &kernel_stencil_rows, false);
    const uint64_t length = s.arg.axes[2].size, aligned = aligned_vector(&s, 64);
    struct tiling how = {
        "stencil_rows", {s.block[0], s.block[1], s.block[2]}, 1, .passes_group_tiles = true};
    uint64_t vector = aligned;
    if (!s.in_bricks) {
        how.tile[2] = ceil_div(length, ceil_div(length, run->knobs[ROWS_CELLS]));
        how.tile[1] = min_u64(run->knobs[ROWS_CELLS] / how.tile[2], s.arg.axes[1].size);
        how.tile[0] = min_u64(run->knobs[ROWS_PLANES], s.arg.axes[0].size);
        how.tile[2] = round_up(how.tile[2], 16);
        vector = min_u64(floor_pow2(length), 64 / s.real_bytes);
    }
    how.group_tiles = ceil_div(CPU_ITEM_CELLS, how.tile[0] * how.tile[1] * how.tile[2]);
    define_vector(&s, vector,
                  vector == aligned && vector * s.real_bytes >= 32 && is_past_cache(run));
    launch_tiles(run, &s, how);
}

enum { TURNED_DOWN, TURNED_ACROSS, TURNED_KIB };

static void run_turned(struct run *run)
{
    struct stencil s = stencil_describe(run, &kernel_stencil_turned, true);
    const bool on_gpu = run->device->is_gpu;
    const uint64_t kib =
        on_gpu ? min_u64(run->knobs[TURNED_KIB], floor_pow2(run->device->local_bytes / KIB * 7 / 8))
               : run->knobs[TURNED_KIB];
    uint64_t cells = floor_pow2(kib * KIB / s.real_bytes / s.outputs);
    struct tiling how = {"stencil_turned",
                         {run->knobs[TURNED_DOWN], cells, run->knobs[TURNED_ACROSS]},
                         on_gpu ? GPU_GROUP : 1,
                         1};
    for (int i = 0; i < 3; i++) {
        const int a = 2 * i % 3; /* the axes that memory runs along have first call on the cells */
        how.tile[a] = floor_pow2(min_u64(min_u64(how.tile[a], cells), s.arg.axes[a].size));
        cells /= how.tile[a];
        define_for_axis(&s.program, "TILE", a, how.tile[a]);
    }
    /* A GPU reads one of three alternating components best a cell at a time. */
    const uint64_t vector =
        min_u64(how.tile[2], !on_gpu                   ? 64 / s.real_bytes
                             : s.inputs * s.fields > 1 ? 1
                                                       : aligned_vector(&s, 16));
    define_vector(&s, vector,
                  vector * s.real_bytes == 64 && s.arg.axes[0].size % vector == 0 &&
                      is_past_cache(run));
    program_define(&s.program, "GROUP", how.group_size);
    launch_tiles(run, &s, how);
}

/* On a GPU, a wide stencil over alternating components costs more than a copy, if there is room
 * for one. */
static bool turned_suits(const struct plan *plan, const struct device *device)
{
    const struct gc_stencil_args *args = &plan->args->stencil;
    return !device->is_gpu || args->order == 2 || args->input.layout.ndim == 3 ||
           gc_layout_bytes(&args->input.layout) > device->budget_bytes / 4;
}

static const char *needs_column_major(const struct plan *plan, const struct device *device)
{
    return plan->args->stencil.input.layout.column_major ? NULL : "input is not in F order";
}

static const char *needs_grid(const struct plan *plan, const struct device *device)
{
    return plan->args->stencil.input.layout.bricks ? "input is in bricks" : NULL;
}

static const char *needs_bricks(const struct plan *plan, const struct device *device)
{
    return plan->args->stencil.input.layout.bricks ? NULL : "input is not in bricks";
}

const struct variant *const stencil_variants[] = {
    &(const struct variant){
        .name = "turned",
        .help = "for F order: a tile is read along one axis, and written along another",
        .run = run_turned,
        .knobs = {[TURNED_DOWN] = {"down", {32, 16, 64, 8}},
                  [TURNED_ACROSS] = {"across", {32, 64, 128, 256, 512}},
                  [TURNED_KIB] = {"tile_kib", {16, 8, 32, 128, 256, 512}}},
        .automatic = AUTO_ON_GPU | AUTO_ON_CPU,
        .group_size = GPU_GROUP,
        .suits = turned_suits,
        .lacks = needs_column_major,
    },
    &(const struct variant){
        .name = "pencil",
        .help = "for GPUs: marches along x with the planes in registers",
        .run = run_pencil,
        .knobs = {[PENCIL_PLANES] = {"planes", {4, 1, 2, 8, 16, 32}},
                  [PENCIL_ACROSS] = {"across", {32, 8, 16, 64, 128}},
                  [PENCIL_GROUP] = {"group", {GPU_GROUP, 128}},
                  [PENCIL_UNROLL] = {"unroll", {1, 2, 3}},
                  [PENCIL_LEAD] = {"lead", {1, 2, 3, 4, 6, 9}}},
        .automatic = AUTO_ON_GPU,
        .group_size = GPU_GROUP,
        .lacks = needs_grid,
    },
    &(const struct variant){
        .name = "brick",
        .help = "for GPUs: a tile of bricks and its halo in local memory",
        .run = run_brick,
        .knobs = {{"tile_x", {4, 2, 8}}, {"tile_y", {8, 4}}, {"tile_z", {4, 2, 8, 16}}},
        .automatic = AUTO_ON_GPU,
        .group_size = PLAIN_GROUP,
        .local_bytes = BRICK_LOCAL_BYTES,
        .lacks = needs_bricks,
    },
    &(const struct variant){
        .name = "rows",
        .help = "for CPUs: a cache-sized tile or a brick to each core, in vectors",
        .run = run_rows,
        .knobs = {[ROWS_PLANES] = {"planes", {32, 8, 128}},
                  [ROWS_CELLS] = {"cells", {8192, 2048, 32768}}},
        .automatic = AUTO_ON_CPU,
        .lacks = needs_cpu,
    },
    &(const struct variant){
        .name = "plain",
        .help = "one work-item for each cell",
        .run = run_plain,
        .automatic = AUTO_ON_GPU | AUTO_ON_CPU,
    },
    NULL,
};
