/* Greedy k-means++ (Arthur and Vassilvitskii): each centre is the best of a few points, drawn in
 * proportion to their cost. Many centres share a pass over the points, since they are chosen on a
 * sample; docs/search.md gives the method. The kernel's half is kernels/kmeans/seed.cl. */
#include "daemon/ops/kmeans/draw.h"
#include "daemon/ops/kmeans/gather.h"

#include <math.h>

#define SAMPLE_A_CENTRE 8
#define LEAST_SAMPLE 4096
#define MOST_SAMPLE (1 << 17)
#define MOST_CANDIDATES 1024
/* These do not go by the budget, which must not change the answer. */
#define SAMPLE_BYTES (64 * MIB)
#define TABLE_BYTES (32 * MIB)
#define LANES 16
#define USEFUL_SHARE 0.25 /* of a sample's cost, under which another is drawn */
#define EXACT_SHARE                                                                                \
    0x1p-60 /* the same, if it has every point, so that float32 is the only limit                  \
             */

struct seeder {
    const struct clusters *c;
    unsigned short *random;
    struct row_set points; /* of this problem */
    uint64_t first_row, k, trials;
    uint32_t *centres;
    uint64_t count, measured; /* of the centres; the second have had their pass */
    double *distances;        /* of each point to the nearest of those */

    uint64_t most_sample, most_candidates;
    struct buffer *rows, *candidate_rows, *table, *factors, *costs, *candidates, *chosen, *picks;
    uint32_t *host_rows, *host_picks, *host_chosen;
    float *host_costs, *unseen;
    void *host_factors;
    double *sums;
    struct trial *host_candidates;
};

struct sample {
    uint64_t count, padded;
    double least_total;
};

static double cost_of(const struct seeder *s, uint64_t i)
{
    const double weight = clusters_weight(s->c, s->first_row + i), distance = s->distances[i];
    return weight > 0 ? weight * distance * (s->c->metric == GC_COSINE ? 1 : distance) : 0;
}

static void take_distances(struct run *run, const struct seeder *s, const struct row_set *points,
                           const struct row_set *centres)
{
    const struct clusters *c = s->c;
    const uint64_t count = points->rows.count;
    const int mark = run->scratch_count;
    void *found = run_host(run, count * gc_dtype_size(c->real));
    /* There are no labels or costs yet. */
    gather_call(run, &op_nearest, c->metric, points, centres, 1,
                (struct buffer *[]){c->labels, c->costs});
    run_read(run, found, c->costs, 0, count * gc_dtype_size(c->real));
    FOR_ON_HOST (i, run, count) {
        const double distance = c->real == GC_FLOAT32 ? ((float *)found)[i] : ((double *)found)[i];
        double *least = &s->distances[points->first_row + i];
        *least = s->measured == 0 || distance < *least ? distance : *least;
    }
    run_release(run, mark);
}

/* One pass over the points, for the centres that have not had one. */
static void measure(struct run *run, struct seeder *s)
{
    struct gc_layout layout;
    const struct row_set centres =
        gathered_set(s->c, s->rows, max_u64(s->count - s->measured, 1), &layout);
    gather_from_host(run, s->c, s->centres + s->measured, centres.rows.count, s->rows);
    FOR_PIECES (piece, run, rows_in_pieces(run, &s->points, 1)) {
        const struct row_set points = rows_of_piece(&s->points, &piece);
        take_distances(run, s, &points, &centres);
    }
    FOR_ON_HOST (centre, run, s->count - s->measured)
        s->distances[s->centres[s->measured + centre] - s->first_row] = 0;
    s->measured = s->count;
}

static void add_to_sample(const struct seeder *s, uint64_t place, uint64_t i, double cost,
                          double chance)
{
    const double factor = (s->c->metric == GC_COSINE ? cost : sqrt(cost)) / s->distances[i];
    s->host_rows[place] = s->first_row + i;
    s->host_costs[place] = (float)cost;
    s->unseen[place] = (float)(1 - chance);
    if (s->c->real == GC_FLOAT32)
        ((float *)s->host_factors)[place] = (float)factor;
    else
        ((double *)s->host_factors)[place] = factor;
}

/* The points' costs are laid end to end and cut into equal shares, and one point is drawn from
 * each. So each stands for one share, or for itself if it is larger. */
