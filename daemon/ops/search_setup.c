/* The choices of a search: which screen suits, and the shapes of its launches and buffers. */
#include "daemon/ops/search_setup.h"

#include "daemon/ops/addressing.h"
#include "kernels.h"

#define MOST_SCREENED_K 512
#define FEWEST_PRODUCT_COLUMNS 5 /* below this the product saves little and settles more */
#define FEWEST_CPU_QUERIES 4     /* below this, packing the base costs more than judging it */
#define MOST_SEGMENT_ROWS 8192
#define MARKS_BYTES (136 * MIB)
#define PACKED_BYTES (48 * MIB) /* for each set, beyond its own size */
#define QUERY_TILE 6
#define MOST_ROWS_IN_LANES 1024

static bool can_assign(uint64_t k, uint64_t columns, uint64_t base_rows)
{
    return k == 1 && columns <= SWEEP_HELD_COLUMNS && base_rows <= MOST_SEGMENT_ROWS;
}

void search_plan(struct plan *plan, enum gc_metric metric, const struct gc_layout *queries,
                 uint64_t base_rows, uint64_t k)
{
    plan->facts[SEARCH_METRIC] = metric;
    plan->facts[SEARCH_COLUMNS] = queries->shape[1];
    plan->facts[SEARCH_K] = k;
    plan->facts[SEARCH_QUERIES] = queries->shape[0];
    plan->facts[SEARCH_BASE_ROWS] = base_rows;
    plan->facts[SEARCH_REAL] = rows_real_type(queries, queries);
    snprintf(plan->flavour, sizeof plan->flavour, "%s",
             can_assign(k, queries->shape[1], base_rows) ? "assign"
             : k == 1  ? (queries->shape[1] > SWEEP_HELD_COLUMNS ? "wide" : "k1")
             : k <= 32 ? "k32"
                       : "k512");
    plan->needs_fp64 = plan->packs_inputs = true;
    plan->flops = plan->product_flops = 2 * (double)gc_layout_count(queries) * (double)base_rows;
}

static const char *lacks_screen(const struct plan *plan)
{
    return plan->facts[SEARCH_K] > MOST_SCREENED_K ? "k is above 512" : NULL;
}

const char *search_lacks_direct(const struct plan *plan, const struct device *device)
{
    const enum gc_metric metric = plan->facts[SEARCH_METRIC];
    return metric == GC_COSINE || metric == GC_DOT ? "the metric is a product" : lacks_screen(plan);
}

const char *search_lacks_lanes(const struct plan *plan, const struct device *device)
{
    return device->is_gpu                                       ? needs_cpu(plan, device)
           : plan->facts[SEARCH_BASE_ROWS] > MOST_ROWS_IN_LANES ? "there are over 1024 centroids"
                                                                : search_lacks_direct(plan, device);
}

const char *search_lacks_band(const struct plan *plan, const struct device *device)
{
    return plan->facts[SEARCH_BASE_ROWS] > MOST_SEGMENT_ROWS ? "there are over 8192 centroids"
                                                             : search_lacks_direct(plan, device);
}

const char *search_lacks_product(const struct plan *plan, const struct device *device)
{
    const enum gc_metric metric = plan->facts[SEARCH_METRIC];
    return metric == GC_MANHATTAN || metric == GC_CHEBYSHEV ? "the metric is not a product"
                                                            : lacks_screen(plan);
}

const char *search_lacks_tensor(const struct plan *plan, const struct device *device)
{
    return device->ptx_level < 80 ? "it needs an NVIDIA GPU of compute capability 8.0 or later"
                                  : search_lacks_product(plan, device);
}

const char *search_lacks_warpgroups(const struct plan *plan, const struct device *device)
{
    const char *lack = sweep_lacks_warpgroups(device);
    return lack ? lack : search_lacks_product(plan, device);
}

bool search_suits_direct(const struct plan *plan, const struct device *device)
{
    return device->is_gpu || plan->facts[SEARCH_QUERIES] >= FEWEST_CPU_QUERIES;
}

bool search_suits_product(const struct plan *plan, const struct device *device)
{
    return search_suits_direct(plan, device) &&
           (plan->facts[SEARCH_COLUMNS] >= FEWEST_PRODUCT_COLUMNS ||
            search_lacks_direct(plan, device));
}

