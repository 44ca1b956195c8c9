/* A searcher's life, and the sizes and costs that every variant reckons alike. */
#include "daemon/ops/primitives/addressing.h"
#include "daemon/ops/primitives/exact.h"
#include "daemon/ops/primitives/main_loop.h"
#include "daemon/ops/search/variant.h"

#define CHUNK_BYTES (136 * MIB)
#define CORE_CHUNK_QUERIES 4096

/* Packing notices what is not finite at no cost. */
static struct measure inspection(const struct searcher *s)
{
    return (struct measure){s->measure.metric, s->measure.real, s->variant->screen == SCREEN_NONE};
}

void searcher_inspect_base(struct run *run, struct searcher *s, uint64_t first)
{
    if (!s->search.base_moves)
        rows_inspect_from(run, inspection(s), &s->search.base, first);
}

void searcher_prepare(struct run *run, struct searcher *s, const struct variant *variant,
                      const uint64_t *knobs, struct search search)
{
    const bool is_cosine = search.metric == GC_COSINE;
    *s = (struct searcher){
        search, (const struct search_variant *)variant, knobs,
        .measure = {search.metric,
                    is_cosine ? GC_FLOAT64
                              : rows_real_type(search.queries.layout, search.base.layout)}};
    rows_inspect(run, inspection(s), &s->search.queries);
    s->status = run_scratch(run, sizeof s->last_status);
    if (s->variant->screen <= SCREEN_DIRECT) /* otherwise find_centre clears it */
        run_fill(run, s->status, 0, 0, sizeof s->last_status);
    if ((s->state = run_state(run, s->variant->state_bytes)))
        s->variant->prepare(run, s);
}

void searcher_move_base(struct searcher *s, struct buffer *base, const bool *has_moved)
{
    s->search.base.buffer = base;
    s->has_moved = has_moved;
}

void searcher_search(struct run *run, struct searcher *s, struct buffer *index,
                     struct buffer *distance)
{
    s->knows_status = false;
    if (s->search.base_moves)
        run_fill(run, s->status, STATUS_LENGTH * sizeof(uint32_t), 0,
                 (STATUS_COUNT - STATUS_LENGTH) * sizeof(uint32_t));
    const int mark = run->scratch_count;
    const bool has_new_scales = s->search.base_moves && s->search.metric == GC_COSINE;
    if (has_new_scales)
        rows_inspect(run, s->measure, &s->search.base);
    if (run_ok(run))
        s->variant->search(run, s, index, distance);
    if (has_new_scales)
        run_release(run, mark);
}

void searcher_read_status(struct run *run, struct searcher *s)
{
    run_read(run, s->last_status, s->status, 0, sizeof s->last_status);
    s->knows_status = true;
}

void searcher_clear_status(struct run *run, const struct searcher *s, int word)
{
    run_fill(run, s->status, word * sizeof(uint32_t), 0, sizeof(uint32_t));
}

void searcher_finish(struct run *run, struct searcher *s)
{
    if (!s->knows_status)
        searcher_read_status(run, s);
    run_count(run, "settled", s->last_status[STATUS_SETTLED]);
    if (s->search.base_moves)
        searcher_clear_status(run, s, STATUS_SETTLED);
    if (s->last_status[STATUS_NOT_FINITE]) {
        const struct measure finite = {GC_SQEUCLIDEAN, s->measure.real, .finite_only = true};
        rows_inspect(run, finite, &s->search.queries);
        if (!s->search.base_moves)
            rows_inspect(run, finite, &s->search.base);
        run_fail(run, GC_ERR_INVALID, "%s",
                 s->search.metric == GC_COSINE
                     ? "a row has nothing but subnormals, so it cannot be made a unit vector for "
                       "cosine; scale it up"
                     : "the values are too large or too small for float64 arithmetic");
    }
}

void search_once(struct run *run, const struct variant *variant, const uint64_t *knobs,
                 struct search search, struct buffer *index, struct buffer *distance)
{
    struct searcher searcher;
    searcher_prepare(run, &searcher, variant, knobs, search);
    searcher_search(run, &searcher, index, distance);
    searcher_finish(run, &searcher);
}

double searcher_screening_flops(const struct searcher *s, uint64_t pairs)
{
    /* Over estimate_ns's arithmetic. */
    static const double speedups[] = {[IN_JOBS_TYPE] = 1,
                                      [IN_FLOAT32] = 1,
                                      [IN_INT8] = 4,
                                      [ON_TENSOR_CORES] = 8,
                                      [ON_INT8_TENSOR_CORES] = 16};
    const double flops =
        (s->variant->screen == SCREEN_DIRECT ? 4.0 : 2.0) * (double)s->search.queries.columns + 8;
    return (double)pairs * flops / speedups[s->variant->variant.arithmetic];
}

