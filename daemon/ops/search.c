#include "daemon/ops/search_setup.h"
#include "kernels.h"

/* The tensor screen loads this far past the end of the base, and ignores it. */
#define READ_AHEAD_ROWS 64
#define TENSOR_SPEEDUP 8 /* over estimate_ns's arithmetic */
#define EXACT_COST 8     /* of judging a pair in float64, beside screening it */

#define SET_ARGS(s, set) FRAME_ARGS(set, (s)->centre, (s)->facts)

struct packer {
    struct program program;
    uint64_t group_size, group_rows;
};

static struct packer packer_for(const struct run *run, const struct search *s,
                                const struct row_set *set)
{
    const bool on_gpu = run->device->is_gpu;
    const uint64_t rows_each = on_gpu ? 1 : 64;
    struct measure measure = s->packing;
    if (measure.metric != GC_COSINE && measure.metric != GC_DOT) /* the rest are framed alike */
        measure.metric = GC_SQEUCLIDEAN;
    struct packer packer = {rows_program(&kernel_search_pack, measure, set, set), on_gpu ? 256 : 1};
    define_frame(&packer.program, run->device, set);
    packer.group_rows = packer.group_size * rows_each / (s->kind == SCREEN_TENSOR ? 4 : 1);
    program_define(&packer.program, "SCREEN", s->kind);
    program_define(&packer.program, "GROUP", packer.group_size);
    program_define(&packer.program, "ROWS_EACH", rows_each);
    return packer;
}

static void find_frame(struct run *run, const struct search *s, const struct row_set *set)
{
    const struct packer packer = packer_for(run, s, set);
    RUN_LAUNCH(run, &packer.program, "find_centre", s->screen.padded_columns, 64,
               {SET_ARGS(s, set)});
    FOR_STEPS (step, run, .total = set->rows.count, .granule = packer.group_rows,
               .bytes = 4.0 * (double)set->columns)
        RUN_LAUNCH(run, &packer.program, "find_extent", ceil_div(step.count, packer.group_rows),
                   packer.group_size,
                   {SET_ARGS(s, set), ARG_U64(step.first), ARG_U64(step.first + step.count)});
}

/* `count` rows from `first` on, padding included, go to the start of the set's packed buffer. */
static void pack(struct run *run, const struct search *s, const struct row_set *set, uint64_t first,
                 uint64_t count)
{
    const bool is_base = set == &s->base;
    const uint64_t tile_rows = s->sweep.in_warpgroups ? SWEEP_TILE_ROWS : s->lanes;
    const struct packer packer = packer_for(run, s, set);
    FOR_STEPS (step, run, .total = count, .granule = packer.group_rows,
               .bytes = 3.0 * (double)s->row_bytes)
        RUN_LAUNCH(run, &packer.program, "pack_rows", ceil_div(step.count, packer.group_rows),
                   packer.group_size,
                   {SET_ARGS(s, set), ARG_U64(first + step.first), ARG_U64(step.count),
                    ARG_U64(step.first), ARG_U32(s->screen.padded_columns),
                    ARG_U32(is_base ? tile_rows : 1), ARG_U32(is_base),
                    ARG_BUFFER(is_base ? s->packed_base : s->packed_queries),
                    ARG_BUFFER(is_base ? s->starts : s->query_sizes)});
}

static void inspect(struct run *run, struct search *s, bool finite_only)
{
    struct measure measure = s->packing;
    measure.finite_only = finite_only;
    rows_inspect(run, measure, &s->queries);
    if (!s->base_moves)
        rows_inspect(run, measure, &s->base);
}

void search_begin(struct run *run, struct search *s)
{
    search_setup(run, s);
    /* Packing notices what is not finite at no cost, but a cosine's scales come before it. */
    inspect(run, s, s->kind == SCREEN_NONE || s->metric == GC_COSINE);
    s->facts = run_scratch(run, FACT_COUNT * sizeof(uint32_t));
    if (s->kind <= SCREEN_DIRECT) /* otherwise find_centre clears them */
        run_fill(run, s->facts, 0, 0, FACT_COUNT * sizeof(uint32_t));
    if (s->k > 1)
        s->keys = run_scratch(run, s->chunk_queries * s->k * sizeof(double));
    if (s->assigns)
        s->doubts = run_scratch(run, s->chunk_queries * 2 * sizeof(float));
    if (s->kind == SCREEN_NONE || s->layout == IN_BANDS)
        return;

    const uint64_t queries =
        s->holds_queries ? round_up(s->queries.rows.count, s->sweep.query_block) : s->chunk_queries;
    const uint64_t base_rows = s->piece_segments * s->screen.segment_rows +
                               (s->kind == SCREEN_TENSOR ? READ_AHEAD_ROWS : 0);
    s->centre = run_scratch(run, s->screen.padded_columns * sizeof(double));
    s->packed_base = run_scratch(run, base_rows * s->row_bytes);
    s->starts = run_scratch(run, base_rows * sizeof(float));
    if (s->layout == IN_LANES)
        return;
    if (s->holds_queries || !s->assigns) {
        s->packed_queries = run_scratch(run, queries * s->row_bytes);
        s->query_sizes = run_scratch(run, queries * 2 * sizeof(float));
    }
    if (s->assigns)
        s->candidates = run_scratch(run, s->chunk_queries * s->screen.segment_rows / 8);
    else
        s->marks =
            run_scratch(run, s->chunk_queries * s->screen.segments * s->lanes * 2 * sizeof(float));
    if (s->kind != SCREEN_DIRECT)
        find_frame(run, s, s->base_moves ? &s->queries : &s->base);
    if (s->holds_queries)
        pack(run, s, &s->queries, 0, queries);
}