/* A query's costs, fitted to a core with AVX-512. The other screens take less arithmetic, and a
 * product's is always float32; but their tiles are of 64 rows, and they pack and settle queries. */
bool search_suits_lanes(const struct plan *plan, const struct device *device)
{
    const uint64_t d = plan->facts[SEARCH_COLUMNS], n = plan->facts[SEARCH_BASE_ROWS];
    const uint64_t in_lanes =
        n * (3 * d / 2 + 4) * (plan->facts[SEARCH_REAL] == GC_FLOAT64 ? 2 : 1);
    return plan->facts[SEARCH_QUERIES] >= 16 &&
           in_lanes <= round_up(n, 64) * (d + 5) + 20 * d + 3500;
}

/* Fitted to an H100. A band has the whole base to get through, so either there are enough to fill
 * the device, or that is quick. Tensor cores cost about the same for any few rows, but a search
 * that repeats gives them the queries in half the bytes. */
bool search_suits_band(const struct plan *plan, const struct device *device)
{
    const uint64_t d = plan->facts[SEARCH_COLUMNS], n = plan->facts[SEARCH_BASE_ROWS];
    const bool fills = plan->facts[SEARCH_QUERIES] >= BAND_GROUP * device->compute_units;
    if (!device->is_gpu || !(fills || (d <= 32 && n <= 1024)))
        return false;
    if (search_lacks_tensor(plan, device) || !search_suits_tensor(plan, device))
        return d > 3 || n <= 512 || !fills;
    return d <= 32 ? n * (d + 5) <= 1100 : n <= 16 && !(plan->repeats && d <= SWEEP_HELD_COLUMNS);
}

/* In few dimensions neighbours are so near that a half's rounding would hide them. */
bool search_suits_tensor(const struct plan *plan, const struct device *device)
{
    return plan->facts[SEARCH_COLUMNS] >= 8;
}

static uint64_t widest_load(const struct device *device, const struct row_set *a,
                            const struct row_set *b)
{
    return a->layout->column_major || b->layout->column_major ? 1
           : device->is_gpu                                   ? pow2_dividing(a->columns, 4)
                                                              : 8;
}

uint64_t exact_program(const struct device *device, const struct kernel_source *source,
                       enum gc_metric metric, const struct row_set *a, const struct row_set *b,
                       uint64_t team, struct program *program)
{
    if (!device->ptx_level)
        team = 1;
    *program = rows_program(source, (struct measure){metric, GC_FLOAT64}, a, b);
    program_define(program, "VECTOR", widest_load(device, a, b));
    program_define(program, "TEAM", team);
    return team;
}

static void shape_tensor(const struct run *run, struct search *s)
{
    const uint64_t *knobs = run->knobs, columns = s->queries.columns;
    s->screening.source = &kernel_search_tensor;
    if (s->assigns) {
        /* Lone warps are too few to hide the wait for the rows. */
        s->measures = s->sweep.in_warpgroups && s->distance_dtype == GC_FLOAT32 &&
                      (s->metric == GC_SQEUCLIDEAN || s->metric == GC_EUCLIDEAN);
        s->screening = rows_program(&kernel_search_assign, s->packing, &s->queries, &s->base);
        define_frame(&s->screening, run->device, &s->queries);
        program_define(&s->screening, "VECTOR", widest_load(run->device, &s->queries, &s->base));
        program_define(&s->screening, "WHOLE_SLICES", columns % SWEEP_SLICE == 0);
        program_define(&s->screening, "MEASURES", s->measures);
    }
    s->sweep =
        s->sweep.in_warpgroups
            ? sweep_by_warpgroups(&s->screening, columns,
                                  (struct warpgroup_shape){1, 1, knobs[KNOB_WARPGROUPS],
                                                           knobs[KNOB_SLAB], knobs[KNOB_STAGES]})
            : sweep_by_warps(&s->screening, columns,
                             s->assigns ? (struct warp_shape){2, 4, knobs[KNOB_WARPS]}
                                        : (struct warp_shape){knobs[KNOB_TILES], knobs[KNOB_WIDTH],
                                                              knobs[KNOB_WARPS]});
    s->screen.padded_columns = (uint32_t)(SWEEP_SLICE * s->sweep.slices);
    s->row_bytes = 2 * (uint64_t)s->screen.padded_columns;
}