/* Loading, converting and ranking cost far more than the arithmetic. */
double searcher_judging_flops(const struct searcher *s, uint64_t pairs)
{
    return (double)pairs * (16.0 * (double)min_u64(s->search.queries.columns, SLAB_COLUMNS) + 200);
}

/* The rows lie anywhere in memory, which a CPU minds most, and each is then sorted. */
double searcher_judging_ns(const struct run *run, const struct searcher *s)
{
    const struct row_set *base = &s->search.base;
    const double bytes = (double)(base->columns * gc_dtype_size(base->layout->dtype)) + 256;
    return estimate_ns(run->device, (run->device->is_gpu ? 1.5 : 4) * bytes,
                       searcher_judging_flops(s, 1));
}

double searcher_screening_ns(const struct run *run, const struct searcher *s, uint64_t row_bytes,
                             uint64_t queries)
{
    const uint64_t rows = s->search.base.rows.count;
    return estimate_ns(run->device, (double)(rows * row_bytes),
                       searcher_screening_flops(s, rows * queries));
}

void searcher_spare_pairs(struct run *run, const struct searcher *s, uint64_t judged)
{
    const struct row_set *base = &s->search.base;
    const double pairs = (double)s->search.queries.rows.count * (double)base->rows.count;
    const double unread = 1 - (double)min_u64(judged, base->rows.count) / (double)base->rows.count;
    struct remarks *remarks = run->remarks;
    const bool is_first = !s->search.repeats;
    remarks->spared_flops += 2 * (double)base->columns * ((is_first ? pairs : 0) - (double)judged);
    remarks->spared_bytes +=
        is_first && s->search.resident.array ? unread * (double)rows_bytes(base) : 0;
}

struct judging searcher_judging(const struct run *run, const struct searcher *s,
                                const struct kernel_source *source, uint64_t segments)
{
    const struct search *search = &s->search;
    const int screen = s->variant->screen;
    const uint64_t columns = search->queries.columns;
    const bool has_few_scores = screen != SCREEN_NONE && segments <= 8 && search->k == 1 &&
                                !search->adds_alike && columns <= MOST_HELD_COLUMNS;
    struct judging j = {.group_size = screen == SCREEN_TENSOR ? s->knobs[KNOB_SETTLE_GROUP]
                                      : run->device->is_gpu   ? 64
                                                              : 1};
    j.subgroup = exact_program(run->device, source, search->metric, &search->queries, &search->base,
                               has_few_scores ? (columns > 8 ? 8 : 1) : WARP, &j.program);
    define_dtype(&j.program, OPTION_OUT, search->distance_dtype);
    program_define(&j.program, OPTION_SCREEN, screen);
    program_define(&j.program, OPTION_GROUP, j.group_size);
    return j;
}

/* A workspace may be as large as the inputs, and tensor cores pack wide rows in half of that. */
uint64_t search_chunk_bytes(const struct run *run, const struct searcher *s)
{
    const struct row_set *base = &s->search.base;
    const bool packs_small = s->variant->variant.arithmetic >= ON_TENSOR_CORES &&
                             base->columns >= 64 && gc_dtype_size(base->layout->dtype) >= 4;
    return min_u64(CHUNK_BYTES + (packs_small ? rows_bytes(base) / 4 : 0),
                   run->device->budget_bytes / 8);
}

uint64_t search_chunk_queries(const struct run *run, const struct searcher *s, uint64_t block,
                              uint64_t query_bytes, uint64_t most)
{
    const uint64_t queries = round_up(s->search.queries.rows.count, block);
    most = min_u64(most, search_chunk_bytes(run, s) / query_bytes);
    most = max_u64(most / block, 1) * block;
    return round_up(ceil_div(queries, ceil_div(queries, most)), block);
}

uint64_t search_cached_queries(const struct device *device)
{
    return device->is_gpu ? UINT64_MAX : CORE_CHUNK_QUERIES * device->compute_units;
}

/* Progress is counted in thousandths of a query, since one may take long. */
void search_report(struct run *run, const struct search *search, struct chunk chunk, double share)
{
    if (!search->repeats)
        run_report(run, 1000 * chunk.first + (uint64_t)(1000 * share * (double)chunk.count),
                   1000 * search->queries.rows.count);
}
