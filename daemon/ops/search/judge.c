#include "daemon/ops/search/judge.h"

#define USUAL_LIST_BYTES 128 /* with longer lists, not all of a chunk has room at once */

struct judge judge_new(struct run *run, const struct searcher *s, uint64_t block, uint64_t most,
                       uint64_t segment_rows, bool screen_measures)
{
    const uint64_t list_bytes = segment_rows / 8, share = min_u64(list_bytes, USUAL_LIST_BYTES);
    const uint64_t queries =
        search_chunk_queries(run, s, block, share + AMBIGUOUS_QUERY_BYTES,
                             min_u64(most, search_cached_queries(run->device)));
    struct judge judge = {searcher_judging(run, s, &source_search_judge, 1), queries, queries,
                          screen_measures};
    judge.ambiguous = run_scratch(run, queries * AMBIGUOUS_QUERY_BYTES);
    if (list_bytes > share)
        judge.listed_queries =
            search_chunk_queries(run, s, block, list_bytes + list_bytes / 8, queries);
    if (list_bytes)
        judge.candidates = run_scratch(run, judge.listed_queries * list_bytes);
    return judge;
}

#define JUDGE_ARGS                                                                                 \
    .a = search->queries.buffer, .b = search->base.buffer, .p = search_pair(search),               \
    .status = s->status, .index = index, .distance = distance

void judge_ambiguous(struct run *run, const struct searcher *s, const struct judge *judge,
                     struct screen screen, struct chunk some, struct buffer *index,
                     struct buffer *distance)
{
    const struct search *search = &s->search;
    const struct judging *j = &judge->judging;
    const uint64_t groups = ceil_div(some.count * j->subgroup, j->group_size);
    RUN_LAUNCH(run, &j->program, &kernel_judge_candidates,
               min_u64(groups, 64 * run->device->compute_units), j->group_size, JUDGE_ARGS,
               .s = screen, .ambiguous = judge->ambiguous, .candidates = judge->candidates,
               STEP_ARGS(some));
}

void judge_finish(struct run *run, const struct searcher *s, const struct judge *judge,
                  struct screen screen, struct buffer *index, struct buffer *distance)
{
    const struct search *search = &s->search;
    const struct judging *j = &judge->judging;
    FOR_STEPS (step, run, .total = distance && !judge->screen_measures ? screen.queries : 0,
               .granule = j->group_size * run->device->compute_units,
               .bytes = 4.0 * (double)search->queries.columns + 16) {
        struct screen part = screen;
        part.first_query += step.first, part.queries = step.count;
        RUN_LAUNCH(run, &j->program, &kernel_measure_nearest,
                   ceil_div(step.count * j->subgroup, j->group_size), j->group_size, JUDGE_ARGS,
                   .s = part);
    }
    if (screen.first_query + screen.queries < search->queries.rows.count)
        searcher_clear_status(run, s, STATUS_AMBIGUOUS);
}
