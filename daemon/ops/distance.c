#include "daemon/ops/distance.h"

#include "daemon/ops/band.h"
#include "daemon/ops/probe.h"
#include "kernels.h"

#define PLAIN_GROUP 64
#define GPU_GROUP 256
#define CONSTANT_BYTES (64 * KIB) /* the least constant memory that OpenCL allows a device */

/* With no more rows than this on one side, reading the other side is what takes the time. */
#define FEW_ON_GPU 32
#define FEW_BESIDE_TENSOR 16
#define MOST_BESIDE_BAND 48
#define FEW_ON_CPU 12
#define SHORT_ROW 24 /* on a CPU, joining the lanes would cost more than turning such rows */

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

struct work distance_begin(struct run *run, bool larger_first)
{
    const struct gc_distance_args *args = &run->args->distance;
    const struct measure measure = {args->metric, run->plan->outputs[0].layout.dtype};
    struct row_set points = row_set_of("points", &args->points.layout, run->in[0]);
    struct row_set centroids = row_set_of("centroids", &args->centroids.layout, run->in[1]);
    rows_inspect(run, measure, &points);
    rows_inspect(run, measure, &centroids);

    const uint64_t k = centroids.rows.count;
    const bool swap = larger_first && k > points.rows.count;
    struct work work = {measure, swap ? centroids : points, swap ? points : centroids};
    work.table =
        (struct table){work.a.rows, work.b.rows, points.columns, swap ? 1 : k, swap ? k : 1};
    work.pair_flops = metric_flops(measure.metric) * (double)points.columns;
    work.a_row_bytes = (double)(points.columns * gc_dtype_size(work.a.layout->dtype));
    work.real_bytes = (double)gc_dtype_size(measure.real);
    return work;
}

static void run_cells(struct run *run)
{
    const char *kernel = run->variant->detail;
    struct work work = distance_begin(run, false);
    struct program program = rows_program(&kernel_distance_plain, work.measure, &work.a, &work.b);
    program_define(&program, "GROUP", PLAIN_GROUP);
    struct kernel_arg packed = {0};
    if (strcmp(kernel, "distance_constant") == 0)
        packed = (struct kernel_arg)ARG_BUFFER(rows_packed(run, work.measure, &work.b));
    FOR_STEPS (step, run, .total = ceil_div(work.a.rows.count, PLAIN_GROUP) * work.b.rows.count,
               .bytes = PLAIN_GROUP * work.a_row_bytes, .most = 1 << 24, .is_progress = true) {
        set_range(&work, &step);
        RUN_LAUNCH(run, &program, kernel, step.count, PLAIN_GROUP, {TABLE_ARGS(run, work), packed});
    }
}

static const char *constant_lacks(const struct plan *plan, const struct device *device)
{
    const uint64_t cells = gc_layout_count(&plan->args->distance.centroids.layout);
    return cells * gc_dtype_size(plan->outputs[0].layout.dtype) > CONSTANT_BYTES
               ? "the centroids do not fit in 64 KiB of constant memory"
               : NULL;
}

enum { STREAM_DEPTH, STREAM_LOADS };

static void run_stream(struct run *run)
{
    struct work work = distance_begin(run, true);
    const struct buffer *packed = rows_packed(run, work.measure, &work.b);
    const bool column_major = work.a.layout->column_major;
    const uint64_t columns = work.table.columns, k = work.b.rows.count;
    const uint64_t vector =
        pow2_dividing(column_major ? work.a.rows.count : columns, 16 / (uint64_t)work.real_bytes);
    const uint64_t few = min_u64(floor_pow2(2 * k - 1), 8), loads = run->knobs[STREAM_LOADS];
    /* Enough work-items to each row that each has only a few loads to wait for. Each centroid's
     * totals must be joined, so several get a smaller team, if it still reads 64 bytes at once. */
    const uint64_t widest = min_u64(floor_pow2(columns / (vector * loads)), 32);
    const uint64_t team =
        column_major
            ? min_u64(floor_pow2(columns / (8 * loads)), 8)
            : min_u64(max_u64(widest / few, 64 / (vector * (uint64_t)work.real_bytes)), widest);
    const uint64_t group_rows = GPU_GROUP / team * (column_major ? vector : 1);

    struct program program = rows_program(&kernel_distance_stream, work.measure, &work.a, &work.b);
    program_define(&program, "GROUP", GPU_GROUP);
    program_define(&program, "COLUMN_MAJOR", column_major);
    program_define(&program, "VECTOR", vector);
    program_define(&program, "TEAM", team);
    program_define(&program, "FEW", few);
    program_define(&program, "DEPTH", run->knobs[STREAM_DEPTH]);
    FOR_STEPS (step, run, .total = work.a.rows.count, .granule = group_rows,
               .bytes = work.a_row_bytes * (double)ceil_div(k, few), .is_progress = true) {
        set_range(&work, &step);
        for (uint64_t j = 0; j < k; j += few)
            RUN_LAUNCH(run, &program, "distance_stream", ceil_div(step.count, group_rows),
                       GPU_GROUP, {TABLE_ARGS(run, work), ARG_BUFFER(packed), ARG_U64(j)});
    }
}

