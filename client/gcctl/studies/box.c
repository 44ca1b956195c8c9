/* The sum and the bounding box of a cloud of four-float vectors. */
#include "client/gcctl/studies/study.h"

#include <math.h>

#define VECTORS 11000000
#define HOST_RUNS 5

typedef float float4 __attribute__((vector_size(16)));
typedef int32_t mask4 __attribute__((vector_size(16)));
typedef double double2 __attribute__((vector_size(16)));

struct box {
    double2 sum[2];
    float4 min, max;
};

static float4 choose(mask4 first, float4 a, float4 b)
{
    return (float4)((first & (mask4)a) | (~first & (mask4)b));
}

/* One core, 128-bit vectors. */
static __attribute__((noinline)) struct box host_loop(const float4 *cloud)
{
    double2 low = {0}, high = {0};
    float4 min = cloud[0], max = cloud[0];
    for (const float4 *x = cloud; x < cloud + VECTORS; x++) {
        low += (double2){(*x)[0], (*x)[1]};
        high += (double2){(*x)[2], (*x)[3]};
        min = choose(*x < min, *x, min);
        max = choose(*x > max, *x, max);
    }
    return (struct box){{low, high}, min, max};
}

static double time_host_us(const float4 *cloud, struct box *box)
{
    double best_us = INFINITY;
    for (int run = 0; run < HOST_RUNS; run++) {
        const uint64_t started_ns = now_ns();
        *box = host_loop(cloud);
        best_us = fmin(best_us, (double)(now_ns() - started_ns) / 1e3);
    }
    return best_us;
}

static void set_job(gc_request *request, const char *input, const char *ops, const char *axis,
                    const float4 *cloud)
{
    gc_set_array(request, input, "float32", 2, (int64_t[]){VECTORS, 4}, cloud);
    gc_set_texts(request, ops, (const char *[]){"sum", "min", "max"}, 3);
    gc_set_int(request, axis, 0);
}

static void check_answers(struct report *report, const gc_value *result, const float4 *cloud,
                          const struct box *host)
{
    const double *sum = gc_bytes(gc_get(result, "sum.data"));
    const float *min = gc_bytes(gc_get(result, "min.data")),
                *max = gc_bytes(gc_get(result, "max.data"));
    for (int i = 0; i < 4; i++)
        if (min[i] != host->min[i] || max[i] != host->max[i] ||
            !(fabs(sum[i] / host->sum[i / 2][i % 2] - 1) < 1e-9))
            gc_error_set(report->err, GC_ERR_DEVICE,
                         "the device and the host loop disagree on column %d", i);
    float narrow_sum = 0, lowest = 0, highest = 0;
    for (const float4 *x = cloud; x < cloud + VECTORS; x++) {
        narrow_sum += (*x)[0];
        lowest = fminf(lowest, (*x)[0]);
        highest = fmaxf(highest, (*x)[1]);
    }
    report_finding(
        report,
        "The device agrees with the loop: column 0 has sum %.1f and min %g, and column 1 has max "
        "%g. A loop that starts min and max at 0 and adds in float32 gets %.1f, %g and %g.",
        sum[0], min[0], max[1], narrow_sum, lowest, highest);
}

void study_box(struct report *report)
{
    float4 *cloud = (float4 *)study_values(report, (size_t)VECTORS * 4);
    for (size_t i = 0; cloud && i < VECTORS; i++)
        cloud[i] += (float4){10, -20, 0, 1}; /* one column is all positive, and one all negative */
    gc_request *comparison = study_comparison(report, "reduce", 7);
    set_job(comparison, "args.input", "args.ops", "args.axis", cloud);
    const gc_value *compared =
        study_show(report, comparison, "Sum, min and max of 11,000,000 four-float vectors");

    gc_request *request = report_request(report, "reduce");
    set_job(request, "input", "ops", "axis", cloud);
    const gc_value *result = NULL;
    double whole_us = INFINITY;
    for (int run = 0; run < HOST_RUNS; run++) {
        const uint64_t started_ns = now_ns();
        result = report_call(report, request);
        whole_us = fmin(whole_us, (double)(now_ns() - started_ns) / 1e3);
    }
    if (!cloud || !result)
        return;
    report_result(report, result, NULL);
    struct box host;
    const double host_us = time_host_us(cloud, &host),
                 upload_us = gc_real(gc_get(result, "timing.upload_us"));
    const gc_value *best = comparison_variant(compared, NULL);
    report_finding(report, "Of the two trees, %s.",
                   study_verdict(compared, "tree", "interleaved").text);
    report_finding(report,
                   "A vectorised loop on one core of the host takes %s. On data that is already "
                   "there, %s takes %s: %.1f times the loop's speed.",
                   time_text(host_us).text, name_of(best), time_text(median_us(best)).text,
                   host_us / median_us(best));
    report_finding(report,
                   "From the client's memory the whole job takes %s, of which the upload is %s: "
                   "%.1f times the loop's speed.%s",
                   time_text(whole_us).text, time_text(upload_us).text, host_us / whole_us,
                   upload_us > median_us(best)
                       ? " The upload outweighs the work, so keep the cloud resident."
                       : "");
    check_answers(report, result, cloud, &host);
}
