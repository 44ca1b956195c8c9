/* The kernels' half is kernels/kmeans/batch.h. */
#include "daemon/ops/kmeans/batch.h"

#include "daemon/ops/kmeans/gather.h"

#define MOST_COLUMNS 64        /* which stay in registers */
#define MOST_VALUES 65536      /* of a problem's centroids, which bounds a work-item's work */
#define LEAST_TENSOR_COLUMNS 6 /* with fewer, ranking the scores is what takes the time */
#define SEARCH_OVERHEAD_NS 1e5

bool batch_is_of_small_problems(const struct device *device, enum gc_metric metric, uint64_t n,
                                uint64_t k, uint64_t columns)
{
    /* In a few columns a product saves little. */
    const double ns = estimate_ns(device, 0, 3.0 * (double)n * (double)k * (double)columns);
    return metric != GC_COSINE && columns <= MOST_COLUMNS && k * columns <= MOST_VALUES &&
           ns <= (columns <= 16 ? 100 : 1) * SEARCH_OVERHEAD_NS;
}

static bool screens(const struct clusters *c)
{
    return clusters_k(c) >= 3ULL * SCREENED_RUN && c->points.columns >= 3 &&
           c->points.columns <= 16;
}

struct buffer *batch_take_tables(struct run *run, const struct clusters *c)
{
    const uint64_t columns = c->points.columns;
    const uint64_t values =
        round_up(columns, SCREENED_RUN) + round_up(clusters_k(c), PADDED_CENTROIDS) * (columns + 1);
    return c->are_small && screens(c)
               ? run_scratch(run, c->problem_count * values * gc_dtype_size(c->real))
               : NULL;
}

static void assign_at_once(struct run *run, const struct clusters *c,
                           const struct row_set *centroids, struct buffer *tables)
{
    const uint64_t n = clusters_n(c), k = clusters_k(c), columns = c->points.columns;
    const uint64_t group_size = !c->in_groups ? 1 : n < 512 ? 32 : 128;
    const bool in_warps = run->device->ptx_level >= 80 && screens(c) && c->real == GC_FLOAT32 &&
                          columns >= LEAST_TENSOR_COLUMNS;
    const uint64_t together = !c->in_groups ? 16 : columns <= 16 && n >= 128 && !in_warps ? 4 : 1;
    /* After a screen, a GPU's few doubtful points are best taken one by one. */
    const uint64_t lanes = c->in_groups && screens(c) ? 1 : together;
    const uint64_t each = run->device->has_few_registers
                              ? 1
                              : max_u64(together / lanes / (c->real == GC_FLOAT64 ? 2 : 1), 1);
    const uint64_t blocks = ceil_div(n, group_size * lanes * each);
    struct program program =
        rows_program(in_warps ? &source_kmeans_batch_warps : &source_kmeans_batch,
                     (struct measure){GC_SQEUCLIDEAN, c->real}, &c->points, centroids);
    KERNEL_LIKE(kernel_label_batch)
    kernel = in_warps ? &kernel_label_batch_in_warps : &kernel_label_batch;
    program_define(&program, OPTION_COLUMNS, columns);
    program_define(&program, OPTION_GROUP, group_size);
    program_define(&program, OPTION_LANES, lanes);
    if (!in_warps) {
        program_define(&program, OPTION_A_VECTOR, c->in_groups ? rows_vector(&c->points) : 1);
        program_define(&program, OPTION_EACH, each);
        program_define(&program, OPTION_SCREENS, screens(c));
    }
    FOR_STEPS (step, run, .total = tables ? c->problem_count * round_up(k, PADDED_CENTROIDS) : 0,
               .granule = ITEM_GROUP, .bytes = 64.0 * (double)columns)
        RUN_LAUNCH(run, &program, &kernel_centre_batch, ITEM_GROUPS(step.count),
                   .centroids = centroids->buffer, .k = k, STEP_ARGS(step), .tables = tables);
    const double flops = (double)(group_size * lanes * each * k * (3 * columns + 8));
    FOR_STEPS (step, run, .total = blocks * c->problem_count, .granule = run->device->compute_units,
               .flops = flops, .worst_flops = 8 * flops)
        RUN_LAUNCH(run, &program, kernel, step.count, group_size, .a = c->points.buffer,
                   .centroids = centroids->buffer, .tables = tables, .n = n, .k = k,
                   .blocks = blocks, .live = c->live, .first_group = step.first,
                   .labels = c->labels);
}

static void assign_one_by_one(struct run *run, const struct clusters *c,
                              const struct row_set *all_centroids, const bool *is_live)
{
    const uint64_t n = clusters_n(c), k = clusters_k(c);
    const uint64_t row_bytes = c->points.columns * gc_dtype_size(c->real);
    const int mark = run->scratch_count;
    struct gc_layout layouts[2];
    const struct row_set points = gathered_set(c, run_scratch(run, n * row_bytes), n, &layouts[0]);
    const struct row_set centroids =
        gathered_set(c, run_scratch(run, k * row_bytes), k, &layouts[1]);
    struct buffer *found[] = {run_scratch(run, n * sizeof(int64_t)),
                              run_scratch(run, n * sizeof(double))};
    const struct elementwise copier = copier_new(run, &c->points, c->real);
    for (uint64_t p = 0; p < c->problem_count && run_makes_pass(run, p); p++) {
        if (is_live && !is_live[p * k])
            continue;
        gather_rows(run, &c->points, c->real, (struct choice){NULL, n, p * n}, points.buffer);
        gather_rows(run, all_centroids, c->real, (struct choice){NULL, k, p * k}, centroids.buffer);
        gather_call(run, &op_nearest, c->metric, &points, &centroids, 1, found);
        FOR_STEPS (step, run, .total = n, .granule = copier.in_group, .bytes = 16)
            RUN_ELEMENTWISE(run, &copier, &kernel_offset_labels, step, .found = found[0],
                            .first_row = p * n, .first_label = p * k, STEP_ARGS(step),
                            .labels = c->labels);
    }
    run_release(run, mark);
}

void batch_assign(struct run *run, const struct clusters *c, const struct row_set *centroids,
                  const bool *is_live, struct buffer *tables)
{
    if (c->are_small)
        assign_at_once(run, c, centroids, tables);
    else
        assign_one_by_one(run, c, centroids, is_live);
}
