#include "daemon/jobs/execute.h"

#include "daemon/jobs/result.h"
#include "daemon/jobs/stage.h"
#include "daemon/jobs/trial.h"
#include "daemon/ops/reblock.h"

#include <math.h>

static bool is_candidate(const struct job *job, const struct variant *variant)
{
    const struct device *device = job->device;
    return (variant->automatic & (device->is_gpu ? AUTO_ON_GPU : AUTO_ON_CPU)) &&
           (!variant->suits || variant->suits(&job->plan, device)) &&
           !variant_obstacle(variant, &job->plan, device);
}

/* Takes the variant if it has passed its check. One that the request named must be usable. */
static bool try_variant(struct job *job, struct run *run, struct trust *trust,
                        const struct variant *variant)
{
    const struct verdict *verdict;
    run->variant = variant;
    if (job->plan.passes_through)
        return true;
    if (trust_verdict(trust, run->queue, job->op, variant, &verdict, &job->err) < 0)
        return false;
    if (verdict->status == VERDICT_FAILED)
        run_warn(run, "variant %s failed its check on %s and is set aside: %s", variant->name,
                 job->device->id, verdict->reason);
    if (verdict->status == VERDICT_UNSUPPORTED && variant == job->named_variant)
        run_fail(run, GC_ERR_UNSUPPORTED, "variant %s cannot run on %s: %s", variant->name,
                 job->device->id, verdict->reason);
    return verdict->status == VERDICT_OK;
}

static int choose_variant(struct job *job, struct run *run, struct profile *profile)
{
    const struct variant *named = job->named_variant;
    bool found = named && try_variant(job, run, &profile->trust, named);
    for (const struct variant *const *next = job->op->variants; !found && *next && run_ok(run);
         next++)
        found = *next != named && is_candidate(job, *next) &&
                try_variant(job, run, &profile->trust, *next);
    if (!found) {
        run_fail(run, GC_ERR_DEVICE, "no variant of %s gives right answers on %s: %s",
                 job->op->method->name, job->device->id, run->remarks->warnings[0]);
        return job->err.code;
    }
    tuning_knobs(&profile->tuning, job->op, &job->plan, run->variant, run->knobs);
    return variant_knobs(run->variant, run->variant == named ? job->options.knobs : NULL,
                         run->knobs, &job->err);
}

static void check_copying(struct job *job, struct run *run, struct trust *trust)
{
    const struct verdict *verdict;
    if (trust_verdict(trust, run->queue, &op_reblock, reblock_copier(job->device), &verdict,
                      &job->err) == 0 &&
        verdict->status != VERDICT_OK)
        run_fail(run, GC_ERR_DEVICE, "%s cannot be trusted with F order or bricks: %s",
                 job->device->id, verdict->reason);
}

static void check_variants(struct job *job, struct run *run, struct trust *trust)
{
    const struct verdict *verdict;
    while (all_ops[run->total])
        run->total++;
    for (const struct op *op; (op = all_ops[run->done]); run->done++)
        for (int i = 0; op->make_probe && op->variants[i] && run_ok(run); i++)
            if (trust_verdict(trust, run->queue, op, op->variants[i], &verdict, &job->err) == 0)
                run_pause(run);
    trust_pack(trust, &job->reply);
}

static void run_once(struct job *job, struct run *run, struct account *account)
{
    const uint64_t *phase_ns = account->timing->phase_ns;
    stage_and_run(job, run);
    account->took_us =
        (double)(job->plan.passes_through ? phase_ns[PHASE_UPLOAD] + phase_ns[PHASE_DOWNLOAD]
                                          : phase_ns[PHASE_KERNEL]) /
        1e3;
}

void execute_job(struct job *job, struct run *run, struct profile *profile)
{
    struct timing *timing = queue_timing(run->queue);
    struct account account = {.started_ns = now_ns(), .timing = timing, .took_us = NAN};
    run->remarks = &account.remarks;
    run->err = &job->err;
    gc_pack_reply(&job->reply, job->id);
    if (job->op == &op_check)
        check_variants(job, run, &profile->trust);
    else
        choose_variant(job, run, profile);
    if (run_ok(run) && job->plan.may_copy)
        check_copying(job, run, &profile->trust);

    /* A first use's probes count as building, and their events are not this job's. */
    timing_clear(timing);
    timing_clear(queue_timing(run->feed_queue));
    timing->phase_ns[PHASE_BUILD] = now_ns() - account.started_ns;
    account.variant = run->variant;
    run_pause(run);
    if (run_ok(run) && job->method->is_trial)
        trial_run(job, run, profile, &account);
    else if (run_ok(run) && run->variant)
        run_once(job, run, &account);
    if (run_ok(run))
        result_pack(&job->reply, job, &profile->ceilings, &account);
    gc_pack_reply_end(&job->reply);
}
