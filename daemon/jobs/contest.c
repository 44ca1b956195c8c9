#include "daemon/jobs/contest.h"

#include "daemon/jobs/stage.h"
#include "daemon/ops/addressing.h"
#include "kernels.h"

#include <math.h>

#define WRONG_FROM 1e-3 /* far past any variant's rounding */
#define POISON 0xfe     /* as any dtype, far from any answer */
#define GAP_ITEMS 16384

/* Mann and Whitney's test at 1%, and a gap that someone would care about. */
#define SURE_Z 2.58
#define LEAST_GAIN 1.02

/* Returns the time of its kernels. */
static double run_contender(struct run *run, struct contender *contender)
{
    const uint64_t *kernel_ns = &queue_timing(run->queue)->phase_ns[PHASE_KERNEL];
    struct remarks *jobs_remarks = run->remarks;
    run_pause(run);
    const uint64_t before_ns = *kernel_ns;
    contender->remarks = (struct remarks){0};
    run->remarks = &contender->remarks;
    run->variant = contender->variant;
    memcpy(run->knobs, contender->knobs, sizeof run->knobs);
    if (run_ok(run))
        run->variant->run(run);
    run_release(run, 0);
    run->remarks = jobs_remarks;
    return (double)(*kernel_ns - before_ns) / 1e3;
}

void contest_begin(struct contest *contest, struct job *job, struct run *run,
                   struct contender *reference)
{
    *contest = (struct contest){run};
    stage_begin(job, run);
    run_contender(run, reference);
    for (int i = 0; i < GC_MAX_OUTPUTS && run_ok(run); i++)
        if ((contest->expected[i] = MOVE(run->out[i])))
            buffer_new(run->device, gc_layout_bytes(&run->plan->outputs[i].layout), &run->out[i],
                       run->err);
}

void contest_end(struct contest *contest)
{
    run_fini(contest->run);
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        buffer_unref(contest->expected[i]);
}

static double output_error(const struct contest *contest, int index)
{
    struct run *run = contest->run;
    const struct gc_layout *layout = &run->plan->outputs[index].layout;
    const uint64_t group_size = run->device->is_gpu ? 64 : 1,
                   items = run->device->is_gpu ? GAP_ITEMS : 64;
    struct program program = {&kernel_difference};
    define_dtype(&program, "IN", layout->dtype);
    float(*pairs)[2] = run_host(run, items * sizeof *pairs);
    double gap = 0, size = 0;
    struct buffer *gaps = run_scratch(run, items * sizeof *pairs);
    run_fill(run, gaps, 0, 0, items * sizeof *pairs);
    FOR_STEPS (step, run, .total = gc_layout_count(layout), .bytes = 64)
        RUN_LAUNCH(run, &program, "find_gaps", items / group_size, group_size,
                   {ARG_BUFFER(run->out[index]), ARG_BUFFER(contest->expected[index]),
                    ARG_U64(step.first), ARG_U64(step.first + step.count), ARG_BUFFER(gaps)});
    if (pairs)
        run_read(run, pairs, gaps, 0, items * sizeof *pairs);
    for (uint64_t i = 0; pairs && i < items; i++) {
        gap = fmax(gap, pairs[i][0]);
        size = fmax(size, pairs[i][1]);
    }
    run_release(run, 0);
    return size > 0 ? gap / size : gap;
}

void contest_warm_up(struct contest *contest, struct contender *contender)
{
    struct run *run = contest->run;
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        if (run->out[i])
            run_fill(run, run->out[i], 0, POISON, gc_layout_bytes(&run->plan->outputs[i].layout));
    if (!run_ok(run))
        return;
    run_contender(run, contender);
    if ((run->err->code == GC_ERR_DEVICE || run->err->code == GC_ERR_TOO_LARGE) &&
        !device_is_lost(run->device)) {
        gc_append(contender->reason, sizeof contender->reason, "%s", run->err->message);
        gc_make_printable(contender->reason);
        contender->status = VERDICT_FAILED;
        run->err->code = 0;
        return;
    }
    contender->error = 0;
    for (int i = 0; i < GC_MAX_OUTPUTS && run_ok(run); i++)
        if (run->out[i])
            contender->error = fmax(contender->error, output_error(contest, i));
    if (contender->error > WRONG_FROM) {
        gc_append(contender->reason, sizeof contender->reason,
                  "its answer differs from the reference's by %.2g", contender->error);
        contender->status = VERDICT_FAILED;
    }
}

void contest_time(struct contest *contest, struct contender *contender)
{
    if (contender->status != VERDICT_OK || !run_ok(contest->run))
        return;
    const double us = run_contender(contest->run, contender);
    int at = contender->runs++;
    for (; at > 0 && contender->times_us[at - 1] > us; at--)
        contender->times_us[at] = contender->times_us[at - 1];
    contender->times_us[at] = us;
}

double contender_median_us(const struct contender *c)
{
    return c->runs ? (c->times_us[(c->runs - 1) / 2] + c->times_us[c->runs / 2]) / 2 : NAN;
}

bool contender_beats(const struct contender *a, const struct contender *b)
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
           contender_median_us(a) * LEAST_GAIN < contender_median_us(b);
}