static double pair_flops(const struct search *s)
{
    const double flops = (s->kind == SCREEN_DIRECT ? 4.0 : 2.0) * (double)s->queries.columns + 8;
    return s->kind == SCREEN_TENSOR ? flops / TENSOR_SPEEDUP
           : s->kind == SCREEN_NONE ? flops * EXACT_COST
                                    : flops;
}

/* A base that fits is packed for the first chunk only; a larger one passes through in pieces. */
static void screen_chunk(struct run *run, struct search *s, const struct step *chunk)
{
    struct screen *screen = &s->screen;
    const uint64_t blocks = ceil_div(chunk->count, s->sweep.query_block);
    screen->first_query = s->holds_queries ? chunk->first : 0;
    if (!s->holds_queries)
        pack(run, s, &s->queries, chunk->first, blocks * s->sweep.query_block);
    for (uint64_t first = 0; first < screen->segments; first += s->piece_segments) {
        screen->first_segment = first;
        screen->segment_count = min_u64(s->piece_segments, screen->segments - first);
        if (chunk->first == 0 || s->piece_segments < screen->segments)
            pack(run, s, &s->base, first * screen->segment_rows,
                 screen->segment_count * screen->segment_rows);
        const bool on_tensor = s->kind == SCREEN_TENSOR;
        RUN_LAUNCH(run, &s->screening, on_tensor ? "screen_tensor" : "screen_registers",
                   on_tensor
                       ? sweep_groups(&s->sweep, run->device, chunk->count, screen->segment_count)
                       : ceil_div(blocks * screen->segment_count, s->sweep.group_size),
                   s->sweep.group_size,
                   {ARG_BUFFER(s->packed_queries), ARG_BUFFER(s->packed_base),
                    ARG_BUFFER(s->starts), ARG_BUFFER(s->marks), ARG_STRUCT(*screen)});
    }
}

#define ASSIGN_ARGS                                                                                \
    SET_ARGS(s, &s->queries), ARG_BUFFER(s->packed_base), ARG_BUFFER(s->starts),                   \
        ARG_STRUCT(s->screen), ARG_BUFFER(s->doubts)
#define JUDGE_ARGS                                                                                 \
    ARG_BUFFER(s->queries.buffer), ARG_BUFFER(s->base.buffer), ARG_STRUCT(s->pair),                \
        ARG_BUFFER(s->facts), ARG_STRUCT(s->screen), ARG_BUFFER(index), ARG_BUFFER(distance)

static void assign_on_tensor(struct run *run, struct search *s, const struct step *chunk,
                             struct buffer *index, struct buffer *distance)
{
    const uint64_t groups = sweep_groups(&s->sweep, run->device, chunk->count, 1);
    if (chunk->first == 0)
        pack(run, s, &s->base, 0, s->screen.segment_rows);
    RUN_LAUNCH(run, &s->screening, "assign_tensor", groups, s->sweep.group_size,
               {ASSIGN_ARGS, ARG_BUFFER(index), ARG_BUFFER(s->base.buffer),
                ARG_STRUCT(s->base.rows), ARG_BUFFER(distance), ARG_BUFFER(s->packed_queries),
                ARG_BUFFER(s->query_sizes)});
    RUN_LAUNCH(run, &s->screening, "list_candidates", groups, s->sweep.group_size,
               {ASSIGN_ARGS, ARG_BUFFER(s->candidates)});
}

