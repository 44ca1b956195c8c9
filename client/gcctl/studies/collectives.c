/* Two tiny reductions that a driver's work_group_reduce functions have been known to get wrong. */
#include "client/gcctl/studies/study.h"

/* By the variant `builtin`, unless the device lacks it; then *lacking says why. */
static const gc_value *reduce_three(struct report *report, const float *values, const char *op,
                                    struct gc_error *lacking)
{
    gc_request *request = report_request(report, "reduce");
    gc_set_array(request, "input", "float32", 1, (int64_t[]){3}, values);
    gc_set_text(request, "ops", op);
    gc_set_text(request, "variant", "builtin");
    const gc_value *result = report_call(report, request);
    if (report->err->code == GC_ERR_UNSUPPORTED) {
        *lacking = *report->err;
        report->err->code = 0;
        gc_set_text(request, "variant", "auto");
        result = report_call(report, request);
    }
    report_result(report, result, NULL);
    return result;
}

void study_collectives(struct report *report)
{
    static const float equal[] = {1.5F, 1.5F, 1.5F}, rising[] = {1, 1.5F, 4.6F};
    struct gc_error lacking = {0};
    const gc_value *sum = reduce_three(report, equal, "sum", &lacking),
                   *max = reduce_three(report, rising, "max", &lacking);
    if (!max)
        return;
    const char *variant = gc_text(gc_get(sum, "variant"));
    report_heading(
        report,
        "work_group_reduce_add of 1.5, 1.5, 1.5 and work_group_reduce_max of 1, 1.5, 4.6, on %s",
        gc_text(gc_get(sum, "device_name")));
    if (lacking.code)
        report_finding(report, "They are missing here: %s.", lacking.message);
    else if (strcmp(variant, "builtin") == 0)
        report_finding(report,
                       "The driver got both right in the check that builtin must pass before its "
                       "first use, which calls the float32 collectives on these very values.");
    else
        report_finding(report, "The driver is wrong: %s.",
                       gc_text(gc_at(gc_get(sum, "warnings"), 0)));
    report_finding(report,
                   "Variant %s gives a sum of %g and a max of %g. A variant that fails its check "
                   "is never chosen, and gcctl doctor runs them all.",
                   variant, gc_real(gc_get(sum, "sum")), gc_real(gc_get(max, "max")));
}