static bool tensor_applies(const struct plan *plan, const struct device *device)
{
    const uint64_t *shape = plan->outputs[0].layout.shape;
    return !plan->args->distance.points.layout.column_major && shape[0] > shape[1] &&
           !distance_tensor.lacks(plan, device) && distance_tensor.suits(plan, device);
}

static bool stream_suits(const struct plan *plan, const struct device *device)
{
    const uint64_t *shape = plan->outputs[0].layout.shape;
    return min_u64(shape[0], shape[1]) <=
           (tensor_applies(plan, device) ? FEW_BESIDE_TENSOR : FEW_ON_GPU);
}

static void run_band(struct run *run)
{
    struct work work = distance_begin(run, true);
    const double k = (double)work.b.rows.count;
    struct program program = rows_program(&kernel_distance_band, work.measure, &work.a, &work.b);
    /* A row of the table is best written all at once. */
    const uint64_t at_once = BAND_USUAL_FEW * (work.measure.real == GC_FLOAT32 ? 2 : 1);
    const uint64_t band =
        band_define(&program, run->device, work.measure.real, &work.a, work.b.rows.count, at_once);
    FOR_STEPS (step, run, .total = work.a.rows.count, .granule = band,
               .bytes = work.a_row_bytes + k * work.real_bytes, .flops = k * work.pair_flops,
               .is_progress = true) {
        set_range(&work, &step);
        RUN_LAUNCH(run, &program, "distance_band", ceil_div(step.count, band), BAND_GROUP,
                   {TABLE_ARGS(run, work)});
    }
}

static bool band_suits(const struct plan *plan, const struct device *device)
{
    const uint64_t *shape = plan->outputs[0].layout.shape, few = min_u64(shape[0], shape[1]);
    return few > 2 && few <= MOST_BESIDE_BAND &&
           max_u64(shape[0], shape[1]) >= 2 * BAND_GROUP * device->compute_units;
}

static void run_tiled(struct run *run)
{
    struct work work = distance_begin(run, false);
    const uint64_t each = work.measure.real == GC_FLOAT64 ? 4 : 8, tile = 16 * each;
    struct program program = rows_program(&kernel_distance_tiled, work.measure, &work.a, &work.b);
    program_define(&program, "EACH", each);
    program_define(&program, "SLICE", run->knobs[0]);
    program_define(&program, "A_COLUMN_MAJOR", work.a.layout->column_major);
    program_define(&program, "B_COLUMN_MAJOR", work.b.layout->column_major);
    FOR_STEPS (step, run,
               .total = ceil_div(work.a.rows.count, tile) * ceil_div(work.b.rows.count, tile),
               .bytes = (double)(tile * tile) * work.real_bytes,
               .flops = (double)(tile * tile) * work.pair_flops, .is_progress = true) {
        set_range(&work, &step);
        RUN_LAUNCH(run, &program, "distance_tiled", step.count, GPU_GROUP, {TABLE_ARGS(run, work)});
    }
}