static void shape_registers(const struct run *run, struct search *s)
{
    const bool on_gpu = run->device->is_gpu;
    s->screen.padded_columns = (uint32_t)round_up(s->queries.columns, 8);
    s->row_bytes = s->screen.padded_columns *
                   gc_dtype_size(s->kind == SCREEN_DIRECT ? s->packing.real : GC_FLOAT32);
    s->sweep.query_block = on_gpu ? QUERY_TILE : 8 * QUERY_TILE;
    s->sweep.group_size = on_gpu ? 128 : 1;
    s->screening.source = &kernel_search_registers;
    program_define(&s->screening, "GROUP", s->sweep.group_size);
    program_define(&s->screening, "LANES", s->lanes);
    program_define(&s->screening, "FEW_COLUMNS",
                   on_gpu && s->queries.columns < 8 ? s->queries.columns : 0);
    program_define(&s->screening, "TOGETHER", QUERY_TILE);
    program_define(&s->screening, "BLOCK", s->sweep.query_block);
}

/* Long segments make few marks. But two near rows in one group have all of it judged, so there must
 * be many more groups than answers. */
static uint64_t segment_rows(const struct run *run, const struct search *s)
{
    const uint64_t n = s->base.rows.count;
    if (s->assigns)
        return round_up(n, SWEEP_TILE_ROWS);
    uint64_t rows = clamp_u64(floor_pow2(n / 1024), run->knobs[KNOB_SEGMENT], MOST_SEGMENT_ROWS);
    while (rows > (s->sweep.in_warpgroups ? SWEEP_TILE_ROWS : 64) &&
           (ceil_div(n, rows) * s->lanes < 64 * (s->k + s->exclude_self - 1) ||
            round_up(n, rows) > n + n / 16))
        rows /= 2;
    return rows;
}

static uint64_t packed_room(const struct run *run)
{
    return min_u64(PACKED_BYTES, run->device->budget_bytes / 16);
}

static void shape_screen(const struct run *run, struct search *s)
{
    const struct gc_layout plain = {.dtype = GC_FLOAT32}; /* the screen only sees packed rows */
    const struct row_set packed = {.layout = &plain};
    const struct measure measure =
        s->kind == SCREEN_DIRECT ? s->packing : (struct measure){0, GC_FLOAT32};
    s->screening = rows_program(NULL, measure, &packed, &packed);
    (s->kind == SCREEN_TENSOR ? shape_tensor : shape_registers)(run, s);
    program_define(&s->screening, "SCREEN", s->kind);

    s->screen.columns = (uint32_t)s->queries.columns;
    s->screen.segment_rows = (uint32_t)segment_rows(run, s);
    s->screen.segments = ceil_div(s->base.rows.count, s->screen.segment_rows);
    const uint64_t base_room = rows_bytes(&s->base) + packed_room(run);
    s->piece_segments =
        clamp_u64(base_room / (s->row_bytes * s->screen.segment_rows), 1, s->screen.segments);
}

static void shape_settling(const struct run *run, struct search *s)
{
    const bool few_marks = s->screen.segments <= 8 && s->k == 1 && !s->is_partial &&
                           s->queries.columns <= SWEEP_HELD_COLUMNS;
    const uint64_t team =
        few_marks && s->kind != SCREEN_NONE ? (s->queries.columns > 8 ? 8 : 1) : 32;
    const uint64_t wanted = s->k + s->exclude_self;
    s->team = exact_program(run->device, s->assigns ? &kernel_search_judge : &kernel_search_settle,
                            s->metric, &s->queries, &s->base, team, &s->settling);
    s->settle_group = s->kind == SCREEN_TENSOR ? run->knobs[KNOB_SETTLE_GROUP]
                      : run->device->is_gpu    ? 64
                                               : 1;
    define_dtype(&s->settling, "OUT", s->distance_dtype);
    program_define(&s->settling, "SCREEN", s->kind);
    program_define(&s->settling, "LANES", s->lanes);
    program_define(&s->settling, "GROUP", s->settle_group);
    program_define(&s->settling, "ONLY_ONE", s->k == 1);
    program_define(&s->settling, "BUCKETS", wanted == 1 ? 1 : wanted <= 32 ? 256 : 1024);
}

