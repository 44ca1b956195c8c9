/* No screen: every pair is judged. */
#include "daemon/ops/search/candidates.h"
#include "daemon/ops/search/settle.h"

#define SEGMENT_ROWS 64
#define LANES 16

struct plain {
    struct settler settler;
    struct lister lister;     /* by radius, in place of that */
    struct screened screened; /* as if every group were crowded */
    uint64_t chunk_queries;
};

static void plain_prepare(struct run *run, struct searcher *s)
{
    struct plain *p = s->state;
    const struct search *search = &s->search;
    searcher_inspect_base(run, s, 0);
    if (search->collector) {
        p->screened =
            (struct screened){{.segments = ceil_div(search->base.rows.count, SEGMENT_ROWS),
                               .segment_rows = SEGMENT_ROWS},
                              LANES};
        p->chunk_queries = search_chunk_queries(run, s, 1, lister_query_bytes(run, s, &p->screened),
                                                search_cached_queries(run->device));
        lister_prepare(run, s, &p->lister, &p->screened, p->chunk_queries);
        return;
    }
    p->settler = settler_new(run, s, &source_search_plain, search->base.rows.count, 0);
    program_define(&p->settler.judging.program, OPTION_SLAB,
                   search->queries.columns > SLAB_COLUMNS ? SLAB_COLUMNS : 0);
    p->chunk_queries = search_chunk_queries(run, s, 1, settler_query_bytes(&p->settler, search),
                                            search_cached_queries(run->device));
    settler_take_room(run, &p->settler, search, p->chunk_queries);
}

static void plain_search(struct run *run, struct searcher *s, struct buffer *index,
                         struct buffer *distance)
{
    struct plain *p = s->state;
    const uint64_t queries = s->search.queries.rows.count;
    for (uint64_t first = 0; first < queries && run_ok(run); first += p->chunk_queries) {
        const struct chunk chunk = {first, min_u64(p->chunk_queries, queries - first)};
        if (s->search.collector) {
            lister_count(run, s, &p->lister, &p->screened, chunk);
            lister_settle(run, s, &p->lister, &p->screened, chunk, NULL, NULL);
        } else {
            settler_run(run, s, &p->settler, p->screened, chunk, index, distance);
        }
    }
}

const struct search_variant search_plain = {
    .variant =
        {
            .name = "plain",
            .help = "judges every pair in float64",
            .unsupported = search_pairs_unsupported,
        },
    .screen = SCREEN_NONE,
    .state_bytes = sizeof(struct plain),
    .prepare = plain_prepare,
    .search = plain_search,
};
