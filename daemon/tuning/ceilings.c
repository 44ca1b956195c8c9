#include "daemon/tuning/ceilings.h"

#include "daemon/device/pin.h"
#include "daemon/log.h"
#include "daemon/ops/primitives/main_loop.h"
#include "kernels.h"

#include <math.h>
#include <sys/mman.h>

#define LAUNCH_NS 2e6  /* long enough to hide a launch's cost, and too short to hold up a job */
#define SLOWEST_NS 5e7 /* a pass that takes longer than this ends the growth of the memory */
#define TRIES 7
#define CHAINS 12
#define ROUNDS 1024
#define TENSOR_FLOPS (2.0 * 16 * 8 * 16 / 32) /* a warp's product, shared out */
#define UPLOAD_BYTES (32 * MIB)

const char *const ceiling_names[] = {
    "launch_us",          "float32_gflops",        "int8_gflops", "float64_gflops", "tensor_gflops",
    "int8_tensor_gflops", "float64_tensor_gflops", "upload_gbps", "copy_gbps",      "read_gbps"};

struct gauge {
    struct meter *meter;
    struct run *run;
    struct buffer *memory;
    struct program program;
    uint64_t group_size, block_bytes, lanes;
};

static struct gc_text key_of(int index)
{
    struct gc_text key = {""};
    if (index < CEILING_NAMED_COUNT)
        gc_append(key.text, sizeof key.text, "%s", ceiling_names[index]);
    else
        gc_append(key.text, sizeof key.text, "read_gbps_in_%d_kib",
                  (int)(LEAST_READ_BYTES / KIB) << (index - CEILING_NAMED_COUNT));
    return key;
}

static int on_pair(void *context, const char *key, const char *value, struct gc_error *err)
{
    struct ceilings *c = context;
    char *end;
    const double number = strtod(value, &end);
    const bool may_be_zero =
        c->measured >= CEILING_FLOAT64 && c->measured <= CEILING_FLOAT64_TENSOR;
    if (c->measured == CEILING_COUNT || strcmp(key, key_of(c->measured).text) != 0 ||
        end == value || *end || !isfinite(number) || number < 0 || (number == 0 && !may_be_zero))
        return gc_fail(err, GC_ERR_INVALID, "%s: '%s' is not expected here", key, value);
    c->values[c->measured++] = number;
    return 0;
}

void ceilings_init(struct ceilings *c, const struct device *device, const char *cache_dir)
{
    *c = (struct ceilings){.record = record_for(device, cache_dir, "ceilings")};
    c->known = record_read(&c->record, on_pair, c) && c->measured == CEILING_COUNT;
    c->measured = 0;
}

/* Returns the time since `started_ns`, once the device is idle; NaN for a spoilt sample. */
static double finish_ns(struct meter *meter, uint64_t started_ns)
{
    struct run *run = &meter->run;
    run_wait(run);
    const double elapsed_ns = (double)(now_ns() - started_ns);
    return !run_ok(run) || meter->between_samples(meter->context, run->err) ? elapsed_ns : NAN;
}

static struct gauge gauge_new(struct meter *meter, uint64_t size_bytes, uint64_t real_bytes)
{
    struct run *run = &meter->run;
    const bool on_gpu = run->device->is_gpu;
    struct gauge g = {meter,
                      run,
                      .program = {&source_tuning_ceilings},
                      on_gpu ? min_u64(256, run->device->max_group_size) : 1,
                      on_gpu ? 16 * KIB : LEAST_READ_BYTES / 2,
                      on_gpu ? 1 : 64 / real_bytes};
    program_define_text(&g.program, OPTION_REAL, real_bytes == 8 ? "double" : "float");
    program_define(&g.program, OPTION_LANES, g.lanes);
    program_define(&g.program, OPTION_GROUP, g.group_size);
    program_define(&g.program, OPTION_BLOCK_BYTES, g.block_bytes);
    program_define(&g.program, OPTION_CHAINS, CHAINS);
    program_define(&g.program, OPTION_ROUNDS, ROUNDS);
    program_define(&g.program, OPTION_HAS_BYTE_DOT, run->device->has_byte_dot);
    run->is_outside_budget = true;
    g.memory = run_scratch(run, size_bytes);
    run_fill(run, g.memory, 0, 0, LEAST_READ_BYTES / 2);
    return g;
}

/* The host's includes the wait for the kernel to start, which is long if other programs are using
 * the device. */
struct launch_time {
    double host_ns, waiting_ns, device_ns;
};

