#include "daemon/ops/distance/distance.h"

#define MOST_WHOLE_COLUMNS (UINT64_C(1) << 18) /* which keeps a group's work short */

static int distance_check(struct plan *plan, struct gc_error *err)
{
    const struct gc_distance_args *args = &plan->args->distance;
    const struct gc_layout *points = &args->points.layout, *centroids = &args->centroids.layout;
    if (rows_check("points", points, "centroids", centroids, err) < 0)
        return err->code;
    const enum gc_dtype real = rows_real_type(points, centroids);
    snprintf(plan->flavour, sizeof plan->flavour, "%s", gc_metric_names[args->metric]);
    plan->needs_fp64 = real == GC_FLOAT64;
    plan->bytes = (double)(gc_layout_bytes(points) + gc_layout_bytes(centroids));
    plan->product_flops = 2 * (double)gc_layout_count(points) * (double)centroids->shape[0];
    plan->flops = metric_flops(args->metric) / 2 * plan->product_flops;
    plan_output(plan, 0, real, 2, (uint64_t[]){points->shape[0], centroids->shape[0]});
    return 0;
}

#define SMALL_TABLE_BYTES MIB /* which is looked through sooner than the host gets an answer */

struct work distance_work(struct measure measure, struct row_set a, struct row_set b,
                          struct buffer *out, const uint64_t *knobs)
{
    return (struct work){
        measure,
        a,
        b,
        out,
        knobs,
        .table = {a.rows, b.rows, a.columns, b.rows.count, 1},
        .pair_flops = metric_flops(measure.metric) * (double)a.columns,
        .a_row_bytes = (double)(a.columns * gc_dtype_size(a.layout->dtype)),
        .real_bytes = (double)gc_dtype_size(measure.real),
    };
}

struct work distance_larger_first(struct work work)
{
    if (work.b.rows.count <= work.a.rows.count)
        return work;
    struct work swapped = distance_work(work.measure, work.b, work.a, work.out, work.knobs);
    swapped.table.a_stride = work.table.b_stride;
    swapped.table.b_stride = work.table.a_stride;
    swapped.is_progress = work.is_progress;
    return swapped;
}

static void distance_run(struct run *run, const struct call *call)
{
    const struct measure measure = {call->plan->args->distance.metric, call->out[0].layout->dtype};
    struct row_set points = row_set_of("points", call->in[0]);
    struct row_set centroids = row_set_of("centroids", call->in[1]);
    rows_inspect(run, measure, &points);
    rows_inspect(run, measure, &centroids);

    table_filler *fill = ((const struct distance_variant *)call->variant)->fill;
    struct work work = distance_work(measure, points, centroids, call->out[0].buffer, call->knobs);
    const struct view *in = call->in;
    work.is_progress = true;
    work.has_small_table =
        view_full_size(in[0], view_full_size(in[1], gc_layout_bytes(call->out[0].layout))) <=
        max_u64(view_full_size(in[0], rows_bytes(&points)) +
                    view_full_size(in[1], rows_bytes(&centroids)),
                SMALL_TABLE_BYTES);
    if (points.columns > MOST_WHOLE_COLUMNS)
        distance_in_slices(run, &work, fill);
    else
        fill(run, work);
    distance_redo_out_of_range(run, &work);
}

static struct features distance_features(const struct plan *plan)
{
    const struct gc_layout *points = &plan->args->distance.points.layout;
    const uint64_t *shape = plan->outputs[0].layout.shape;
    return (struct features){{{"points", (double)shape[0]},
                              {"centroids", (double)shape[1]},
                              {"few", (double)min_u64(shape[0], shape[1])},
                              {"many", (double)max_u64(shape[0], shape[1])},
                              {"columns", (double)points->shape[1]},
                              {"column_major", points->column_major}}};
}

static const struct variant *const variants[] = {
    &distance_band.variant,     &distance_stream.variant,
    &distance_split.variant,    &distance_tensor.variant,
    &distance_tiled.variant,    &distance_lanes.variant,
    &distance_plain.variant,    &distance_local.variant,
    &distance_constant.variant, NULL};
static const struct family distance_family = {"distance", variants, distance_features};

const struct op op_distance = {&gc_method_distance, &distance_family, distance_check, distance_run,
                               &distance_test};
