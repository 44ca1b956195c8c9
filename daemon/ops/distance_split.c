/* The table from three float16 products, on an H100's tensor cores. docs/search.md gives the
 * method. */
#include "daemon/ops/distance.h"
#include "daemon/ops/sweep.h"
#include "kernels.h"

#include <math.h>

#define SPLIT_GROUP 256
#define TRAY_BYTES 8832 /* for each warp */
#define MOST_SEGMENT_ROWS 1024
#define MOST_SPLIT_COLUMNS 16384 /* past this, sums of whole numbers might round */
#define PACKED_BYTES (48 * MIB)  /* for each set, beyond its own size */
#define LIST_BYTES (128 * MIB)
/* In one launch. These keep it short, and its count of listed cells within 32 bits. */
#define MOST_CENTROIDS (UINT64_C(1) << 20)
#define MOST_CELLS (UINT64_C(1) << 31)

enum { SPLIT_WARPGROUPS, SPLIT_SLAB, SPLIT_STAGES };

/* The kernels' half is in kernels/distance/split.cl. */
struct split_arg {
    uint64_t first_centroid;
    uint32_t segments, segment_rows, slices, most_listed;
    float least_share;
};

struct split_side {
    const struct row_set *set;
    uint64_t parts, most_rows; /* that are packed at once */
    struct program program;
    struct buffer *packed, *sizes;
};

struct split {
    struct work work;
    struct program program;
    struct sweep sweep;
    struct split_arg arg;
    struct split_side a, b;
    uint64_t list_share; /* one cell in this many may be listed */
    struct buffer *centre, *listed, *list;
};

/* docs/search.md derives this: a product's error, in units of 2^-23 of the two lengths'. */
static float least_share(double columns)
{
    const double error = sqrt(columns) * (2.2 + columns / 450) + 7;
    return (float)((error + 1) / (columns - 4));
}

static struct split_side split_side(struct run *run, const struct split *s,
                                    const struct row_set *set, uint64_t parts, uint64_t granule,
                                    uint64_t most_rows)
{
    const uint64_t row_bytes = parts * s->sweep.slices * SWEEP_SLICE * 2;
    const uint64_t room = min_u64(rows_bytes(set) + PACKED_BYTES, run->device->budget_bytes / 16);
    const uint64_t granules = clamp_u64(min_u64(room / row_bytes, most_rows) / granule, 1,
                                        ceil_div(set->rows.count, granule));
    /* A cosine is the product of unit rows, which split_rows makes more exactly than `scales`. */
    const enum gc_metric metric = s->work.measure.metric;
    const struct measure framing = {
        metric == GC_COSINE || metric == GC_DOT ? GC_DOT : GC_SQEUCLIDEAN, GC_FLOAT32};
    struct split_side side = {set,
                              parts,
                              granules * granule,
                              rows_program(&kernel_distance_split_rows, framing, set, set),
                              run_scratch(run, granules * granule * row_bytes),
                              run_scratch(run, granules * granule * 2 * sizeof(float))};
    define_frame(&side.program, run->device, set);
    program_define(&side.program, "GROUP", SPLIT_GROUP);
    program_define(&side.program, "UNIT_LENGTH", metric == GC_COSINE);
    return side;
}

static void split_begin(struct run *run, struct split *s)
{
    const struct work *work = &s->work;
    const uint64_t *knobs = run->knobs, k = work->b.rows.count;
    s->program = rows_program(&kernel_distance_split, work->measure, &work->a, &work->b);
    s->sweep = sweep_by_warpgroups(
        &s->program, work->table.columns,
        (struct warpgroup_shape){2, 3, knobs[SPLIT_WARPGROUPS], knobs[SPLIT_SLAB],
                                 knobs[SPLIT_STAGES], 4 * knobs[SPLIT_WARPGROUPS] * TRAY_BYTES});
    /* Points too long for registers are read again for each tile, and the cache only keeps them if
     * few are in use at once. */
    const uint64_t segments =
        ceil_div(k, 2 * s->sweep.slices > SWEEP_HELD_SLICES ? SWEEP_TILE_ROWS : MOST_SEGMENT_ROWS);
    s->arg = (struct split_arg){
        .segment_rows = (uint32_t)round_up(ceil_div(k, segments), SWEEP_TILE_ROWS),
        .slices = (uint32_t)s->sweep.slices,
        .least_share = least_share((double)work->table.columns),
    };
    /* Where listing more would cost what the split saves. In F order a row is slow to read. */
    s->list_share = work->a.layout->column_major || work->b.layout->column_major ? 512 : 80;
    const uint64_t most_listed = min_u64(LIST_BYTES, run->device->budget_bytes / 16) / 8;
    s->b = split_side(run, s, &work->b, 3, s->arg.segment_rows, MOST_CENTROIDS);
    s->a = split_side(run, s, &work->a, 2, s->sweep.query_block,
                      min_u64(most_listed * s->list_share, MOST_CELLS) / s->b.most_rows);
    s->centre = run_scratch(run, s->sweep.slices * SWEEP_SLICE * sizeof(float));
    s->listed = run_scratch(run, FACT_COUNT * sizeof(uint32_t));
    s->list = run_scratch(run, s->a.most_rows * s->b.most_rows / s->list_share * 8);
    RUN_LAUNCH(run, &s->a.program, "find_centre", s->sweep.slices * SWEEP_SLICE, 64,
               {FRAME_ARGS(&work->a, s->centre, s->listed)});
}

