/* A job beside its device's ceilings: which of them it is under, and how near it came. */
#pragma once

#include "daemon/tuning/ceilings.h"

struct roofline {
    double bytes, flops;
    const char *bound; /* NULL while the ceilings are unknown, and then the rest mean nothing */
    double peak_gbps, peak_gflops, launch_us;
    bool in_cache;
    double least_us; /* the time at the ceiling */
};

/* `variant` may be NULL. */
struct roofline roofline_of(const struct ceilings *ceilings, const struct plan *plan,
                            const struct variant *variant, const struct remarks *remarks);

/* Adds the member `roofline`. `took_us` is NaN for a job that did not run. */
void roofline_pack(struct gc_pack *pack, const struct roofline *roofline, double took_us);
