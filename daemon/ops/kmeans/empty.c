/* Giving the farthest points to the clusters that are empty. */
#include "daemon/ops/kmeans/clusters.h"

#define ROWS_A_READ (UINT64_C(1) << 18)

/* The kernel's half is `relabel`, in kernels/kmeans/update.cl. */
struct far_point {
    uint64_t row;
    union {
        double distance;
        uint64_t label; /* once it has been given one */
    };
};

static bool is_farther(struct far_point a, struct far_point b)
{
    return a.distance > b.distance || (a.distance == b.distance && a.row < b.row);
}

/* The heap has its nearest point on top. */
static void replace_top(struct far_point *heap, uint64_t count, struct far_point point)
{
    uint64_t at = 0;
    for (uint64_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_farther(heap[child], heap[child + 1]);
        if (!is_farther(point, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = point;
}

/* Leaves the farthest first. Places that no point takes keep their distance of 0. */
static double find_farthest(struct run *run, const struct clusters *c, uint64_t problem,
                            struct far_point *farthest, uint64_t count)
{
    const uint64_t n = clusters_n(c), end = (problem + 1) * n;
    double *distances = run_host(run, min_u64(n, ROWS_A_READ) * sizeof *distances), cost = 0;
    for (uint64_t first = problem * n; first < end && run_ok(run); first += ROWS_A_READ) {
        const uint64_t rows = min_u64(end - first, ROWS_A_READ);
        run_read(run, distances, c->costs, first * sizeof *distances, rows * sizeof *distances);
        for (uint64_t i = 0; i < rows; i++) {
            const double weight = clusters_weight(c, first + i);
            cost += weight > 0 ? weight * distances[i] : 0;
            if (weight > 0 && distances[i] > farthest->distance)
                replace_top(farthest, count, (struct far_point){first + i, {distances[i]}});
        }
    }
    FOR_ON_HOST (sorted, run, count) {
        const uint64_t last = count - 1 - sorted;
        const struct far_point nearest = farthest[0];
        replace_top(farthest, last, farthest[last]);
        farthest[last] = nearest;
    }
    return cost;
}

double clusters_fill_empty(struct run *run, const struct clusters *c, uint64_t problem)
{
    const uint64_t k = clusters_k(c), first = problem * k;
    uint64_t empty = 0;
    FOR_ON_HOST (label, run, k)
        empty += c->host_changes[first + label].weight == 0;
    if (empty == 0)
        run_fail(run, GC_ERR_DEVICE, "the device has miscounted the empty clusters");
    const int mark = run->scratch_count;
    struct far_point *farthest = run_host(run, empty * sizeof *farthest);
    const double cost = find_farthest(run, c, problem, farthest, empty);
    uint64_t given = 0;
    FOR_ON_HOST (label, run, k) /* a point on its centroid is no use */
        if (c->host_changes[first + label].weight == 0 && farthest[given].distance > 0)
            farthest[given++].label = first + label;

    struct buffer *pairs = run_scratch(run, empty * sizeof *farthest);
    run_write(run, pairs, 0, farthest, empty * sizeof *farthest);
    FOR_STEPS (step, run, .total = given, .granule = ITEM_GROUP, .bytes = 80)
        RUN_LAUNCH(run, &c->program, &kernel_relabel, ceil_div(step.count, ITEM_GROUP), ITEM_GROUP,
                   .pairs = pairs, STEP_ARGS(step), .labels = c->labels);
    run_release(run, mark);
    return cost;
}