static struct sample draw_sample(struct run *run, const struct seeder *s)
{
    const uint64_t n = s->points.rows.count;
    uint64_t costly = 0, drawn = 0;
    double total = 0, before = 0;
    FOR_ON_HOST (i, run, n) {
        total += cost_of(s, i);
        costly += cost_of(s, i) > 0;
    }
    if (!isfinite(total))
        clusters_refuse_range(run);
    const bool has_all = costly <= s->most_sample;
    const double shares = (double)s->most_sample;
    struct sample sample = {.least_total = shares * (has_all ? EXACT_SHARE : USEFUL_SHARE)};
    double next = run_ok(run) ? erand48(s->random) : 0;
    FOR_ON_HOST (i, run, costly ? n : 0) {
        const double share = cost_of(s, i) / total * shares;
        before += share;
        if (share == 0 || (!has_all && (next >= before || drawn == s->most_sample)))
            continue;
        add_to_sample(s, sample.count++, i, has_all ? share : fmax(share, 1),
                      has_all ? 1 : fmin(share, 1));
        while (!has_all && next < before && ++drawn < s->most_sample)
            next = (double)drawn + erand48(s->random);
    }
    for (sample.padded = sample.count; sample.padded % LANES; sample.padded++)
        add_to_sample(s, sample.padded, s->host_rows[0] - s->first_row, 0, 1);
    return sample;
}

/* Early centres change the costs so much that most candidates would be passed over. */
static uint64_t draw_candidates(struct run *run, const struct seeder *s, struct sample sample)
{
    const uint64_t centres = min_u64(max_u64(s->count, 8), s->k - s->count);
    const uint64_t count = min_u64((centres + centres / 2) * s->trials, s->most_candidates);
    double total = 0;
    FOR_ON_HOST (i, run, sample.count)
        s->sums[i] = total += s->host_costs[i];
    if (run_ok(run) && !(total > sample.least_total))
        return 0;
    FOR_ON_HOST (i, run, count) {
        const uint32_t point = s->host_picks[i] = draw_by_sums(s->sums, sample.count, s->random);
        s->host_candidates[i] = (struct trial){
            point, (float)erand48(s->random) * s->host_costs[point], s->unseen[point]};
    }
    return count;
}

/* Returns how many centres it found. */
static uint64_t choose(struct run *run, struct seeder *s, struct sample sample, uint64_t wanted)
{
    const struct clusters *c = s->c;
    const uint64_t count = draw_candidates(run, s, sample);
    if (count == 0 || sample.count == 0)
        return 0;
    struct gc_layout layouts[2];
    const struct row_set rows = gathered_set(c, s->rows, sample.padded, &layouts[0]);
    const struct row_set candidates = gathered_set(c, s->candidate_rows, count, &layouts[1]);
    run_write_later(run, s->picks, 0, s->host_picks, count * sizeof *s->host_picks);
    run_write_later(run, s->candidates, 0, s->host_candidates, count * sizeof *s->host_candidates);
    gather_rows(run, &rows, c->real, (struct choice){s->picks, count}, s->candidate_rows);
    gather_call(run, &op_distance, c->metric, &candidates, &rows, 0, &s->table);

    /* One group waits for all the loads, so it is as large as its sums leave room for. */
    const uint64_t most_trials = round_up(s->trials, 8);
    const uint64_t most =
        min_u64(run->device->local_bytes / (5 * most_trials), run->device->max_group_size);
    const uint64_t group_size =
        c->in_groups ? min_u64(run->device->ptx_level ? 1024 : 256, floor_pow2(most)) : 1;
    const struct choosing choosing = {sample.padded, count, s->trials, wanted,
                                      (float)sample.least_total};
    struct program program =
        rows_program(&source_kmeans_seed, (struct measure){c->metric, c->real}, &rows, &rows);
    program_define(&program, OPTION_GROUP, group_size);
    program_define(&program, OPTION_MOST_TRIALS, most_trials);
    program_define(&program, OPTION_LANES, c->in_groups ? 4 : LANES);
    RUN_LAUNCH(run, &program, &kernel_choose_centres, 1, group_size, .table = s->table,
               .factors = s->factors, .candidates = s->candidates, .c = choosing, .costs = s->costs,
               .chosen = s->chosen);
    run_read_later(run, s->host_costs, s->costs, 0, sample.padded * sizeof(float));
    run_read(run, s->host_chosen, s->chosen, 0, (count / s->trials + 1) * sizeof(uint32_t));
    /* A device that is about to fail its self-test may have written anything. */
    const uint64_t found =
        run_ok(run) ? min_u64(s->host_chosen[0], min_u64(wanted, count / s->trials)) : 0;
    FOR_ON_HOST (i, run, found)
        s->centres[s->count++] = s->host_rows[s->host_chosen[1 + i] % sample.count];
    return found;
}

