#include "daemon/ops/search/judge.h"

struct judge judge_new(struct run *run, const struct searcher *s, uint64_t block,
                       uint64_t segment_rows, bool screen_measures)
{
    const uint64_t queries =
        search_chunk_queries(run, &s->search, block, segment_rows / 8 + AMBIGUOUS_QUERY_BYTES,
                             search_cached_queries(run->device));
    struct judge judge = {searcher_judging(run, s, &source_search_judge, 1), queries,
                          screen_measures};
    judge.ambiguous = run_scratch(run, queries * AMBIGUOUS_QUERY_BYTES);
    if (segment_rows)
        judge.candidates = run_scratch(run, queries * segment_rows / 8);
    return judge;
}

#define JUDGE_ARGS                                                                                 \
    .a = search->queries.buffer, .b = search->base.buffer, .p = search_pair(search),               \
    .status = s->status, .s = screen, .index = index, .distance = distance

void judge_run(struct run *run, const struct searcher *s, const struct judge *judge,
               struct screen screen, struct buffer *index, struct buffer *distance)
{
    const struct search *search = &s->search;
    const struct judging *j = &judge->judging;
    const uint64_t groups = ceil_div(screen.queries * j->subgroup, j->group_size);
    RUN_LAUNCH(run, &j->program, &kernel_judge_candidates,
               min_u64(groups, 64 * run->device->compute_units), j->group_size, JUDGE_ARGS,
               .ambiguous = judge->ambiguous, .candidates = judge->candidates);
    if (distance && !judge->screen_measures)
        RUN_LAUNCH(run, &j->program, &kernel_measure_nearest, groups, j->group_size, JUDGE_ARGS);
    if (screen.first_query + screen.queries < search->queries.rows.count)
        searcher_clear_status(run, s, STATUS_AMBIGUOUS);
}