static struct launch_time time_launch(const struct gauge *g, KERNEL_LIKE(kernel_do_nothing) kernel,
                                      uint64_t groups, uint64_t blocks)
{
    struct timing *timing = queue_timing(g->run->queue);
    struct launch_time took = {NAN};
    while (isnan(took.host_ns)) {
        run_wait(g->run);
        timing_clear(timing);
        const uint64_t started_ns = now_ns();
        RUN_LAUNCH(g->run, &g->program, kernel, groups, g->group_size, .memory = g->memory,
                   .blocks = blocks);
        took.host_ns = finish_ns(g->meter, started_ns);
        took.waiting_ns = (double)(int64_t)(timing->events->start_ns - timing->events->queued_ns);
        took.device_ns = (double)max_u64(timing->phase_ns[PHASE_KERNEL], 1);
    }
    return took;
}

/* The most groups that the kernel gets through in a nanosecond. */
static double best_rate(const struct gauge *g, KERNEL_LIKE(kernel_do_nothing) kernel,
                        uint64_t blocks)
{
    uint64_t groups = blocks;
    double best = 0;
    for (int tries = 0; tries < TRIES && run_ok(g->run); tries++) {
        const double elapsed_ns = time_launch(g, kernel, groups, blocks).device_ns;
        best = fmax(best, (double)groups / elapsed_ns);
        if (elapsed_ns < LAUNCH_NS && groups < 1 << 22) {
            groups *= 2;
            tries = 0;
        }
    }
    return best;
}

/* Some waiting is a launch's own, but no more than the rest of it takes. */
static void measure_launch(struct meter *meter, double *us)
{
    const struct gauge g = gauge_new(meter, LEAST_READ_BYTES, 4);
    double best_ns = INFINITY;
    for (int tries = 0; tries < 10 * TRIES; tries++) {
        const struct launch_time took = time_launch(&g, &kernel_do_nothing, 1, 0);
        const double rest_ns = fmax(took.host_ns - took.waiting_ns, took.device_ns);
        best_ns = fmin(best_ns, fmin(took.host_ns, 2 * rest_ns));
    }
    *us = best_ns / 1e3;
}

static double gauge_gflops(const struct gauge *g, KERNEL_LIKE(kernel_do_nothing) kernel,
                           double flops_each)
{
    return flops_each * CHAINS * ROUNDS * (double)(g->lanes * g->group_size) *
           best_rate(g, kernel, g->run->device->compute_units);
}

static double arithmetic_gflops(struct meter *meter, uint64_t real_bytes,
                                KERNEL_LIKE(kernel_do_nothing) kernel, double flops_each)
{
    const struct gauge g = gauge_new(meter, LEAST_READ_BYTES, real_bytes);
    return gauge_gflops(&g, kernel, flops_each);
}

static void measure_float32(struct meter *meter, double *gflops)
{
    *gflops = arithmetic_gflops(meter, 4, &kernel_multiply_add, 2);
}

static void measure_int8(struct meter *meter, double *gflops)
{
    *gflops = arithmetic_gflops(meter, 4, &kernel_multiply_bytes, 8);
}

static void measure_float64(struct meter *meter, double *gflops)
{
    *gflops =
        meter->run.device->has_fp64 ? arithmetic_gflops(meter, 8, &kernel_multiply_add, 2) : 0;
}

static double warpgroup_gflops(struct meter *meter, bool multiplies_bytes)
{
    struct run *run = &meter->run;
    if (warpgroups_unsupported(run->device) || !run_ok(run))
        return 0;
    run_fini(run);
    struct gauge g = gauge_new(meter, LEAST_READ_BYTES, 4);
    g.program.for_sm_90a = true;
    program_define(&g.program, OPTION_IN_WARPGROUPS, 1);
    if (multiplies_bytes)
        program_define(&g.program, OPTION_MULTIPLIES_BYTES, 1);
    const double gflops =
        gauge_gflops(&g, &kernel_multiply_in_warpgroups, TENSOR_FLOPS * (1 + multiplies_bytes));
    if (run->err->code != GC_ERR_UNSUPPORTED)
        return gflops;
    run->err->code = 0; /* the driver does not build it, so no variant will use it */
    return 0;
}

static void measure_tensor(struct meter *meter, double *gflops)
{
    *gflops = meter->run.device->ptx_level >= 80
                  ? arithmetic_gflops(meter, 4, &kernel_multiply_tensors, TENSOR_FLOPS)
                  : 0;
    *gflops = fmax(*gflops, warpgroup_gflops(meter, false));
}

