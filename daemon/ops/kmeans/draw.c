#include "daemon/ops/kmeans/draw.h"

#include <math.h>

#define SPARE_DRAWS 64

uint64_t draw_by_sums(const double *sums, uint64_t count, unsigned short random[3])
{
    const double total = sums[count - 1],
                 place = fmin(erand48(random) * total, nextafter(total, 0));
    uint64_t low = 0;
    for (uint64_t high = count - 1; low < high;) {
        const uint64_t middle = (low + high) / 2;
        if (sums[middle] > place)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

uint64_t draw_one(struct run *run, const struct clusters *c, uint64_t problem,
                  unsigned short random[3])
{
    const uint64_t n = clusters_n(c);
    double left = erand48(random) * c->problems[problem].total_weight;
    uint64_t found = c->weights ? 0 : (uint64_t)left;
    FOR_ON_HOST (i, run, c->weights && left >= 0 ? n : 0)
        if (c->host_weights[problem * n + i] > 0) {
            found = i;
            left -= c->host_weights[problem * n + i];
        }
    return found;
}

/* A row that is drawn twice is drawn again. Once that is common, the sums are made anew without
 * those that are taken. Rows of equal weight need no sums at first. */
void clusters_seed_randomly(struct run *run, const struct clusters *c, uint64_t problem,
                            unsigned short random[3], uint32_t *rows)
{
    const uint64_t n = clusters_n(c), k = clusters_k(c), first = problem * n;
    const int mark = run->scratch_count;
    bool *is_taken = run_host(run, n);
    double *sums = run_host(run, n * sizeof *sums);
    uint64_t count = 0;
    for (bool by_sums = c->weights; count < k && run_ok(run); by_sums = true) {
        double total = 0;
        FOR_ON_HOST (i, run, by_sums ? n : 0)
            sums[i] = total += is_taken[i] ? 0 : clusters_weight(c, first + i);
        if (by_sums && total == 0)
            break;
        const uint64_t draws = 2 * (k - count) + SPARE_DRAWS;
        FOR_ON_HOST (draw, run, count < k ? draws : 0) {
            const uint64_t i =
                by_sums ? draw_by_sums(sums, n, random) : (uint64_t)(erand48(random) * (double)n);
            if (!is_taken[i])
                rows[count++] = first + i;
            is_taken[i] = true;
        }
    }
    FOR_ON_HOST (i, run, k - count)
        rows[count + i] = rows[0];
    run_release(run, mark);
}
