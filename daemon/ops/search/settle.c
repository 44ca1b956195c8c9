#include "daemon/ops/search/settle.h"

#include "daemon/ops/search/answers.h"

/* What a subgroup gets through in a few milliseconds. Besides its columns, a row costs a wait for
 * memory at each level of the heap. */
static uint64_t budget_of(const struct run *run, const struct search *search, uint64_t subgroup)
{
    const uint64_t columns = min_u64(search->queries.columns, SLAB_COLUMNS),
                   levels = 64 - __builtin_clzll(search->k);
    const uint64_t budget = run->device->is_gpu
                                ? (subgroup << 17) / (columns + 8 * subgroup * levels)
                                : (1 << 23) / (columns + 16 * levels);
    return max_u64(budget / (run->device->has_fp64 ? 1 : SOFT_FLOAT64_COST), 4);
}

struct settler settler_new(const struct run *run, const struct searcher *s,
                           const struct kernel_source *source, uint64_t rows, uint64_t segments)
{
    const struct search *search = &s->search;
    struct settler settler = {searcher_judging(run, s, source, segments),
                              rows * ceil_div(search->queries.columns, SLAB_COLUMNS) + search->k};
    program_define(&settler.judging.program, OPTION_ONLY_ONE, search->k == 1);
    const uint64_t budget = budget_of(run, search, settler.judging.subgroup);
    settler.budget = budget < settler.most_work ? budget : 0;
    return settler;
}

uint64_t settler_query_bytes(const struct settler *settler, const struct search *search)
{
    return search->k * sizeof(double) + (settler->budget ? 2 * BOOKMARK_BYTES : 0);
}

void settler_take_room(struct run *run, struct settler *settler, const struct search *search,
                       uint64_t queries)
{
    if (search->k > 1)
        settler->keys = run_scratch(run, queries * search->k * sizeof(double));
    for (int i = 0; i < 2 && settler->budget; i++)
        settler->bookmarks[i] = run_scratch(run, queries * BOOKMARK_BYTES);
}

/* Each round takes the queries that ran out of budget in the one before. */
void settler_run(struct run *run, struct searcher *s, const struct settler *settler,
                 struct screened screened, struct chunk chunk, struct buffer *index,
                 struct buffer *distance)
{
    const struct search *search = &s->search;
    const struct judging *j = &settler->judging;
    const uint64_t work = settler->budget ? settler->budget : settler->most_work;
    struct settling settling = {chunk.first, search->k,
                                .budget = settler->budget ? settler->budget : UINT32_MAX};
    if (search->visible || search->k + search->exclude_self > search->base.rows.count)
        answers_write_nearest(run, search, &(struct pairs){0}, 0, chunk, index, distance);
    for (uint64_t round = 0, left = chunk.count; left > 0; round++) {
        const bool is_screened = screened.best_two && round == 0;
        FOR_STEPS (step, run, .total = left,
                   .granule = run->device->compute_units * ceil_div(j->group_size, j->subgroup),
                   .bytes =
                       is_screened ? 8.0 * (double)(screened.screen.segments * screened.lanes) : 0,
                   .flops = searcher_judging_flops(s, is_screened ? search->k : work),
                   .worst_flops = searcher_judging_flops(s, work), .kind = is_screened) {
            settling.first = step.first;
            settling.count = step.count;
            RUN_LAUNCH(run, &j->program, &kernel_settle,
                       ceil_div(step.count * j->subgroup, j->group_size), j->group_size,
                       .a = search->queries.buffer, .b = search->base.buffer,
                       .p = search_pair(search), .best_two = screened.best_two,
                       .sizes = screened.query_sizes, .status = s->status, .s = screened.screen,
                       .t = settling, .filter = search_filter(search), .visible = search->visible,
                       .bookmarks = round ? settler->bookmarks[(round - 1) % 2] : NULL,
                       .unfinished = settler->bookmarks[round % 2], .keys = settler->keys,
                       .index = index, .distance = distance);
            if (!screened.best_two)
                search_report(run, search, chunk,
                              ((double)round + (double)(step.first + step.count) / (double)left) /
                                  (double)ceil_div(settler->most_work, work));
        }
        if (!settler->budget)
            return;
        searcher_read_status(run, s);
        if ((left = s->last_status[STATUS_UNFINISHED]))
            searcher_clear_status(run, s, STATUS_UNFINISHED);
    }
}
