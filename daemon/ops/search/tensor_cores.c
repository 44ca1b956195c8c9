#include "daemon/ops/search/tensor_cores.h"

#include "daemon/ops/primitives/exact.h"

struct tensor_cores *tensor_cores_begin(const struct run *run, struct searcher *s,
                                        const struct kernel_source *source)
{
    struct tensor_cores *t = s->state;
    const struct search *search = &s->search;
    t->assigns = !search->visible && !search->exclude_self &&
                 search_can_assign(search->k, search->queries.columns,
                                   view_full_size(search->resident, search->base.rows.count),
                                   search->full_queries >= MANY_QUERIES);
    t->screener.kernel = &kernel_screen_tensor;
    t->screener.program = t->assigns
                              ? rows_program(source, s->measure, &search->queries, &search->base)
                              : screen_program(run, s, source);
    program_define(&t->screener.program, OPTION_ASSIGNS, t->assigns);
    return t;
}

static void prepare_to_assign(struct run *run, struct searcher *s, struct tensor_cores *t)
{
    const struct search *search = &s->search;
    struct screener *c = &t->screener;
    const uint64_t columns = search->queries.columns,
                   rows = round_up(search->base.rows.count, TILE_ROWS);
    const uint64_t queries = round_up(search->queries.rows.count, c->loop.query_block);
    const bool is_wide = columns > MOST_HELD_COLUMNS;
    /* Lone warps are too few to hide the wait for the rows. */
    const bool measures = c->loop.is_persistent && !is_wide &&
                          search->distance_dtype == GC_FLOAT32 &&
                          (search->metric == GC_SQEUCLIDEAN || search->metric == GC_EUCLIDEAN);
    searcher_inspect_base(run, s, 0);
    c->packed = packed_new(run, s, c->loop.padded_columns, c->loop.tile_rows, rows);
    /* Short queries need no packing, but gain from it if they will be seen many times. */
    const bool moves_often = search->base_moves && search->repeats;
    c->holds_queries =
        (is_wide || moves_often) && packed_can_hold(run, search, &c->packed, queries);
    const bool packs_queries = is_wide || c->holds_queries;
    t->judge = judge_new(run, s, c->loop.query_block,
                         packs_queries && !c->holds_queries
                             ? packed_spare_bytes(run->device) / c->packed.query_bytes
                             : UINT64_MAX,
                         rows, measures);

    define_centring(&c->program, run->device, &search->queries);
    program_define(&c->program, OPTION_SCREEN, SCREEN_TENSOR);
    program_define(&c->program, OPTION_VECTOR,
                   exact_vector(run->device, &search->queries, &search->base));
    program_define(&c->program, OPTION_WHOLE_SLICES, columns % TENSOR_SLICE == 0);
    program_define(&c->program, OPTION_MEASURES, measures);
    program_define(&c->program, OPTION_IS_PACKED, packs_queries);
    program_define(&c->program, OPTION_FOLLOWS_MOVES, moves_often && !measures);
    pack_find_centring(run, s, &c->packed);
    if (moves_often && !measures)
        moves_prepare(run, s, &t->moves, &c->packed);
    if (packs_queries)
        packed_add_queries(run, &c->packed, c->holds_queries ? queries : t->judge.chunk_queries);
    if (c->holds_queries)
        pack_queries(run, s, &c->packed, 0, queries);
}

void tensor_cores_prepare(struct run *run, struct searcher *s)
{
    struct tensor_cores *t = s->state;
    if (t->assigns)
        prepare_to_assign(run, s, t);
    else
        screener_prepare(run, s, &t->screener);
}

#define ASSIGN_ARGS                                                                                \
    SET_ARGS(&search->queries, c->packed.centre, s->status), .ambiguous = t->judge.ambiguous,      \
        .packed = c->packed.queries, .first_packed = c->holds_queries ? 0 : screen.first_query,    \
        STEP_ARGS(step)

