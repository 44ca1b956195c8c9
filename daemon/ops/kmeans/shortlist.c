#include "daemon/ops/kmeans/shortlist.h"

#include "daemon/ops/kmeans/gather.h"
#include "daemon/ops/primitives/elementwise.h"
#include "daemon/ops/primitives/exact.h"

#include <math.h>

#define NEAREST (SHORTLIST_OTHERS + 2)
#define PROBES 256
#define MOST_COLUMNS 65536
#define MOST_LIST_COST 4
#define LEAST_SEARCH_NS 5e5
#define CHUNK_BYTES (32 * MIB)
#define SETTLING_VALUES                                                                            \
    16384.0 /* as many centroid values as it costs to screen, to settle a list */

/* Making a point's list costs this many searches for its nearest. */
static double list_cost(const struct clusters *c)
{
    return 1.25 + SETTLING_VALUES / (double)(c->k * (c->points.columns + 4));
}

struct shortlists shortlists_new(struct run *run, const struct clusters *c, uint64_t full_n)
{
    struct shortlists s = {.most_drift = INFINITY, .gap = NAN, .least_life = 2 * list_cost(c)};
    const double flops = 2.0 * (double)full_n * (double)c->k * (double)(c->points.columns + 4);
    if (!run->device->has_fp64 || c->points.stream || c->problem_count > 1 || c->k / 4 < NEAREST ||
        list_cost(c) > MOST_LIST_COST || c->points.columns > MOST_COLUMNS ||
        estimate_ns(run->device, 0, flops) < LEAST_SEARCH_NS ||
        c->n * SHORTLIST_BYTES >
            min_u64(run->device->budget_bytes / 8, run->device->max_buffer_bytes))
        return s;
    s.lists = run_scratch(run, c->n * SHORTLIST_BYTES);
    s.drifts = run_scratch(run, c->k * sizeof(double));
    s.counts = run_scratch(run, 2 * sizeof(uint32_t));
    s.host_drifts = run_host(run, c->k * sizeof(double));
    return s;
}

void shortlists_forget(struct shortlists *s)
{
    s->most_drift = INFINITY;
    s->are_made = false;
}

/* Under cosine the centroids are unit vectors only to within their rounding. A square that
 * underflows may hide a little too. */
void shortlists_note_move(struct run *run, struct shortlists *s, const struct clusters *c)
{
    s->most_drift = 0;
    FOR_ON_HOST (label, run, s->lists ? c->k : 0) {
        const double moved = clusters_squared_move(c, label);
        s->host_drifts[label] = sqrt(moved) * (1 + 0x1p-20) +
                                (c->metric == GC_COSINE && moved > 0 ? 0x1p-20 : 0x1p-500);
        s->most_drift = fmax(s->most_drift, s->host_drifts[label]);
    }
}

struct lister {
    struct elementwise items;
    uint64_t subgroup;
};

static struct lister lister_new(const struct run *run, const struct clusters *c,
                                const struct row_set *centroids)
{
    struct program program;
    const uint64_t subgroup =
        exact_program(run->device, &source_kmeans_shortlist, c->metric, &c->points, centroids,
                      c->points.columns > 16 ? 8 : 1, &program);
    return (struct lister){elementwise_of(run->device, program, 1, 128), subgroup};
}

/* The nearest centroids of `count` rows, whose distances it returns. All is scratch. */
static struct buffer *find_nearest(struct run *run, const struct clusters *c,
                                   const struct row_set *centroids, struct buffer *rows,
                                   uint64_t count, struct buffer **index)
{
    struct gc_layout layout;
    const struct row_set points = gathered_set(c, rows, count, &layout);
    struct buffer *found[] = { *index = run_scratch(run, count * NEAREST * sizeof(int64_t)),
                               run_scratch(run, count * NEAREST * gc_dtype_size(c->real))};
    gather_call(run, &op_knn, c->metric, &points, centroids, NEAREST, found);
    return found[1];
}

