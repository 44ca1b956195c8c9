/* Squared distances from many column-major points to one centroid. */
#include "client/gcctl/studies/study.h"

#include <math.h>

#define POINTS 131072
#define COLUMNS 256
#define MOST_CENTROIDS 1024
#define TILE_CENTROIDS 32 /* a multiple of which leaves no lane idle */

static void set_rows(gc_request *request, const char *name, int64_t count, const float *values)
{
    gc_set_array(request, name, "float32", 2, (int64_t[]){count, COLUMNS}, values);
}

/* With k centroids a point takes 3 k d FLOPs, and 4 (d + k) bytes. */
static int64_t centroids_for(double flops_a_byte)
{
    return (int64_t)fmin(ceil(4 * flops_a_byte * COLUMNS / fmax(3 * COLUMNS - 4 * flops_a_byte, 1)),
                         MOST_CENTROIDS);
}

/* Says how near a job against that many centroids comes to half of float32's peak. */
static void try_many(struct report *report, const char *method, const float *points, int64_t count,
                     double peak_gflops)
{
    gc_request *request = report_request(report, method);
    set_rows(request, "points", POINTS, points);
    set_rows(request, "centroids", count, points);
    study_set_into(request, "distance");
    report_call(report, request);
    const gc_value *result = report_call(report, request);
    study_drop_array(report);
    report_result(report, gc_get(result, "timing"), NULL);
    report_result(report, gc_get(result, "roofline"), NULL);
    if (!result)
        return;
    const double gflops = gc_real(gc_get(result, "roofline.flops")) /
                          gc_real(gc_get(result, "timing.kernel_us")) / 1e3;
    report_finding(report,
                   "With %d centroids and row-major points, %s (variant %s) did %.0f GFLOP/s. That "
                   "is %.0f%% of "
                   "float32's peak, so it %s half.",
                   (int)count, method, gc_text(gc_get(result, "variant")), gflops,
                   100 * gflops / peak_gflops,
                   2 * gflops >= peak_gflops ? "reaches" : "falls short of");
}

void study_centroid(struct report *report)
{
    const float *points = study_values(report, (size_t)POINTS * COLUMNS);
    gc_request *request = study_comparison(report, "distance", 7);
    gc_set_text(request, "variants", "plain,local,constant");
    set_rows(request, "args.points", POINTS, points);
    gc_set_column_major(request, "args.points");
    set_rows(request, "args.centroids", 1, points);
    const gc_value *result = study_show(
        report, request, "131072 column-major points of 256 dimensions, to one centroid");
    if (!result)
        return;
    const gc_value *best = comparison_variant(result, NULL), *roofline = gc_get(best, "roofline");
    const double peak_gbps = gc_real(gc_get(roofline, "peak_gbps")),
                 peak_gflops = gc_real(gc_get(roofline, "peak_gflops"));
    const double intensity =
        gc_real(gc_get(roofline, "flops")) / gc_real(gc_get(roofline, "bytes"));
    const double ridge = peak_gflops / peak_gbps;
    report_finding(report,
                   "With the centroid cached, %s, and %s. The centroid is 1 KiB that every "
                   "work-item reads; the points are 128 MiB that are read once.",
                   study_verdict(result, "local", "plain").text,
                   study_verdict(result, "constant", "plain").text);
    report_finding(
        report,
        "At %.2f FLOP a byte the job is bound by %s. The fastest variant, %s, reached %.0f%% of "
        "that ceiling (%.0f GB/s), which is %.1f%% of the peak of %.0f GFLOP/s.",
        intensity, gc_text(gc_get(roofline, "bound")), name_of(best),
        100 * gc_real(gc_get(roofline, "share")), peak_gbps,
        100 * gc_real(gc_get(best, "gflops")) / peak_gflops, peak_gflops);
    if (strcmp(name_of(best), "plain") != 0)
        report_finding(report, "Against the kernel as one would first write it, %s.",
                       study_verdict(result, name_of(best), "plain").text);
    report_finding(report,
                   "Only more work for each byte raises the share of peak. Memory rules out half "
                   "of it below about "
                   "%d centroids a pass. Past that, the direct formula spends two instructions on "
                   "three FLOPs, where a product, as in nearest, spends one on two.",
                   (int)centroids_for(ridge / 2));
    /* Well past the ridge, since writing the distances lowers memory's ceiling a little. */
    try_many(report, "distance", points,
             (int64_t)round_up(centroids_for(1.5 * ridge), TILE_CENTROIDS), peak_gflops);
    try_many(report, "nearest", points, MOST_CENTROIDS, peak_gflops);
}
