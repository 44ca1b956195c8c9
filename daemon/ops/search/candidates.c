#include "daemon/ops/search/candidates.h"

#include "daemon/ops/primitives/addressing.h"
#include "daemon/ops/primitives/exact.h"
#include "daemon/ops/search/answers.h"

#define MOST_PAIRS (1 << 21)
#define MOST_RANKED_GROUPS (1 << 22) /* any of them give a limit, and this bounds a launch */
#define BUCKETS_AN_ANSWER 8          /* so that few answers share one */
#define CPU_PAIRS_EACH 64
/* These keep a group short that settles a query by itself. */
#define MOST_GROUPS_AT_ONCE (1 << 18)
#define MOST_VALUES_AT_ONCE (1 << 22)

static bool in_groups(const struct run *run, const struct searcher *s)
{
    return run->device->is_gpu || s->variant->is_for_gpus;
}

static uint64_t group_size(const struct run *run, const struct searcher *s)
{
    return in_groups(run, s) ? min_u64(256, floor_pow2(run->device->max_group_size)) : 1;
}

/* Few queries have a compute unit each. */
static uint64_t at_once_group_size(const struct run *run, const struct lister *l)
{
    const bool are_few = l->queries_at_once <= 2 * run->device->compute_units;
    return l->group_size * (are_few && run->device->ptx_level ? 2 : 1);
}

static uint64_t vector_width(const struct run *run, const struct searcher *s,
                             const struct screened *screened)
{
    return in_groups(run, s) ? 4 : screened->lanes;
}

/* A slice is of whole segments, whatever their size. */
static uint64_t slice_rows(const struct run *run, const struct searcher *s)
{
    return in_groups(run, s) ? 1 << 17 : 1 << 20;
}

static uint64_t slice_count(const struct run *run, const struct searcher *s)
{
    return ceil_div(s->search.base.rows.count, slice_rows(run, s));
}

/* In scores. There is no use for more than there are groups, of which there may come to be one for
 * every four rows. */
static uint64_t most_buckets(const struct run *run, const struct searcher *s,
                             const struct screened *screened)
{
    const uint64_t k = min_u64(s->search.k, MOST_RANKED_GROUPS),
                   width = vector_width(run, s, screened);
    const uint64_t wanted =
        max_u64(BUCKETS_AN_ANSWER * k, max_u64(group_size(run, s) * width, 256));
    const uint64_t groups =
        min_u64(s->search.base.rows.count / 4 + screened->lanes, MOST_RANKED_GROUPS);
    return k ? round_up(min_u64(wanted, groups), width) : 0;
}

uint64_t lister_query_bytes(const struct run *run, const struct searcher *s,
                            const struct screened *screened)
{
    return (2 + most_buckets(run, s, screened)) * sizeof(float) +
           slice_count(run, s) * (sizeof(struct tally) + sizeof(uint64_t));
}

static void make_programs(const struct run *run, const struct searcher *s, struct lister *l,
                          uint64_t lanes)
{
    const struct search *search = &s->search;
    const struct row_set none = {.layout = &(const struct gc_layout){.dtype = GC_FLOAT32}};
    const bool is_product = search->metric == GC_COSINE || search->metric == GC_DOT;
    l->group_size = group_size(run, s);
    l->program = rows_program(
        &source_search_candidates,
        (struct measure){is_product ? search->metric : GC_SQEUCLIDEAN, GC_FLOAT32}, &none, &none);
    program_define(&l->program, OPTION_SCREEN, s->variant->screen);
    program_define(&l->program, OPTION_LANES, lanes);
    program_define(&l->program, OPTION_GROUP, l->group_size);

    const uint64_t columns = search->queries.columns;
    const uint64_t subgroup = search->adds_alike || columns > 64 ? WARP : columns > 8 ? 8 : 1;
    l->judge_subgroup = exact_program(run->device, &source_search_judge_pairs, search->metric,
                                      &search->queries, &search->base, subgroup, &l->judge);
    program_define(&l->judge, OPTION_GROUP, run->device->is_gpu ? 128 : 1);
    program_define(&l->judge, OPTION_EACH,
                   run->device->is_gpu || columns > 4096 ? 1 : CPU_PAIRS_EACH);

    exact_program(run->device, &source_search_candidates_at_once, search->metric, &search->queries,
                  &search->base, subgroup, &l->at_once);
    program_define(&l->at_once, OPTION_SCREEN, s->variant->screen);
    program_define(&l->at_once, OPTION_LANES, lanes);
    define_dtype(&l->at_once, OPTION_OUT, search->distance_dtype);
}

