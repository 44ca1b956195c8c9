/* A small sum, by warp shuffles and by a tree in local memory. */
#include "client/gcctl/studies/study.h"

#include <inttypes.h>

#define COUNT 16384

static void describe_spread(struct report *report, const gc_value *variant)
{
    if (variant)
        report_finding(
            report, "The runs of %s spread over %.0f%% of their median, so one timing says little.",
            name_of(variant),
            100 * (gc_real(gc_get(variant, "max_us")) - gc_real(gc_get(variant, "min_us"))) /
                median_us(variant));
}

void study_shuffle(struct report *report)
{
    static int32_t values[COUNT];
    for (int32_t i = 0; i < COUNT; i++)
        values[i] = i;
    gc_request *request = study_comparison(report, "reduce", 201);
    gc_set_array(request, "args.input", "int32", 1, (int64_t[]){COUNT}, values);
    gc_set_text(request, "args.ops", "sum");
    const gc_value *result =
        study_show(report, request, "The sum of the int32 values 0 to 16383, after a warm-up");
    request = report_request(report, "reduce");
    gc_set_array(request, "input", "int32", 1, (int64_t[]){COUNT}, values);
    gc_set_text(request, "ops", "sum");
    const gc_value *answer = report_call(report, request), *roofline = gc_get(result, "roofline");
    if (!answer)
        return;
    report_result(report, answer, NULL);
    report_finding(report, "The sum is %" PRId64 ", and %s.", gc_int(gc_get(answer, "sum")),
                   study_verdict(result, "shuffle", "tree").text);
    describe_spread(report, comparison_variant(result, "tree"));
    describe_spread(report, comparison_variant(result, "shuffle"));
    report_finding(
        report,
        "This size is bound by %s. To start an empty kernel and wait for it takes the host "
        "%s; the table has the device's own times, which leave that out.",
        gc_text(gc_get(roofline, "bound")), time_text(gc_real(gc_get(roofline, "launch_us"))).text);
}