static void shape_lanes(const struct run *run, struct search *s)
{
    const uint64_t real_bytes = gc_dtype_size(s->packing.real);
    s->lanes = 4;
    s->screen = (struct screen){.segment_rows = (uint32_t)round_up(s->base.rows.count, s->lanes),
                                .columns = (uint32_t)s->queries.columns,
                                .padded_columns = (uint32_t)round_up(s->queries.columns, 8),
                                .segments = 1};
    s->piece_segments = 1;
    s->row_bytes = s->screen.padded_columns * real_bytes;
    s->sweep.query_block = 256;
    s->chunk_queries = round_up(s->queries.rows.count, s->sweep.query_block);
    exact_program(run->device, &kernel_search_lanes, s->metric, &s->queries, &s->base, 1,
                  &s->screening);
    define_dtype(&s->screening, "SCORES", s->packing.real);
    define_dtype(&s->screening, "OUT", s->distance_dtype);
    program_define(&s->screening, "SCREEN", s->kind);
    program_define(&s->screening, "LANES", 64 / real_bytes);
    program_define(&s->screening, "TOGETHER", s->lanes);
    program_define(&s->screening, "BLOCK", s->sweep.query_block);
    program_define(&s->screening, "MOST_ROWS", MOST_ROWS_IN_LANES);
}

static void shape_band(const struct run *run, struct search *s)
{
    s->measures = s->distance_dtype == GC_FLOAT32;
    s->screening = rows_program(&kernel_search_band, s->packing, &s->queries, &s->base);
    s->sweep.query_block = band_define(&s->screening, run->device, s->packing.real, &s->queries,
                                       s->base.rows.count, BAND_USUAL_FEW);
    program_define(&s->screening, "SCREEN", s->kind);
    program_define(&s->screening, "MEASURES", s->measures);
}

void search_setup(const struct run *run, struct search *s)
{
    const struct screen_choice *choice = run->variant->detail;
    s->kind = choice->kind;
    s->packing = (struct measure){s->metric, rows_real_type(s->queries.layout, s->base.layout)};
    if (s->metric == GC_COSINE)
        s->packing.real = GC_FLOAT64;
    s->lanes = run->device->is_gpu ? 8 : 16;
    s->layout = choice->layout;
    s->sweep = (struct sweep){s->layout == IN_WARPGROUPS, .query_block = 1};
    if (s->layout == IN_LANES) {
        shape_lanes(run, s);
        return;
    }
    s->assigns = s->layout == IN_BANDS ||
                 (s->kind == SCREEN_TENSOR &&
                  can_assign(s->k + s->exclude_self, s->queries.columns, s->base.rows.count));
    if (s->layout == IN_BANDS)
        shape_band(run, s);
    else if (s->kind != SCREEN_NONE)
        shape_screen(run, s);
    shape_settling(run, s);

    const uint64_t queries = round_up(s->queries.rows.count, s->sweep.query_block);
    const uint64_t mark_bytes =
        s->assigns ? s->screen.segment_rows / 8 + 8 : s->screen.segments * s->lanes * 8 + s->k * 8;
    /* Assigning needs no packed queries, but gains from them if it will see them many times. */
    const bool assigns_on_tensor = s->assigns && s->kind == SCREEN_TENSOR;
    s->holds_queries =
        (!s->assigns || (assigns_on_tensor && s->base_moves && run->plan->repeats)) &&
        queries * s->row_bytes <=
            (s->queries_are_scratch ? 0 : rows_bytes(&s->queries)) + packed_room(run);
    if (assigns_on_tensor)
        program_define(&s->screening, "IS_PACKED", s->holds_queries);
    uint64_t most = min_u64(MARKS_BYTES, run->device->budget_bytes / 8) / mark_bytes;
    if (!s->holds_queries && !s->assigns)
        most = min_u64(most, packed_room(run) / s->row_bytes);
    most = max_u64(most / s->sweep.query_block, 1) * s->sweep.query_block;
    s->chunk_queries = round_up(ceil_div(queries, ceil_div(queries, most)), s->sweep.query_block);
}