static void measure_int8_tensor(struct meter *meter, double *gflops)
{
    *gflops = warpgroup_gflops(meter, true);
}

static void measure_float64_tensor(struct meter *meter, double *gflops)
{
    *gflops = meter->run.device->ptx_level == 90
                  ? arithmetic_gflops(meter, 8, &kernel_multiply_float64_tensors, TENSOR_FLOPS)
                  : 0;
}

static void measure_upload(struct meter *meter, double *gbps)
{
    struct run *run = &meter->run;
    const uint64_t size = min_u64(UPLOAD_BYTES, run->device->max_buffer_bytes);
    const struct gauge g = gauge_new(meter, size, 4);
    void *host =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (host == MAP_FAILED) {
        run_fail(run, GC_ERR_INTERNAL, "out of host memory");
        return;
    }
    struct pin *pin = pin_new(run->device, host, size);
    *gbps = 0;
    for (int tries = 0; tries < TRIES;) {
        const uint64_t started_ns = now_ns();
        run_write(run, g.memory, 0, host, size);
        const double elapsed_ns = finish_ns(meter, started_ns);
        *gbps = fmax(*gbps, (double)size / elapsed_ns);
        tries += !isnan(elapsed_ns);
    }
    pin_free(pin);
    munmap(host, size);
}

/* Sets the copy rate and all that follow it. */
static void measure_memory(struct meter *meter, double *copy_gbps)
{
    struct run *run = &meter->run;
    double *read_gbps = copy_gbps + 1, *by_size = read_gbps + 1;
    const uint64_t room = min_u64(run->device->memory_bytes / 16, run->device->max_buffer_bytes);
    const uint64_t most =
        clamp_u64(floor_pow2(room), LEAST_READ_BYTES, run->device->is_gpu ? GIB : GIB / 2);
    const struct gauge g = gauge_new(meter, most, 4);
    uint64_t size = LEAST_READ_BYTES / 2;
    *read_gbps = INFINITY;
    for (int i = 0; i < READ_SIZES; i++) {
        if (size < most && (double)size / *read_gbps < SLOWEST_NS) {
            for (uint64_t at = size, piece = min_u64(size, 8 * MIB); at < 2 * size; at += piece) {
                run_fill(run, g.memory, at, 0, piece);
                finish_ns(meter, 0);
            }
            size *= 2;
            *read_gbps =
                (double)g.block_bytes * best_rate(&g, &kernel_read_blocks, size / g.block_bytes);
        }
        by_size[i] = *read_gbps;
    }
    *copy_gbps =
        2 * (double)g.block_bytes * best_rate(&g, &kernel_copy_blocks, size / g.block_bytes / 2);
}

static void remember(const struct ceilings *c)
{
    struct gc_text texts[2 * CEILING_COUNT] = {0};
    const char *pointers[2 * CEILING_COUNT];
    for (size_t i = 0; i < CEILING_COUNT; i++) {
        texts[2 * i] = key_of((int)i);
        gc_append(texts[2 * i + 1].text, sizeof texts->text, "%.17g", c->values[i]);
    }
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        pointers[i] = texts[i].text;
    struct gc_error err;
    if (record_write(&c->record, pointers, COUNT_OF(pointers), &err) < 0)
        log_warning("the ceilings of %s will not be remembered: %s", c->record.device->id,
                    err.message);
}

void ceilings_measure(struct ceilings *c, struct meter *meter)
{
    struct run *run = &meter->run;
    static void (*const stages[])(struct meter *,
                                  double *) = {[CEILING_LAUNCH] = measure_launch,
                                               [CEILING_FLOAT32] = measure_float32,
                                               [CEILING_INT8] = measure_int8,
                                               [CEILING_FLOAT64] = measure_float64,
                                               [CEILING_TENSOR] = measure_tensor,
                                               [CEILING_INT8_TENSOR] = measure_int8_tensor,
                                               [CEILING_FLOAT64_TENSOR] = measure_float64_tensor,
                                               [CEILING_UPLOAD] = measure_upload,
                                               [CEILING_COPY] = measure_memory};
    for (; c->measured < (int)COUNT_OF(stages); c->measured++) {
        stages[c->measured](meter, &c->values[c->measured]);
        run_fini(run);
        if (!run_ok(run))
            return;
    }
    remember(c);
    c->known = true;
    log_info("%s reads at %.0f GB/s and computes at %.0f GFLOP/s", run->device->id,
             c->values[CEILING_READ], c->values[CEILING_FLOAT32]);
}