void lister_prepare(struct run *run, const struct searcher *s, struct lister *l,
                    const struct screened *screened, uint64_t queries)
{
    const uint64_t parts = queries * slice_count(run, s), rows = s->search.base.rows.count;
    make_programs(run, s, l, screened->lanes);
    l->queries_at_once = s->search.full_queries;
    l->limits = run_scratch(run, queries * 2 * sizeof(float));
    l->folded = run_scratch(run, queries * most_buckets(run, s, screened) * sizeof(float));
    l->tallies = run_scratch(run, parts * sizeof *l->host_tallies);
    l->offsets = run_scratch(run, (parts + 1) * sizeof *l->host_offsets);
    l->host_tallies = run_host(run, parts * sizeof *l->host_tallies);
    l->host_offsets = run_host(run, (parts + 1) * sizeof *l->host_offsets);

    const uint64_t k = min_u64(s->search.k, rows);
    l->most_pairs = clamp_u64(run->device->budget_bytes / 32 / PAIR_BYTES, 1, MOST_PAIRS);
    l->capacity =
        max_u64(min_u64(ceil_pow2(queries * min_u64(4 * k + 256, rows)), l->most_pairs), k);
    l->pairs = run_scratch(run, l->capacity * PAIR_BYTES);
    l->spare = k ? run_scratch(run, l->capacity * PAIR_BYTES) : NULL;
}

/* What a row on the edge of the radius adds up to, as limit_by_radius wants it. */
static double edge_of(const struct searcher *s)
{
    const double radius = s->search.radius;
    const enum gc_metric metric = s->search.metric;
    const double total = metric == GC_EUCLIDEAN ? radius * radius
                         : metric == GC_DOT     ? -radius
                                                : radius;
    return s->variant->screen != SCREEN_DIRECT && metric <= GC_EUCLIDEAN ? total / 2 : total;
}

static void find_limits(struct run *run, const struct searcher *s, const struct lister *l,
                        const struct screened *screened, uint64_t queries)
{
    const struct search *search = &s->search;
    const uint64_t width = vector_width(run, s, screened);
    const uint64_t groups =
        min_u64(screened->screen.segments * screened->lanes, MOST_RANKED_GROUPS);
    const uint64_t buckets = min_u64(most_buckets(run, s, screened), groups);
    FOR_STEPS (step, run, .total = queries, .granule = run->device->compute_units,
               .bytes = search->k ? 8.0 * (double)(groups + 4 * buckets) : 64) {
        if (search->k)
            RUN_LAUNCH(run, &l->program, &kernel_limit_by_rank, step.count, l->group_size,
                       .best_two = screened->best_two, .sizes = screened->query_sizes,
                       .status = s->status, .s = screened->screen, .first = step.first,
                       .wanted = search->k + search->exclude_self, .vectors = groups / width,
                       .buckets = buckets / width, .folded = l->folded, .limits = l->limits);
        else
            RUN_LAUNCH(run, &l->program, &kernel_limit_by_radius, ceil_div(step.count, 64), 64,
                       .sizes = screened->query_sizes, .status = s->status, .s = screened->screen,
                       STEP_ARGS(step), .edge = edge_of(s), .limits = l->limits);
    }
}