static void assign_in_bands(struct run *run, struct search *s, const struct step *chunk,
                            struct buffer *index, struct buffer *distance)
{
    const struct table table = {s->pair.a, s->pair.b, s->pair.columns, .first = chunk->first,
                                .end = chunk->first + chunk->count};
    RUN_LAUNCH(
        run, &s->screening, "assign_band", ceil_div(chunk->count, s->sweep.query_block), BAND_GROUP,
        {ARG_BUFFER(s->queries.buffer), ARG_BUFFER(s->base.buffer), ARG_STRUCT(table),
         ARG_BUFFER(s->facts), ARG_BUFFER(s->doubts), ARG_BUFFER(index), ARG_BUFFER(distance)});
}

static void assign_chunk(struct run *run, struct search *s, const struct step *chunk,
                         struct buffer *index, struct buffer *distance)
{
    const bool in_bands = s->layout == IN_BANDS;
    const uint64_t team_groups = ceil_div(chunk->count * s->team, s->settle_group);
    s->screen.first_query = chunk->first;
    if (chunk->first > 0)
        run_fill(run, s->facts, FACT_DOUBTS * sizeof(uint32_t), 0, sizeof(uint32_t));
    (in_bands ? assign_in_bands : assign_on_tensor)(run, s, chunk, index, distance);
    RUN_LAUNCH(run, &s->settling, "judge_candidates",
               min_u64(team_groups, 64 * run->device->compute_units), s->settle_group,
               {JUDGE_ARGS, ARG_BUFFER(s->doubts), ARG_BUFFER(s->candidates)});
    if (distance && !s->measures)
        RUN_LAUNCH(run, &s->settling, "measure_nearest", team_groups, s->settle_group,
                   {JUDGE_ARGS});
}

static void assign_in_lanes(struct run *run, struct search *s, const struct step *chunk,
                            struct buffer *index, struct buffer *distance)
{
    s->screen.first_query = chunk->first;
    if (chunk->first == 0)
        pack(run, s, &s->base, 0, s->screen.segment_rows);
    RUN_LAUNCH(run, &s->screening, "assign_lanes", ceil_div(chunk->count, s->sweep.query_block), 1,
               {JUDGE_ARGS, ARG_BUFFER(s->packed_base)});
}

void search_run(struct run *run, struct search *s, struct buffer *index, struct buffer *distance)
{
    const bool reads_queries = s->layout == IN_LANES || s->layout == IN_BANDS;
    const double query_bytes = (double)(s->queries.columns * gc_dtype_size(s->packing.real));
    s->pair = (struct pair_of_sets){s->queries.rows, s->base.rows, s->queries.columns};
    /* Enough queries to a step that the device is full, however long each one takes. */
    const uint64_t least = s->kind == SCREEN_NONE ? run->device->compute_units * s->settle_group
                           : s->piece_segments < s->screen.segments ? s->chunk_queries
                                                                    : s->sweep.query_block;
    if (s->base_moves)
        run_fill(run, s->facts, FACT_LENGTH * sizeof(uint32_t), 0,
                 (FACT_COUNT - FACT_LENGTH) * sizeof(uint32_t));
    FOR_STEPS (
        chunk, run, .total = s->queries.rows.count, .granule = min_u64(least, s->chunk_queries),
        .most = s->chunk_queries, .bytes = reads_queries ? query_bytes : 0,
        .flops = pair_flops(s) * (double)s->base.rows.count, .is_progress = !run->plan->repeats) {
        s->screen.queries = chunk.count;
        if (s->assigns || s->layout == IN_LANES) {
            (s->assigns ? assign_chunk : assign_in_lanes)(run, s, &chunk, index, distance);
            continue;
        }
        if (s->kind != SCREEN_NONE)
            screen_chunk(run, s, &chunk);
        RUN_LAUNCH(run, &s->settling, "settle", ceil_div(chunk.count * s->team, s->settle_group),
                   s->settle_group,
                   {ARG_BUFFER(s->queries.buffer), ARG_BUFFER(s->base.buffer), ARG_STRUCT(s->pair),
                    ARG_BUFFER(s->marks), ARG_BUFFER(s->query_sizes), ARG_BUFFER(s->facts),
                    ARG_STRUCT(s->screen), ARG_U64(chunk.first), ARG_U64(s->k),
                    ARG_U32(s->exclude_self), ARG_BUFFER(s->keys), ARG_BUFFER(index),
                    ARG_BUFFER(distance)});
    }
}

void search_end(struct run *run, struct search *s)
{
    uint32_t facts[FACT_COUNT];
    run_read(run, facts, s->facts, 0, sizeof facts);
    run_count(run, "settled", facts[FACT_SETTLED]);
    if (s->base_moves)
        run_fill(run, s->facts, FACT_SETTLED * sizeof(uint32_t), 0, sizeof(uint32_t));
    if (facts[FACT_NOT_FINITE]) {
        inspect(run, s, true);
        run_fail(run, GC_ERR_INVALID,
                 "the values are too large or too small for float64 arithmetic");
    }
}