static void split_rows(struct run *run, const struct split *s, const struct split_side *side,
                       uint64_t first, uint64_t count)
{
    RUN_LAUNCH(run, &side->program, "split_rows", ceil_div(4 * count, SPLIT_GROUP), SPLIT_GROUP,
               {FRAME_ARGS(side->set, s->centre, s->listed), ARG_U64(first), ARG_U64(count),
                ARG_U32(s->sweep.slices), ARG_U32(side == &s->b), ARG_BUFFER(side->packed),
                ARG_BUFFER(side->sizes)});
}

/* Returns false if too many cells cancelled. */
static bool split_chunk(struct run *run, struct split *s, const struct step *chunk)
{
    const uint64_t k = s->work.b.rows.count;
    set_range(&s->work, chunk);
    split_rows(run, s, &s->a, chunk->first, round_up(chunk->count, s->sweep.query_block));
    for (uint64_t first = 0; first < k; first += s->b.most_rows) {
        const uint64_t count = min_u64(s->b.most_rows, k - first);
        s->arg.first_centroid = first;
        s->arg.segments = (uint32_t)ceil_div(count, s->arg.segment_rows);
        s->arg.most_listed = (uint32_t)(chunk->count * count / s->list_share);
        if (chunk->first == 0 || count < k)
            split_rows(run, s, &s->b, first, (uint64_t)s->arg.segments * s->arg.segment_rows);
        RUN_LAUNCH(run, &s->program, "distance_split",
                   sweep_groups(&s->sweep, run->device, chunk->count, s->arg.segments),
                   s->sweep.group_size,
                   {ARG_BUFFER(s->a.packed), ARG_BUFFER(s->a.sizes), ARG_BUFFER(s->b.packed),
                    ARG_BUFFER(s->b.sizes), ARG_BUFFER(run->out[0]), ARG_STRUCT(s->work.table),
                    ARG_STRUCT(s->arg), ARG_BUFFER(s->listed), ARG_BUFFER(s->list)});
        uint32_t listed;
        run_read(run, &listed, s->listed, 0, sizeof listed);
        if (listed > s->arg.most_listed)
            return false;
        if (listed == 0)
            continue;
        run_count(run, "settled", listed);
        RUN_LAUNCH(run, &s->program, "settle_cells", ceil_div(8 * (uint64_t)listed, SPLIT_GROUP),
                   SPLIT_GROUP, {TABLE_ARGS(run, s->work), ARG_U32(listed), ARG_BUFFER(s->list)});
        run_fill(run, s->listed, 0, 0, sizeof listed);
    }
    return true;
}

/* Returns how many rows it did before too many cells cancelled. The first chunk is short, to find
 * that out. */
static uint64_t split_all(struct run *run, struct split *s)
{
    const uint64_t k = s->work.b.rows.count, segments = s->b.most_rows / s->arg.segment_rows;
    const uint64_t wave = min_u64(
        s->sweep.query_block * ceil_div(run->device->compute_units, segments), s->a.most_rows);
    FOR_STEPS (chunk, run, .total = s->work.a.rows.count, .granule = wave, .most = wave,
               .bytes = s->work.real_bytes * (double)k,
               .flops = (double)(s->work.table.columns * k) / 2, .is_progress = true) {
        if (!split_chunk(run, s, &chunk))
            return chunk.first;
        chunk.most = s->a.most_rows;
    }
    return s->work.a.rows.count;
}

/* What it cannot do, for the data or for lack of room, goes on in float64. */
static void run_split(struct run *run)
{
    struct split s = {distance_begin(run, false)};
    if (!run_ok(run))
        return;
    const int mark = run->scratch_count;
    split_begin(run, &s);
    uint64_t done = 0;
    if (run->err->code == GC_ERR_TOO_LARGE)
        run->err->code = 0;
    else
        done = split_all(run, &s);
    if (done < s.work.a.rows.count) {
        run_release(run, mark);
        distance_in_float64(run, s.work, done);
    }
}

static const char *split_lacks(const struct plan *plan, const struct device *device)
{
    const uint64_t columns = plan->args->distance.points.layout.shape[1];
    const char *lack = distance_tensor.lacks(plan, device);
    return lack                                                    ? lack
           : columns < SWEEP_SLICE || columns > MOST_SPLIT_COLUMNS ? "it takes 32 to 16384 columns"
                                                                   : NULL;
}

/* With fewer columns too many cells cancel, and with less work the packing is not repaid. */
static bool split_suits(const struct plan *plan, const struct device *device)
{
    const uint64_t *shape = plan->outputs[0].layout.shape;
    return plan->args->distance.points.layout.shape[1] >= 48 &&
           min_u64(shape[0], shape[1]) >= SWEEP_TILE_ROWS && plan->product_flops >= 4e9;
}

const struct variant distance_split = {
    .name = "split",
    .help = "for an H100 and large tables: three float16 products on its tensor cores",
    .run = run_split,
    .knobs = {[SPLIT_WARPGROUPS] = {"warpgroups", {3, 2}},
              [SPLIT_SLAB] = {"slab", {4, 2}},
              [SPLIT_STAGES] = {"stages", {3, 4, 6}}},
    .automatic = AUTO_ON_GPU,
    .suits = split_suits,
    .lacks = split_lacks,
    .feature = WARPGROUP_FEATURE,
    .arithmetic = ON_TENSOR_CORES,
};
