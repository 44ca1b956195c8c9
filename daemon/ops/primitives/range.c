#include "daemon/ops/primitives/range.h"

#include "daemon/ops/primitives/addressing.h"

#include <float.h>
#include <math.h>

#define GPU_GROUP 256

static uint64_t values_each(const struct device *device)
{
    return device->is_gpu ? 16 : 16384;
}

static struct program range_program(const struct device *device, enum gc_dtype dtype)
{
    struct program program = {.source = &source_primitives_range};
    program_define_text(&program, OPTION_BITS, dtype == GC_FLOAT32 ? "uint" : "ulong");
    define_dtype(&program, OPTION_IN, dtype);
    program_define(&program, OPTION_EACH, values_each(device));
    return program;
}

/* CL_FP_DENORM does not show a build option that the driver adds, so the device is tried. */
void range_probe_denormals(struct run *run)
{
    if (run->device->knows_denormals)
        return;
    const struct program program = range_program(run->device, GC_FLOAT32);
    const int mark = run->scratch_count;
    uint32_t bits;
    struct buffer *half = run_scratch(run, sizeof bits);
    RUN_LAUNCH(run, &program, &kernel_halve, 1, 1, .x = FLT_MIN, .out = half);
    run_read(run, &bits, half, 0, sizeof bits);
    run_release(run, mark);
    if (run_ok(run)) {
        run->device->flushes_denormals = bits == 0;
        run->device->knows_denormals = true;
    }
}

static uint64_t bits_of(enum gc_dtype dtype, double size)
{
    uint64_t bits = 0;
    gc_dtype_write(dtype, &bits, 0, fmin(size, dtype == GC_FLOAT32 ? FLT_MAX : DBL_MAX));
    return bits;
}

bool range_is_exceeded(struct run *run, struct range range, enum gc_dtype dtype,
                       const struct buffer *values, uint64_t count)
{
    const size_t size = gc_dtype_size(dtype);
    if (dtype != GC_FLOAT32 && dtype != GC_FLOAT64) {
        const bool has_smaller = range.low > (dtype == GC_FLOAT16 ? 0x1p-24 : 1),
                   has_larger = range.high < ldexp(1, 8 * (int)size);
        if (has_smaller || !has_larger || size < sizeof(int64_t))
            return has_smaller || has_larger;
    }
    if (dtype == GC_FLOAT32 && range.low > 0 && run->device->flushes_denormals)
        range.low = fmax(range.low, FLT_MIN); /* even converting it to float64 would lose it */

    const struct program program = range_program(run->device, dtype);
    const uint64_t group_size =
        run->device->is_gpu ? min_u64(GPU_GROUP, floor_pow2(run->device->max_group_size)) : 1;
    const uint64_t group_values = group_size * values_each(run->device);
    const int mark = run->scratch_count;
    int32_t found;
    struct buffer *flag = run_scratch(run, sizeof found);
    run_fill(run, flag, 0, 0, sizeof found);
    FOR_STEPS (step, run, .total = count, .granule = group_values, .bytes = (double)size)
        RUN_LAUNCH(run, &program, &kernel_find_outside, ceil_div(step.count, group_values),
                   group_size, .values = values, STEP_ARGS(step), .low = bits_of(dtype, range.low),
                   .high = bits_of(dtype, range.high), .found = flag);
    run_read(run, &found, flag, 0, sizeof found);
    run_release(run, mark);
    return found;
}