/* Returns whether it found any, which it does unless every point that has weight is a centre. */
static bool choose_on_a_sample(struct run *run, struct seeder *s)
{
    measure(run, s);
    struct sample sample = draw_sample(run, s);
    if (run->is_sizing)
        sample.padded = s->most_sample;
    if (sample.padded == 0)
        return false;
    gather_from_host(run, s->c, s->host_rows, sample.padded, s->rows);
    run_write_later(run, s->factors, 0, s->host_factors, sample.padded * gc_dtype_size(s->c->real));
    run_write_later(run, s->costs, 0, s->host_costs, sample.padded * sizeof(float));
    const bool has_all = sample.least_total < 1;
    const uint64_t end = min_u64(s->k, s->count + s->most_sample / (has_all ? 1 : SAMPLE_A_CENTRE));
    while (s->count < end && choose(run, s, sample, end - s->count) > 0)
        continue;
    return s->count > s->measured;
}

static void make_room(struct run *run, struct seeder *s)
{
    const uint64_t size = gc_dtype_size(s->c->real), row_bytes = s->points.columns * size;
    const uint64_t wanted =
        min_u64(clamp_u64(SAMPLE_A_CENTRE * s->k, LEAST_SAMPLE, MOST_SAMPLE), s->points.rows.count);
    const uint64_t sample = s->most_sample =
        round_up(clamp_u64(SAMPLE_BYTES / row_bytes, 1, wanted), LANES);
    const uint64_t candidates = s->most_candidates =
        max_u64(min_u64(TABLE_BYTES / max_u64(sample * size, 2 * row_bytes),
                        min_u64(MOST_CANDIDATES, 2 * s->k * s->trials)),
                s->trials);
    s->distances = run_host(run, s->points.rows.count * sizeof(double));
    s->rows = run_scratch(run, sample * row_bytes);
    s->candidate_rows = run_scratch(run, candidates * row_bytes);
    s->table = run_scratch(run, candidates * sample * size);
    s->factors = run_scratch(run, sample * size);
    s->costs = run_scratch(run, sample * sizeof(float));
    s->candidates = run_scratch(run, candidates * sizeof(struct trial));
    s->picks = run_scratch(run, candidates * sizeof(uint32_t));
    s->chosen = run_scratch(run, (candidates + 1) * sizeof(uint32_t));
    /* One block, since a run has only so many places for scratch. */
    char *host = run_host(run, sample * 28 + candidates * 20 + 4);
    if (!host)
        return;
    s->sums = (double *)host;
    s->host_factors = s->sums + sample;
    s->host_costs = (float *)(s->sums + 2 * sample);
    s->unseen = s->host_costs + sample;
    s->host_rows = (uint32_t *)(s->unseen + sample);
    s->host_picks = s->host_rows + sample;
    s->host_chosen = s->host_picks + candidates;
    s->host_candidates = (struct trial *)(s->host_chosen + candidates + 1);
}

void clusters_seed_greedily(struct run *run, const struct clusters *c, uint64_t problem,
                            unsigned short random[3], uint32_t *rows)
{
    const int mark = run->scratch_count;
    const uint64_t n = clusters_n(c), k = clusters_k(c);
    struct seeder s = {c, random, c->points, problem * n, k, 2 + (uint64_t)log((double)k), rows, 1};
    struct gc_layout layout;
    if (run_ok(run))
        rows[0] = s.first_row + draw_one(run, c, problem, random);
    if (k == 1)
        return;
    if (c->problem_count > 1) {
        s.points = gathered_set(c, run_scratch(run, n * c->points.columns * gc_dtype_size(c->real)),
                                n, &layout);
        gather_rows(run, &c->points, c->real, (struct choice){NULL, n, s.first_row},
                    s.points.buffer);
    }
    make_room(run, &s);
    while (s.count < k && choose_on_a_sample(run, &s))
        continue;
    FOR_ON_HOST (i, run, k - s.count)
        rows[s.count + i] = rows[0];
    run_release(run, mark);
}
