/* The one nearest of a few rows, on a GPU. Nothing is packed. */
#include "daemon/ops/primitives/band.h"
#include "daemon/ops/search/judge.h"

struct band {
    struct program program;
    uint64_t queries; /* of a group */
    struct judge judge;
};

static void band_prepare(struct run *run, struct searcher *s)
{
    struct band *band = s->state;
    const struct search *search = &s->search;
    const bool measures = search->distance_dtype == GC_FLOAT32;
    searcher_inspect_base(run, s, 0);
    band->program = rows_program(&source_search_band, s->measure, &search->queries, &search->base);
    band->queries = band_define(&band->program, run->device, s->measure.real, &search->queries,
                                search->base.rows.count, BAND_USUAL_FEW);
    program_define(&band->program, OPTION_SCREEN, SCREEN_DIRECT);
    program_define(&band->program, OPTION_MEASURES, measures);
    band->judge = judge_new(run, s, band->queries, UINT64_MAX, 0, measures);
}

static void band_search(struct run *run, struct searcher *s, struct buffer *index,
                        struct buffer *distance)
{
    const struct band *band = s->state;
    const struct row_set *queries = &s->search.queries, *base = &s->search.base;
    FOR_CHUNKS (chunk, run, s, band->queries, band->judge.chunk_queries) {
        const struct table table = {queries->rows, base->rows, queries->columns, STEP_ARGS(chunk)};
        RUN_LAUNCH(run, &band->program, &kernel_assign_band, ceil_div(chunk.count, band->queries),
                   BAND_GROUP, .a = queries->buffer, .b = base->buffer, .t = table,
                   .status = s->status, .ambiguous = band->judge.ambiguous, .index = index,
                   .distance = distance);
        const struct screen screen = {chunk.first, chunk.count};
        judge_ambiguous(run, s, &band->judge, screen, (struct chunk){0, chunk.count}, index,
                        distance);
        judge_finish(run, s, &band->judge, screen, index, distance);
    }
}

static const char *band_unsupported(const struct plan *plan, const struct device *device)
{
    const char *reason = search_shape_of(plan).base_rows > MOST_SEGMENT_ROWS
                             ? "there are over 8192 centroids"
                             : search_few_unsupported(plan, device);
    return reason ? reason : search_direct_unsupported(plan, device);
}

const struct search_variant search_band = {
    .variant =
        {
            .name = "band",
            .help = "for GPUs and a few centroids: the metric itself, from local memory",
            .group_size = BAND_GROUP,
            .local_bytes = BAND_LOCAL_BYTES,
            .unsupported = band_unsupported,
        },
    .screen = SCREEN_DIRECT,
    .is_for_gpus = true,
    .state_bytes = sizeof(struct band),
    .prepare = band_prepare,
    .search = band_search,
};