/* For some of the chunk's queries. Without `pairs`, it only counts. */
static void list(struct run *run, const struct searcher *s, const struct lister *l,
                 const struct screened *screened, struct chunk some, const struct pairs *pairs)
{
    struct slicing slicing = l->slicing;
    const uint64_t segments = min_u64(slicing.slice_segments, screened->screen.segments);
    const uint64_t rows = segments * screened->screen.segment_rows;
    const uint64_t parts = some.count * slicing.slices;
    FOR_STEPS (step, run, .total = parts, .granule = run->device->compute_units,
               .bytes = (double)(8 * segments * screened->lanes +
                                 (pairs ? 32 * pairs->list.count / parts : 0)),
               .worst_flops = 64.0 * (double)rows) {
        slicing.first_part = some.first * slicing.slices + step.first;
        RUN_LAUNCH(run, &l->program, &kernel_list_pairs, step.count, l->group_size,
                   .best_two = screened->best_two, .limits = l->limits, .status = s->status,
                   .s = screened->screen, .l = slicing, .filter = search_filter(&s->search),
                   .visible = s->search.visible, .tallies = l->tallies, .offsets = l->offsets,
                   .base = pairs ? pairs->list.base : 0, .pairs = pairs ? pairs->buffer : NULL);
    }
}

static void add_tally(struct candidates *sums, struct tally tally)
{
    sums->all += tally.all;
    sums->crowded += tally.crowded;
    sums->doubtful += tally.doubtful;
}

bool lister_settle_at_once(struct run *run, struct searcher *s, const struct lister *l,
                           const struct screened *screened, struct chunk chunk,
                           struct buffer *index, struct buffer *distance, struct candidates *sums)
{
    const struct search *search = &s->search;
    const uint64_t groups = screened->screen.segments * screened->lanes,
                   wanted = search->k + search->exclude_self;
    const uint64_t room = min_u64(LISTED_AT_ONCE, MOST_VALUES_AT_ONCE / search->queries.columns);
    const uint64_t ranked = l->group_size > 1 ? l->group_size : RANKED_AT_ONCE;
    if (search->k == 0 || 2 * wanted > min_u64(min_u64(ranked, groups / 4), room / 2) ||
        groups > MOST_GROUPS_AT_ONCE)
        return false;
    const uint64_t size = at_once_group_size(run, l);
    struct program program = l->at_once;
    program_define(&program, OPTION_GROUP, size);
    const uint64_t tally_bytes = chunk.count * sizeof *l->host_tallies;
    struct buffer *in_host =
        run_ok(run) ? queue_host_buffer(run->queue, GC_MAX_OUTPUTS, tally_bytes) : NULL;
    struct buffer *tallies = in_host ? in_host : l->tallies;
    FOR_STEPS (step, run, .total = chunk.count, .granule = run->device->compute_units,
               .bytes = 8.0 * (double)groups, .flops = searcher_judging_flops(s, 2 * wanted),
               .worst_flops = searcher_judging_flops(s, room))
        RUN_LAUNCH(run, &program, &kernel_settle_at_once, step.count, size,
                   .a = search->queries.buffer, .b = search->base.buffer, .p = search_pair(search),
                   .best_two = screened->best_two, .sizes = screened->query_sizes,
                   .status = s->status, .s = screened->screen, .first_query = chunk.first,
                   .first = step.first, .k = search->k, .filter = search_filter(search),
                   .visible = search->visible, .room = room, .tallies = tallies, .index = index,
                   .distance = distance);
    run_read(run, l->host_tallies, tallies, 0, tally_bytes);
    buffer_unref(in_host);
    uint64_t settled = 0;
    for (uint64_t query = 0; query < chunk.count && run_ok(run); query++) {
        if (l->host_tallies[query].all > room)
            return false;
        add_tally(sums, l->host_tallies[query]);
        settled += l->host_tallies[query].all > search->k;
    }
    s->knows_status = true; /* it has nothing to say */
    run_count(run, "judged", sums->all);
    run_count(run, "settled", settled);
    return true;
}