static uint64_t row_bytes(const struct clusters *c)
{
    return c->points.columns * gc_dtype_size(c->real);
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double usual_gap(struct run *run, const struct clusters *c, const struct row_set *centroids)
{
    const int mark = run->scratch_count;
    uint32_t rows[PROBES];
    double found[PROBES * NEAREST], gaps[PROBES];
    for (uint64_t i = 0; i < PROBES; i++)
        rows[i] = (i * c->n / PROBES + i) % c->n;
    struct buffer *points = run_scratch(run, PROBES * row_bytes(c)), *index;
    gather_from_host(run, c, rows, PROBES, points);
    run_read(run, found, find_nearest(run, c, centroids, points, PROBES, &index), 0,
             gc_dtype_size(c->real) * PROBES * NEAREST);
    for (uint64_t i = 0; i < PROBES; i++) {
        const double own = (double)gc_dtype_read(c->real, found, i * NEAREST);
        const double rest = (double)gc_dtype_read(c->real, found, (i + 1) * NEAREST - 1);
        gaps[i] = fmax(c->metric == GC_COSINE ? sqrt(2 * rest) - sqrt(2 * own) : rest - own, 0);
    }
    qsort(gaps, PROBES, sizeof *gaps, ascending);
    run_release(run, mark);
    return gaps[PROBES / 2];
}

/* For the points that are listed, or with no list for all. */
static void make_lists(struct run *run, const struct shortlists *s, const struct clusters *c,
                       const struct row_set *centroids, struct buffer *listed, uint64_t count)
{
    const struct lister l = lister_new(run, c, centroids);
    const uint64_t room =
        min_u64((run->device->is_gpu ? 4 : 1) * CHUNK_BYTES, run->device->budget_bytes / 32);
    const uint64_t most =
        round_up(ceil_div(room, row_bytes(c) + 128), run->device->alignment_bytes);
    for (uint64_t first = 0; first < count && run_makes_pass(run, first); first += most) {
        const int mark = run->scratch_count;
        const uint64_t some = min_u64(most, count - first);
        const struct buffer *rows =
            run_part(run, listed, first * sizeof(uint32_t), some * sizeof(uint32_t));
        struct buffer *points = run_scratch(run, min_u64(ceil_pow2(some), most) * row_bytes(c)),
                      *index;
        gather_rows(run, &c->points, c->real, (struct choice){rows, some, first}, points);
        const struct buffer *distance = find_nearest(run, c, centroids, points, some, &index);
        FOR_STEPS (step, run, .total = some, .granule = l.items.in_group, .bytes = 256)
            RUN_ELEMENTWISE(run, &l.items, &kernel_write_shortlists, step, .index = index,
                            .distance = distance, .rows = rows, .first_row = first, STEP_ARGS(step),
                            .lists = s->lists, .labels = c->labels);
        run_release(run, mark);
    }
}

/* Returns how many points are stale. They are listed in `order`; no sort needs that or `ranks` now.
 */
static uint64_t follow_lists(struct run *run, const struct shortlists *s, const struct clusters *c,
                             const struct row_set *centroids)
{
    const struct lister l = lister_new(run, c, centroids);
    const struct pair_of_sets pair = {c->points.rows, centroids->rows, c->points.columns};
    uint32_t counts[2];
    run_fill(run, s->counts, 0, 0, sizeof counts);
    run_write_later(run, s->drifts, 0, s->host_drifts, c->k * sizeof(double));
    FOR_STEPS (step, run, .total = c->n, .granule = l.items.in_group, .bytes = 4 * SHORTLIST_BYTES)
        RUN_ELEMENTWISE(run, &l.items, &kernel_age_shortlists, step, .labels = c->labels,
                        .drifts = s->drifts, .most_drift = s->most_drift, STEP_ARGS(step),
                        .lists = s->lists, .doubtful = c->ranks, .counts = s->counts);
    run_read(run, counts, s->counts, 0, sizeof counts);
    FOR_STEPS (step, run, .total = counts[0], .granule = l.items.in_group,
               .bytes = 4.0 * (double)row_bytes(c) + 4 * SHORTLIST_BYTES)
        RUN_LAUNCH(run, &l.items.program, &kernel_judge_shortlists,
                   ceil_div(step.count * l.subgroup, l.items.in_group), l.items.group_size,
                   .a = c->points.buffer, .b = centroids->buffer, .p = pair, .doubtful = c->ranks,
                   STEP_ARGS(step), .lists = s->lists, .labels = c->labels, .stale = c->order,
                   .counts = s->counts);
    run_read(run, counts, s->counts, 0, sizeof counts);
    return counts[1];
}

bool shortlists_assign(struct run *run, struct shortlists *s, const struct clusters *c,
                       const struct row_set *centroids)
{
    if (s->lists && run->is_sizing)
        make_lists(run, s, c, centroids, NULL, c->n);
    if (!s->lists || isinf(s->most_drift) || !run_ok(run))
        return false;
    if (isnan(s->gap))
        s->gap = usual_gap(run, c, centroids);
    if (!s->are_made && !(s->most_drift * s->least_life < s->gap))
        return false;
    const uint64_t stale = s->are_made ? follow_lists(run, s, c, centroids) : c->n;
    if (s->are_made && (double)stale * list_cost(c) > (double)c->n &&
        !(s->most_drift * s->least_life < s->gap)) {
        s->are_made = false;
        return false;
    }
    make_lists(run, s, c, centroids, s->are_made ? c->order : NULL, stale);
    s->skipped += c->n - stale;
    return s->are_made = true;
}
