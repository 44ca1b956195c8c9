#include "daemon/ops/search/tensor_cores.h"

#include "daemon/ops/primitives/exact.h"

struct tensor_cores *tensor_cores_begin(const struct run *run, struct searcher *s,
                                        const struct kernel_source *source)
{
    struct tensor_cores *t = s->state;
    const struct search *search = &s->search;
    t->assigns = !search->visible && !search->exclude_self &&
                 search_can_assign(search->k, search->queries.columns, search->base.rows.count);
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
    /* Lone warps are too few to hide the wait for the rows. */
    const bool measures = c->loop.is_persistent && search->distance_dtype == GC_FLOAT32 &&
                          (search->metric == GC_SQEUCLIDEAN || search->metric == GC_EUCLIDEAN);
    searcher_inspect_base(run, s, 0);
    t->judge = judge_new(run, s, c->loop.query_block, rows, measures);
    c->packed = packed_new(run, s, c->loop.padded_columns, c->loop.tile_rows, rows);
    /* It needs no packed queries, but gains from them if it will see them many times. */
    const bool packs_queries =
        search->base_moves && search->repeats && packed_can_hold(run, search, &c->packed, queries);

    define_centring(&c->program, run->device, &search->queries);
    program_define(&c->program, OPTION_SCREEN, SCREEN_TENSOR);
    program_define(&c->program, OPTION_VECTOR,
                   exact_vector(run->device, &search->queries, &search->base));
    program_define(&c->program, OPTION_WHOLE_SLICES, columns % TENSOR_SLICE == 0);
    program_define(&c->program, OPTION_MEASURES, measures);
    program_define(&c->program, OPTION_IS_PACKED, packs_queries);
    pack_find_centring(run, s, &c->packed);
    if (packs_queries) {
        packed_add_queries(run, &c->packed, queries);
        pack_queries(run, s, &c->packed, 0, queries);
    }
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
    SET_ARGS(&search->queries, c->packed.centre, s->status), .base = c->packed.base,               \
        .row_biases = c->packed.row_biases, .s = screen, .ambiguous = t->judge.ambiguous

static void assign(struct run *run, const struct searcher *s, struct buffer *index,
                   struct buffer *distance)
{
    const struct search *search = &s->search;
    const struct tensor_cores *t = s->state;
    const struct screener *c = &t->screener;
    struct screen screen = {.segments = 1,
                            .segment_rows = (uint32_t)round_up(search->base.rows.count, TILE_ROWS),
                            .columns = (uint32_t)search->queries.columns,
                            .padded_columns = (uint32_t)c->loop.padded_columns};
    pack_base(run, s, &c->packed, 0, screen.segment_rows, 0);
    FOR_CHUNKS (chunk, run, s, c->loop.query_block, t->judge.chunk_queries) {
        const uint64_t groups = main_loop_groups(&c->loop, run->device, chunk.count, 1);
        screen.first_query = chunk.first;
        screen.queries = chunk.count;
        RUN_LAUNCH(run, &c->program, &kernel_assign_tensor, groups, c->loop.group_size, ASSIGN_ARGS,
                   .index = index, .b = search->base.buffer, .base_rows = search->base.rows,
                   .distance = distance, .packed = c->packed.queries,
                   .packed_sizes = c->packed.query_sizes);
        RUN_LAUNCH(run, &c->program, &kernel_list_candidates, groups, c->loop.group_size,
                   ASSIGN_ARGS, .candidates = t->judge.candidates);
        judge_run(run, s, &t->judge, screen, index, distance);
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