struct candidates lister_count(struct run *run, struct searcher *s, struct lister *l,
                               const struct screened *screened, struct chunk chunk)
{
    const uint64_t slice_segments = slice_rows(run, s) / screened->screen.segment_rows;
    const uint64_t slices =
        ceil_div(screened->screen.segments - screened->first_segment, slice_segments);
    l->slicing = (struct slicing){chunk.first, s->search.base.rows.count, screened->first_segment,
                                  slice_segments, slices};
    if (screened->best_two)
        find_limits(run, s, l, screened, chunk.count);
    list(run, s, l, screened, (struct chunk){0, chunk.count}, NULL);
    run_read_later(run, l->host_tallies, l->tallies, 0,
                   chunk.count * slices * sizeof *l->host_tallies);
    searcher_read_status(run, s);

    struct candidates sums = {0};
    for (uint64_t part = 0; part < chunk.count * slices && run_ok(run); part++) {
        add_tally(&sums, l->host_tallies[part]);
        l->host_offsets[part + 1] = sums.all;
    }
    return sums;
}

static void judge(struct run *run, const struct searcher *s, const struct lister *l,
                  uint64_t first_query, const struct pairs *pairs)
{
    const struct search *search = &s->search;
    const uint64_t size = run->device->is_gpu ? 128 : 1;
    const uint64_t in_group = run->device->is_gpu              ? size / l->judge_subgroup
                              : search->queries.columns > 4096 ? 1
                                                               : CPU_PAIRS_EACH;
    FOR_STEPS (
        step, run, .total = pairs->list.count, .granule = in_group * run->device->compute_units,
        .bytes = 4.0 * (double)search->queries.columns + 64, .flops = searcher_judging_flops(s, 1))
        RUN_LAUNCH(run, &l->judge, &kernel_judge_pairs, ceil_div(step.count, in_group), size,
                   .a = search->queries.buffer, .b = search->base.buffer, .p = search_pair(search),
                   .first_query = first_query, STEP_ARGS(step), .pairs = pairs->buffer);
}

/* As many of the chunk's queries from `first` on as there is room for, and at least one. */
static struct chunk next_queries(struct run *run, const struct searcher *s, struct lister *l,
                                 uint64_t first, uint64_t end, struct pairs *pairs)
{
    const uint64_t stride = l->slicing.slices, *offsets = l->host_offsets;
    uint64_t query = first, settled = 0;
    *pairs = (struct pairs){.offsets = l->offsets, .list = {0, stride, offsets[first * stride]}};
    for (; query < end; query++) {
        const uint64_t count = offsets[(query + 1) * stride] - offsets[query * stride];
        if (query > first && pairs->list.count + count > l->most_pairs)
            break;
        pairs->list.count += count;
        pairs->longest = max_u64(pairs->longest, count);
        settled += count > s->search.k;
    }
    run_count(run, "judged", pairs->list.count);
    run_count(run, "settled", s->search.k ? settled : 0);
    if (pairs->list.count > l->capacity) {
        l->capacity = clamp_u64(ceil_pow2(pairs->list.count), pairs->list.count, l->most_pairs);
        run_resize(run, &l->pairs, l->capacity * PAIR_BYTES, 0);
        if (l->spare)
            run_resize(run, &l->spare, l->capacity * PAIR_BYTES, 0);
    }
    pairs->buffer = l->pairs;
    return (struct chunk){first, query - first};
}

void lister_settle(struct run *run, const struct searcher *s, struct lister *l,
                   const struct screened *screened, struct chunk chunk, struct buffer *index,
                   struct buffer *distance)
{
    const struct search *search = &s->search;
    run_write_later(run, l->offsets, 0, l->host_offsets,
                    (chunk.count * l->slicing.slices + 1) * sizeof *l->host_offsets);
    for (struct chunk some = {0}; some.first + some.count < chunk.count && run_ok(run);) {
        struct pairs pairs;
        some = next_queries(run, s, l, some.first + some.count, chunk.count, &pairs);
        if (pairs.list.count > 0)
            list(run, s, l, screened, some, &pairs);
        judge(run, s, l, chunk.first, &pairs);
        if (search->collector) {
            search->collector->take(run, search->collector,
                                    (struct judged){pairs.buffer, pairs.list.count,
                                                    search->queries.first_row + chunk.first,
                                                    search->base.first_row});
            continue;
        }
        sort_pairs(run, &pairs, &l->spare);
        l->pairs = pairs.buffer;
        answers_write_nearest(run, search, &pairs, chunk.first, some, index, distance);
    }
}
