#include "client/gcctl/explain.h"

#include "client/gcctl/print.h"

#include <math.h>

#define NEAR_CEILING 0.6

struct figures {
    const char *bound;
    double bytes, flops, share, peak_gbps, peak_gflops, launch_us;
    double wait_us, build_us, kernel_us, transfer_us;
    bool in_cache;
};

static struct figures figures_of(const gc_value *result)
{
    const gc_value *r = gc_get(result, "roofline"), *t = gc_get(result, "timing");
    return (struct figures){
        .bound = gc_text(gc_get(r, "bound")),
        .bytes = gc_real(gc_get(r, "bytes")),
        .flops = gc_real(gc_get(r, "flops")),
        .share = gc_real(gc_get(r, "share")),
        .peak_gbps = gc_real(gc_get(r, "peak_gbps")),
        .peak_gflops = gc_real(gc_get(r, "peak_gflops")),
        .launch_us = gc_real(gc_get(r, "launch_us")),
        .in_cache = gc_int(gc_get(r, "in_cache")),
        .wait_us = gc_real(gc_get(t, "wait_us")),
        .build_us = gc_real(gc_get(t, "build_us")),
        .kernel_us = gc_real(gc_get(t, "kernel_us")),
        .transfer_us = gc_real(gc_get(t, "upload_us")) + gc_real(gc_get(t, "download_us")),
    };
}

static void say_bound(const struct figures *f, FILE *out)
{
    const double intensity = f->flops / fmax(f->bytes, 1), ridge = f->peak_gflops / f->peak_gbps;
    const char *memory = f->kernel_us == 0 ? "transfers" : f->in_cache ? "the cache" : "memory";
    if (strcmp(f->bound, "launch") == 0)
        fprintf(out,
                "This job is bound by launch cost: its %s would take %s at the device's full "
                "speed, and starting any kernel takes %s.\n",
                gc_size_text((uint64_t)f->bytes).text,
                time_text(fmax(f->bytes / f->peak_gbps, f->flops / f->peak_gflops) / 1e3).text,
                time_text(f->launch_us).text);
    else if (strcmp(f->bound, "memory") == 0)
        fprintf(out,
                "This job is bound by %s: it does %.2g FLOP a byte, and arithmetic would be the "
                "limit only past %.3g.\n"
                "It moved its %s at %.0f%% of the ceiling of %.0f GB/s.\n",
                memory, intensity, ridge, gc_size_text((uint64_t)f->bytes).text, 100 * f->share,
                f->peak_gbps);
    else
        fprintf(out,
                "This job is bound by arithmetic: it does %.0f FLOP a byte, and memory would be "
                "the limit only under %.3g.\n"
                "It did its %.2f GFLOP at %.0f%% of the ceiling of %.0f GFLOP/s.\n",
                intensity, ridge, f->flops / 1e9, 100 * f->share, f->peak_gflops);
}

static void say_remedy(const struct figures *f, FILE *out)
{
    if (strcmp(f->bound, "launch") == 0)
        fputs("No kernel can help; put more data in each job, or pipeline the requests.\n", out);
    else if (f->kernel_us > 0 && f->transfer_us > f->kernel_us)
        fprintf(out,
                "Copying to and from the device took %s beside %s of kernels, so keep the arrays "
                "resident, with put and -o @name.\n",
                time_text(f->transfer_us).text, time_text(f->kernel_us).text);
    else if (f->build_us > f->kernel_us + f->transfer_us)
        fprintf(out,
                "Compiling and checking kernels took %s, which the next job of this kind will not "
                "pay.\n",
                time_text(f->build_us).text);
    else if (f->wait_us > f->kernel_us + f->transfer_us)
        fprintf(out, "It waited %s for its turn; --priority high would shorten that.\n",
                time_text(f->wait_us).text);
    else if (f->share < NEAR_CEILING && f->kernel_us > 0)
        fputs("There is room above it: gcctl compare tries the other variants, and gcctl tune "
              "other launch parameters.\n",
              out);
    else
        fprintf(out, "Little more is to be had on this device, except from %s.\n",
                strcmp(f->bound, "memory") == 0 ? "fewer bytes, as with a narrower dtype"
                                                : "fewer rows or columns");
}

void explain(const gc_value *result, FILE *out)
{
    const struct figures f = figures_of(result);
    const gc_value *passes = gc_get(result, "passes");
    const size_t count = gc_length(passes);
    if (count)
        fprintf(out, "A step takes %zu pass%s over memory:\n", count, count > 1 ? "es" : "");
    for (size_t i = 0; i < count; i++)
        fprintf(out, "  %zu. %s\n", i + 1, gc_text(gc_at(passes, i)));
    if (!f.bound) {
        fputs("The device's ceilings are not known. They are measured when the daemon has been "
              "idle for a few seconds, unless measure_ceilings is off.\n",
              out);
    } else if (isnan(f.share)) {
        fputs("Nothing was timed, so there is nothing to explain.\n", out);
    } else {
        say_bound(&f, out);
        say_remedy(&f, out);
    }
}