static void assign_chunk(struct run *run, struct searcher *s, struct screen screen,
                         struct buffer *index, struct buffer *distance)
{
    const struct search *search = &s->search;
    const struct tensor_cores *t = s->state;
    const struct screener *c = &t->screener;
    const struct chunk chunk = {screen.first_query, screen.queries};
    const uint64_t block = c->loop.query_block, rows = search->base.rows.count;
    const double flops = searcher_screening_flops(s, rows),
                 bytes = (double)(search->queries.columns * gc_dtype_size(s->measure.real));
    if (c->packed.queries && !c->holds_queries)
        pack_queries(run, s, &c->packed, chunk.first, round_up(chunk.count, block));
    const struct moves *moves = &t->moves;
    const struct packed *met = moves->padded_rows ? &moves->packed : &c->packed;
    struct screen first_screen = screen;
    if (moves->padded_rows)
        first_screen.segment_rows = moves->padded_rows;
    FOR_STEPS (step, run, .total = chunk.count, .granule = block * run->device->compute_units,
               .bytes = bytes,
               .flops = searcher_screening_flops(s, min_u64(first_screen.segment_rows, rows))) {
        RUN_LAUNCH(run, &c->program, &kernel_assign_tensor,
                   main_loop_groups(&c->loop, run->device, step.count, 1), c->loop.group_size,
                   ASSIGN_ARGS, .base = met->base, .row_biases = met->row_biases, .s = first_screen,
                   .bounds = moves->bounds, .moves = moves->padded_rows ? moves->table : NULL,
                   .index = index, .b = search->base.buffer, .base_rows = search->base.rows,
                   .distance = distance, .packed_sizes = c->packed.query_sizes);
        search_report(run, search, chunk, (double)(step.first + step.count) / (double)chunk.count);
    }
    /* Asking how many are ambiguous is only worth the wait where it saves launches. */
    uint64_t ambiguous = chunk.count;
    if (ambiguous > t->judge.listed_queries) {
        searcher_read_status(run, s);
        ambiguous = min_u64(s->last_status[STATUS_AMBIGUOUS], ambiguous);
        s->knows_status = false;
    }
    FOR_STEPS (step, run, .total = ambiguous, .granule = block, .most = t->judge.listed_queries,
               .bytes = bytes, .flops = flops, .worst_flops = searcher_judging_flops(s, rows)) {
        RUN_LAUNCH(run, &c->program, &kernel_list_candidates,
                   main_loop_groups(&c->loop, run->device, step.count, 1), c->loop.group_size,
                   ASSIGN_ARGS, .base = c->packed.base, .row_biases = c->packed.row_biases,
                   .s = screen, .candidates = t->judge.candidates);
        judge_ambiguous(run, s, &t->judge, screen, (struct chunk){step.first, step.count}, index,
                        distance);
    }
    judge_finish(run, s, &t->judge, screen, index, distance);
}

static void assign(struct run *run, struct searcher *s, struct buffer *index,
                   struct buffer *distance)
{
    const struct search *search = &s->search;
    struct tensor_cores *t = s->state;
    const uint64_t queries = search->queries.rows.count;
    struct screen screen = {.segments = 1,
                            .segment_rows = (uint32_t)round_up(search->base.rows.count, TILE_ROWS),
                            .columns = (uint32_t)search->queries.columns,
                            .padded_columns = (uint32_t)t->screener.loop.padded_columns};
    pack_base(run, s, &t->screener.packed, 0, screen.segment_rows, 0);
    moves_pack(run, s, &t->moves);
    for (; screen.first_query < queries && run_ok(run); screen.first_query += screen.queries) {
        screen.queries = min_u64(t->judge.chunk_queries, queries - screen.first_query);
        assign_chunk(run, s, screen, index, distance);
    }
}

void tensor_cores_search(struct run *run, struct searcher *s, struct buffer *index,
                         struct buffer *distance)
{
    const struct tensor_cores *t = s->state;
    if (t->assigns)
        assign(run, s, index, distance);
    else
        screener_search(run, s, index, distance);
}
