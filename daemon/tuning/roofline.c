#include "daemon/tuning/roofline.h"

#include <math.h>

#define CACHE_GAIN 1.2 /* reads must be this much faster than memory's to count as cached */

/* Each byte written is paired with one read, as in a copy. */
static double memory_gbps(const double *values, const struct plan *plan)
{
    const double written = (double)plan_output_bytes(plan);
    const double copied = fmin(2 * written / fmax(plan->bytes, 1), 1);
    return 1 / (copied / values[CEILING_COPY] + (1 - copied) / values[CEILING_READ]);
}

struct roofline roofline_of(const struct ceilings *ceilings, const struct plan *plan,
                            const struct variant *variant, const struct remarks *remarks)
{
    const double times = (double)max_u64(remarks->passes, 1), *values = ceilings->values;
    const enum arithmetic arithmetic = variant ? variant->arithmetic : IN_JOBS_TYPE;
    const double flops =
        (arithmetic >= ON_TENSOR_CORES ? plan->product_flops : plan->flops) - remarks->spared_flops;
    const double bytes = plan->bytes - remarks->spared_bytes;
    struct roofline r = {bytes * times, flops * times};
    if (!ceilings->known)
        return r;
    const int size = (int)fmin(log2(fmax(bytes / LEAST_READ_BYTES, 1)), READ_SIZES - 1);
    const double sized_gbps = values[CEILING_NAMED_COUNT + size];
    r.in_cache = !plan->passes_through && sized_gbps > CACHE_GAIN * values[CEILING_READ];
    r.peak_gbps = plan->passes_through ? values[CEILING_UPLOAD]
                  : r.in_cache         ? sized_gbps
                                       : memory_gbps(values, plan);

    const enum ceiling rates[] = {
        [IN_JOBS_TYPE] = (plan->needs_fp64 || plan->adds_in_fp64) && values[CEILING_FLOAT64] > 0
                             ? CEILING_FLOAT64
                             : CEILING_FLOAT32,
        [IN_FLOAT32] = CEILING_FLOAT32,
        [IN_INT8] = CEILING_INT8,
        [ON_TENSOR_CORES] = CEILING_TENSOR,
        [ON_INT8_TENSOR_CORES] = CEILING_INT8_TENSOR,
        [ON_FLOAT64_TENSOR_CORES] = CEILING_FLOAT64_TENSOR,
    };
    r.peak_gflops = values[rates[arithmetic]];
    r.launch_us = values[CEILING_LAUNCH];
    const double memory_us = r.bytes / r.peak_gbps / 1e3,
                 compute_us = r.flops / r.peak_gflops / 1e3;
    r.least_us = fmax(r.launch_us * times, fmax(memory_us, compute_us));
    r.bound = r.least_us == memory_us ? "memory" : r.least_us == compute_us ? "compute" : "launch";
    return r;
}

/* A fraction of the ceiling: at most 1, since a ceiling is only a measurement. */
static double roofline_share(const struct roofline *r, double took_us)
{
    /* A kernel's own time leaves out the launch, so that is added where it is the ceiling. */
    const bool by_launch = r->bound && strcmp(r->bound, "launch") == 0;
    return r->bound && !isnan(took_us)
               ? fmin(r->least_us / (took_us + (by_launch ? r->least_us : 0)), 1)
               : NAN;
}

void roofline_pack(struct gc_pack *pack, const struct roofline *r, double took_us)
{
    gc_pack_map(pack, "roofline");
    gc_pack_uint(pack, "bytes", (uint64_t)fmin(r->bytes, 0x1p63));
    gc_pack_uint(pack, "flops", (uint64_t)fmin(r->flops, 0x1p63));
    gc_pack_text(pack, "bound", r->bound);
    gc_pack_figure(pack, "share", roofline_share(r, took_us));
    if (r->bound) {
        gc_pack_real(pack, "peak_gbps", r->peak_gbps);
        gc_pack_real(pack, "peak_gflops", r->peak_gflops);
        gc_pack_real(pack, "launch_us", r->launch_us);
        gc_pack_bool(pack, "in_cache", r->in_cache);
    }
    gc_pack_end(pack);
}