static void run_lanes(struct run *run)
{
    const uint64_t block = run->knobs[0];
    const uint64_t *shape = run->plan->outputs[0].layout.shape;
    const bool few = min_u64(shape[0], shape[1]) <= FEW_ON_CPU;
    struct work work = distance_begin(run, few);
    const uint64_t lanes = 64 / (uint64_t)work.real_bytes, k = work.b.rows.count;
    struct program program = rows_program(&kernel_distance_lanes, work.measure, &work.a, &work.b);
    program_define(&program, "LANES", lanes);
    program_define(&program, "BLOCK", block);
    program_define(&program, "SHORT_ROW", SHORT_ROW);
    const uint64_t cores = run->device->compute_units;

    if (few) {
        const struct buffer *packed = rows_packed(run, work.measure, &work.b);
        const char *kernel = work.a.layout->column_major       ? "distance_across"
                             : work.table.columns <= SHORT_ROW ? "distance_turned"
                                                               : "distance_along";
        FOR_STEPS (step, run, .total = work.a.rows.count, .granule = block * cores,
                   .bytes = work.a_row_bytes, .flops = work.pair_flops * (double)k,
                   .is_progress = true) {
            set_range(&work, &step);
            RUN_LAUNCH(run, &program, kernel, ceil_div(step.count, block), 1,
                       {TABLE_ARGS(run, work), ARG_BUFFER(packed)});
        }
        return;
    }
    const double pairs = (double)(min_u64(work.a.rows.count, block) * 2 * lanes);
    FOR_STEPS (step, run, .total = ceil_div(work.a.rows.count, block) * ceil_div(k, 2 * lanes),
               .granule = cores, .bytes = pairs * work.real_bytes, .flops = pairs * work.pair_flops,
               .is_progress = true) {
        set_range(&work, &step);
        RUN_LAUNCH(run, &program, "distance_panels", step.count, 1, {TABLE_ARGS(run, work)});
    }
}

static bool distance_probe(int index, struct probe *probe)
{
    static const struct {
        uint64_t n, k, d;
        bool column_major;
    } cases[] = {
        {301, 3, 37, false}, {301, 3, 37, true}, {131, 67, 19, false}, {131, 67, 50, false}};
    if (index >= (int)COUNT_OF(cases))
        return false;
    const uint64_t n = cases[index].n, k = cases[index].k, d = cases[index].d;
    const bool column_major = cases[index].column_major;
    struct gc_distance_args *args = &probe->args.distance;
    const float *points =
        probe_input(probe, &args->points,
                    (struct gc_layout){.ndim = 2, .shape = {n, d}, .column_major = column_major});
    float *centroids =
        probe_input(probe, &args->centroids, (struct gc_layout){.ndim = 2, .shape = {k, d}});

    if (index == 3) /* a cell that cancels in a product */
        memcpy(centroids, points, d * sizeof *points);

    double *expected = probe_expect(probe, 0, n * k);
    for (uint64_t cell = 0; cell < n * k; cell++)
        for (uint64_t i = cell / k, j = cell % k, c = 0; c < d; c++) {
            const double gap =
                (double)points[column_major ? c * n + i : i * d + c] - centroids[j * d + c];
            expected[cell] += gap * gap;
        }
    probe->tolerance = (double)(d + 2) * 0x1p-23;
    return true;
}

static const struct variant *const variants[] = {
    &(const struct variant){
        .name = "band",
        .help = "for GPUs and some tens of centroids: points pass through local memory",
        .run = run_band,
        .automatic = AUTO_ON_GPU,
        .suits = band_suits,
        .group_size = BAND_GROUP,
        .local_bytes = BAND_LOCAL_BYTES,
    },
    &(const struct variant){
        .name = "stream",
        .help = "for GPUs and a few centroids: wide loads, and a team to each point",
        .run = run_stream,
        .knobs = {[STREAM_DEPTH] = {"depth", {4, 2, 8}}, [STREAM_LOADS] = {"loads", {2, 1, 4, 8}}},
        .automatic = AUTO_ON_GPU,
        .suits = stream_suits,
        .group_size = GPU_GROUP,
    },
    &distance_split,
    &distance_tensor,
    &(const struct variant){
        .name = "tiled",
        .help = "for GPUs and many centroids: tiles of the table held in registers",
        .run = run_tiled,
        .knobs = {{"slice", {8, 16}}},
        .automatic = AUTO_ON_GPU,
        .group_size = GPU_GROUP,
        .local_bytes = 18 * KIB,
    },
    &(const struct variant){
        .name = "lanes",
        .help = "for CPUs: a block of points to each core, in vectors",
        .run = run_lanes,
        .knobs = {{"block", {1024, 256, 512, 4096}}},
        .automatic = AUTO_ON_CPU,
        .lacks = needs_cpu,
    },
    &(const struct variant){
        .name = "plain",
        .help = "one work-item for each distance",
        .run = run_cells,
        .detail = "distance_plain",
        .automatic = AUTO_ON_GPU | AUTO_ON_CPU,
    },
    &(const struct variant){
        .name = "local",
        .help = "plain, with the centroid copied to local memory",
        .run = run_cells,
        .detail = "distance_local",
    },
    &(const struct variant){
        .name = "constant",
        .help = "plain, with the centroids in constant memory",
        .run = run_cells,
        .detail = "distance_constant",
        .lacks = constant_lacks,
    },
    NULL,
};

const struct op op_distance = {&gc_method_distance, distance_check, variants, distance_probe};
