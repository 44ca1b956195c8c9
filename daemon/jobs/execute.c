#include "daemon/jobs/execute.h"

#include "daemon/jobs/result.h"
#include "daemon/jobs/stage.h"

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

static int choose_variant(struct job *job, struct run *run, struct trust *trust)
{
    const struct variant *named = job->named_variant;
    if (named && try_variant(job, run, trust, named))
        return variant_knobs(named, job->options.knobs, run->knobs, &job->err);
    for (const struct variant *const *next = job->op->variants; *next && run_ok(run); next++)
        if (*next != named && is_candidate(job, *next) && try_variant(job, run, trust, *next))
            return variant_knobs(*next, NULL, run->knobs, &job->err);
    run_fail(run, GC_ERR_DEVICE, "no variant of %s gives right answers on %s: %s",
             job->op->method->name, job->device->id, run->remarks->warnings[0]);
    return job->err.code;
}

void execute_job(struct job *job, struct run *run, struct trust *trust)
{
    struct account account = {.started_ns = now_ns(), .timing = queue_timing(run->queue)};
    run->remarks = &account.remarks;
    run->err = &job->err;
    if (choose_variant(job, run, trust) == 0) {
        /* A first use's probes count as building, and their events are not this job's. */
        struct timing *timing = queue_timing(run->queue);
        memset(timing->phase_ns, 0, sizeof timing->phase_ns);
        timing->event_count = 0;
        timing->phase_ns[PHASE_BUILD] = now_ns() - account.started_ns;
        account.variant = run->variant;
        if (run->between_steps(run->context, 0, 0, &job->err) == 0 &&
            stage_and_run(job, run) == 0) {
            gc_pack_reply(&job->reply, job->id);
            result_pack(&job->reply, job, &account);
            gc_pack_reply_end(&job->reply);
        }
    }
    job_release_memory(job);
}
