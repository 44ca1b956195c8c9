#include "daemon/tuning/candidate.h"

#include "daemon/jobs/stage.h"
#include "daemon/ops/primitives/addressing.h"
#include "kernels.h"

#include <math.h>

#define WRONG_FROM 1e-3 /* far past any variant's rounding */
#define POISON 0xfe     /* as any dtype, far from any answer */
#define GAP_ITEMS 16384

/* Mann and Whitney's test at 1%, and a gap that someone would care about. */
#define SURE_Z 2.58
#define LEAST_GAIN 1.02

/* Returns the time of its kernels. */
static double run_candidate(const struct comparison *comparison, struct candidate *candidate)
{
    struct run *run = comparison->run;
    struct call call = comparison->job->call;
    const uint64_t *kernel_ns = &queue_timing(run->queue)->phase_ns[PHASE_KERNEL];
    struct remarks *jobs_remarks = run->remarks;
    run_pause(run);
    const uint64_t before_ns = *kernel_ns;
    candidate->remarks = (struct remarks){0};
    run->remarks = &candidate->remarks;
    call.variant = candidate->variant;
    memcpy(call.knobs, candidate->knobs, sizeof call.knobs);
    call_run(run, &call);
    run_release(run, 0);
    run->remarks = jobs_remarks;
    return (double)(*kernel_ns - before_ns) / 1e3;
}

void comparison_begin(struct comparison *comparison, struct job *job, struct run *run,
                      struct candidate *reference)
{
    *comparison = (struct comparison){job, run};
    struct view *out = job->call.out;
    stage_begin(job, run);
    run_candidate(comparison, reference);
    for (int i = 0; i < GC_MAX_OUTPUTS && run_ok(run); i++)
        if ((comparison->expected[i] = MOVE(out[i].buffer)))
            buffer_new(run->device, gc_layout_bytes(out[i].layout), &out[i].buffer, run->err);
}

void comparison_end(struct comparison *comparison)
{
    stage_release(comparison->job, comparison->run);
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        buffer_unref(comparison->expected[i]);
}

static double output_error(const struct comparison *comparison, int index)
{
    struct run *run = comparison->run;
    const struct gc_layout *layout = comparison->job->call.out[index].layout;
    const uint64_t group_size = run->device->is_gpu ? 64 : 1,
                   items = run->device->is_gpu ? GAP_ITEMS : 64;
    struct program program = {&source_tuning_difference};
    define_dtype(&program, OPTION_IN, layout->dtype);
    float(*pairs)[2] = run_host(run, items * sizeof *pairs);
    double gap = 0, size = 0;
    struct buffer *gaps = run_scratch(run, items * sizeof *pairs);
    run_fill(run, gaps, 0, 0, items * sizeof *pairs);
    FOR_STEPS (step, run, .total = gc_layout_count(layout), .bytes = 64)
        RUN_LAUNCH(run, &program, &kernel_find_gaps, items / group_size, group_size,
                   .a = comparison->job->call.out[index].buffer, .b = comparison->expected[index],
                   STEP_ARGS(step), .gaps = gaps);
    if (pairs)
        run_read(run, pairs, gaps, 0, items * sizeof *pairs);
    for (uint64_t i = 0; pairs && i < items; i++) {
        gap = fmax(gap, pairs[i][0]);
        size = fmax(size, pairs[i][1]);
    }
    run_release(run, 0);
    return size > 0 ? gap / size : gap;
}

void candidate_warm_up(struct comparison *comparison, struct candidate *candidate)
{
    struct run *run = comparison->run;
    const struct view *out = comparison->job->call.out;
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        if (out[i].buffer)
            run_fill(run, out[i].buffer, 0, POISON, gc_layout_bytes(out[i].layout));
    if (!run_ok(run))
        return;
    run_candidate(comparison, candidate);
    if ((run->err->code == GC_ERR_DEVICE || run->err->code == GC_ERR_UNSUPPORTED ||
         run->err->code == GC_ERR_TOO_LARGE) &&
        !device_is_lost(run->device)) {
        gc_append(candidate->reason, sizeof candidate->reason, "%s", run->err->message);
        gc_make_printable(candidate->reason);
        candidate->status = CHECK_FAILED;
        run->err->code = 0;
        return;
    }
    candidate->error = 0;
    for (int i = 0; i < GC_MAX_OUTPUTS && run_ok(run); i++)
        if (out[i].buffer)
            candidate->error = fmax(candidate->error, output_error(comparison, i));
    if (candidate->error > WRONG_FROM) {
        gc_append(candidate->reason, sizeof candidate->reason,
                  "its answer differs from the reference's by %.2g", candidate->error);
        candidate->status = CHECK_FAILED;
    }
}

void candidate_time(struct comparison *comparison, struct candidate *candidate)
{
    if (candidate->status != CHECK_OK || !run_ok(comparison->run))
        return;
    const double us = run_candidate(comparison, candidate);
    int at = candidate->runs++;
    for (; at > 0 && candidate->times_us[at - 1] > us; at--)
        candidate->times_us[at] = candidate->times_us[at - 1];
    candidate->times_us[at] = us;
}

double candidate_median_us(const struct candidate *c)
{
    return c->runs ? (c->times_us[(c->runs - 1) / 2] + c->times_us[c->runs / 2]) / 2 : NAN;
}

bool candidate_is_faster(const struct candidate *a, const struct candidate *b)
{
    double wins = 0;
    for (int i = 0; i < a->runs; i++)
        for (int j = 0; j < b->runs; j++)
            wins += a->times_us[i] < b->times_us[j]    ? 1
                    : a->times_us[i] == b->times_us[j] ? 0.5
                                                       : 0;
    const double pairs = (double)a->runs * b->runs,
                 spread = sqrt(pairs * (a->runs + b->runs + 1) / 12);
    return wins - pairs / 2 > SURE_Z * spread &&
           candidate_median_us(a) * LEAST_GAIN < candidate_median_us(b);
}
