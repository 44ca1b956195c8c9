/* The table from three float16 products, on an H100's tensor cores. docs/search.md gives the
 * method. */
#include "daemon/ops/distance/distance.h"
#include "daemon/ops/primitives/main_loop.h"

#include <math.h>

#define SPLIT_GROUP 256
#define MOST_SEGMENT_ROWS 1024
#define MOST_SPLIT_COLUMNS 16384 /* past this, sums of whole numbers might round */
#define PACKED_BYTES (48 * MIB)  /* for each set, beyond its own size */
#define LIST_BYTES (128 * MIB)
/* In one launch. These keep it short, and its count of listed cells within 32 bits. */
#define MOST_CENTROIDS (UINT64_C(1) << 20)
#define MOST_CELLS (UINT64_C(1) << 31)
#define MOST_PRODUCTS (UINT64_C(1) << 38)

enum { SPLIT_WARPGROUPS, SPLIT_SLAB, SPLIT_STAGES };

struct split_side {
    const struct row_set *set;
    uint64_t parts, most_rows; /* that are packed at once */
    struct program program;
    struct buffer *packed, *sizes;
};

struct splitter {
    struct work work;
    struct program program;
    struct main_loop loop;
    struct split arg;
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

static struct split_side split_side(struct run *run, const struct splitter *s,
                                    const struct row_set *set, uint64_t parts, uint64_t granule,
                                    uint64_t most_rows)
{
    const uint64_t row_bytes = parts * s->loop.padded_columns * 2;
    const uint64_t room = min_u64(rows_bytes(set) + PACKED_BYTES, run->device->budget_bytes / 16);
    const uint64_t granules = clamp_u64(min_u64(room / row_bytes, most_rows) / granule, 1,
                                        ceil_div(set->rows.count, granule));
    /* A cosine is the product of unit rows, which split_rows makes more exactly than `scales`. */
    const enum gc_metric metric = s->work.measure.metric;
    const struct measure centring = {
        metric == GC_COSINE || metric == GC_DOT ? GC_DOT : GC_SQEUCLIDEAN, GC_FLOAT32};
    struct split_side side = {set,
                              parts,
                              granules * granule,
                              rows_program(&source_distance_split_rows, centring, set, set),
                              run_scratch(run, granules * granule * row_bytes),
                              run_scratch(run, granules * granule * 2 * sizeof(float))};
    define_centring(&side.program, run->device, set);
    program_define(&side.program, OPTION_GROUP, SPLIT_GROUP);
    program_define(&side.program, OPTION_UNIT_LENGTH, metric == GC_COSINE);
    return side;
}

static void split_begin(struct run *run, struct splitter *s)
{
    const struct work *work = &s->work;
    const uint64_t *knobs = work->knobs, k = work->b.rows.count;
    s->program = rows_program(&source_distance_split, work->measure, &work->a, &work->b);
    s->loop = main_loop_by_warpgroups(
        &s->program, work->table.columns,
        (struct warpgroup_shape){2, 3, knobs[SPLIT_WARPGROUPS], knobs[SPLIT_SLAB],
                                 knobs[SPLIT_STAGES], 4 * knobs[SPLIT_WARPGROUPS] * STAGING_BYTES});
    /* Points too long for registers are read again for each tile, and the cache only keeps them if
     * few are in use at once. */
    const uint64_t segments =
        ceil_div(k, 2 * s->loop.padded_columns > MOST_HELD_COLUMNS ? TILE_ROWS : MOST_SEGMENT_ROWS);
    s->arg = (struct split){
        .segment_rows = (uint32_t)round_up(ceil_div(k, segments), TILE_ROWS),
        .slices = (uint32_t)(s->loop.padded_columns / TENSOR_SLICE),
        .least_share = least_share((double)work->table.columns),
    };
    /* Where listing more would cost what the split saves. In F order a row is slow to read. */
    s->list_share = work->a.layout->column_major || work->b.layout->column_major ? 512 : 80;
    const uint64_t most_listed = min_u64(LIST_BYTES, run->device->budget_bytes / 16) / 8;
    s->b = split_side(run, s, &work->b, 3, s->arg.segment_rows, MOST_CENTROIDS);
    s->a = split_side(run, s, &work->a, 2, s->loop.query_block,
                      min_u64(most_listed * s->list_share, MOST_CELLS) / s->b.most_rows);
    s->centre = run_scratch(run, s->loop.padded_columns * sizeof(float));
    s->listed = run_scratch(run, STATUS_COUNT * sizeof(uint32_t));
    s->list = run_scratch(run, s->a.most_rows * s->b.most_rows / s->list_share * 8);
    RUN_LAUNCH(run, &s->a.program, &kernel_find_centre, s->loop.padded_columns, 64,
               SET_ARGS(&work->a, s->centre, s->listed));
}

static void split_rows(struct run *run, const struct splitter *s, const struct split_side *side,
                       uint64_t first, uint64_t count)
{
    RUN_LAUNCH(run, &side->program, &kernel_split_rows, ceil_div(4 * count, SPLIT_GROUP),
               SPLIT_GROUP, SET_ARGS(side->set, s->centre, s->listed), .first = first,
               .count = count, .slices = s->arg.slices, .is_base = side == &s->b,
               .packed = side->packed, .sizes = side->sizes);
}

/* Returns false if too many cells cancelled. */
static bool split_chunk(struct run *run, struct splitter *s, const struct step *chunk)
{
    const uint64_t k = s->work.b.rows.count;
    set_range(&s->work, chunk);
    split_rows(run, s, &s->a, chunk->first, round_up(chunk->count, s->loop.query_block));
    for (uint64_t first = 0; first < k && run_ok(run); first += s->b.most_rows) {
        const uint64_t count = min_u64(s->b.most_rows, k - first);
        s->arg.first_centroid = first;
        s->arg.segments = (uint32_t)ceil_div(count, s->arg.segment_rows);
        s->arg.most_listed = (uint32_t)(chunk->count * count / s->list_share);
        if (chunk->first == 0 || count < k)
            split_rows(run, s, &s->b, first, (uint64_t)s->arg.segments * s->arg.segment_rows);
        RUN_LAUNCH(run, &s->program, &kernel_distance_split,
                   main_loop_groups(&s->loop, run->device, chunk->count, s->arg.segments),
                   s->loop.group_size, .points = s->a.packed, .point_sizes = s->a.sizes,
                   .centroids = s->b.packed, .centroid_sizes = s->b.sizes, .out = s->work.out,
                   .t = s->work.table, .s = s->arg, .listed = s->listed, .list = s->list);
        uint32_t listed;
        run_read(run, &listed, s->listed, 0, sizeof listed);
        if (listed > s->arg.most_listed)
            return false;
        if (listed == 0)
            continue;
        run_count(run, "settled", listed);
        RUN_LAUNCH(run, &s->program, &kernel_settle_cells,
                   ceil_div(8 * (uint64_t)listed, SPLIT_GROUP), SPLIT_GROUP, TABLE_ARGS(s->work),
                   .count = listed, .list = s->list);
        run_fill(run, s->listed, 0, 0, sizeof listed);
    }
    return true;
}

/* Returns how many rows it did before too many cells cancelled. The first chunk is short, to find
 * that out. Which rows share a chunk decides that, and so their last bits: a chunk is therefore one
 * granule, whose size comes from the shapes alone. */
static uint64_t split_all(struct run *run, struct splitter *s)
{
    const uint64_t n = s->work.a.rows.count, k = s->work.b.rows.count;
    const uint64_t columns = s->work.table.columns, segments = s->b.most_rows / s->arg.segment_rows;
    const uint64_t wave = min_u64(
        s->loop.query_block * ceil_div(run->device->compute_units, segments), s->a.most_rows);
    const uint64_t chunk_rows =
        min_u64(round_up(ceil_div(MOST_PRODUCTS, s->b.most_rows * columns), wave), s->a.most_rows);
    const uint64_t first_rows = min_u64(wave, n);
    if (!split_chunk(run, s, &(struct step){.count = first_rows}))
        return 0;
    FOR_STEPS (chunk, run, .total = n, .first = first_rows, .granule = chunk_rows,
               .most = chunk_rows, .bytes = s->work.real_bytes * (double)k,
               .flops = (double)(columns * k) / 2, .is_progress = true)
        if (!split_chunk(run, s, &chunk))
            return chunk.first;
    return n;
}

/* What it cannot do, for the data or for lack of room, goes on in float64. */
static void fill_split(struct run *run, struct work work)
{
    struct splitter s = {work};
    if (!run_ok(run)) { /* so its workspace is what the float64 product takes */
        distance_in_float64(run, work, 0);
        return;
    }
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

static const char *split_unsupported(const struct plan *plan, const struct device *device)
{
    const uint64_t columns = plan->args->distance.points.layout.shape[1];
    const char *reason = distance_tensor.variant.unsupported(plan, device);
    return reason                                                   ? reason
           : columns < TENSOR_SLICE || columns > MOST_SPLIT_COLUMNS ? "it takes 32 to 16384 columns"
                                                                    : NULL;
}

const struct distance_variant distance_split = {
    .variant =
        {
            .name = "split",
            .help = "for an H100 and large tables: three float16 products on its tensor cores",
            .knobs = {[SPLIT_WARPGROUPS] = {"warpgroups", {3, 2}},
                      [SPLIT_SLAB] = {"slab", {4, 2}},
                      [SPLIT_STAGES] = {"stages", {3, 4, 6}}},
            .unsupported = split_unsupported,
            .extension = WARPGROUP_EXTENSION,
            .arithmetic = ON_TENSOR_CORES,
        },
    .fill = fill_split,
};
