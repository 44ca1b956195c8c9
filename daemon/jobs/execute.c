#include "daemon/jobs/execute.h"

#include "daemon/jobs/result.h"
#include "daemon/jobs/stage.h"
#include "daemon/ops/primitives/range.h"
#include "daemon/tuning/benchmark.h"
#include "daemon/tuning/self_test.h"

#include <math.h>

/* An append has no kernels of its own. It transposes what is in F order, as a get would. */
static struct check test_append(struct run *run, const struct job *job)
{
    struct check check = {job->call.variant, CHECK_OK};
    for (int i = 0; i < 2 && check.status == CHECK_OK; i++) {
        union gc_args args = {.get.name = job->inputs[i].wire};
        struct job get;
        job_init(&get, &op_get, &args);
        if (args.get.name.layout.column_major)
            check = self_test_job(run, &get, job->call.variant, job->call.knobs);
    }
    return check;
}

/* The run has its inputs, unless it is a benchmark. */
static struct check run_and_test(struct job *job, struct run *run)
{
    const uint64_t first_launch = queue_launch_count(run->queue);
    struct check check = {job->call.variant, CHECK_OK};
    if (job->method->is_benchmark)
        return self_test_job(run, job, job->call.variant, job->call.knobs);
    stage_run(job, run);
    if (job->op == &op_append)
        return test_append(run, job);
    if (job->err.code == GC_ERR_UNSUPPORTED) {
        check = self_test_unbuilt(job->device, job->call.variant, &job->err);
        job->err.code = 0;
    }
    if (check.status != CHECK_OK || !job->op->test ||
        !queue_ran_untested(run->queue, first_launch) ||
        (!run_ok(run) && job->err.code != GC_ERR_INVALID))
        return check;

    /* A refusal of the data may be a wrong answer too. */
    const struct gc_error outcome = job->err;
    job->err.code = 0;
    check = self_test_job(run, job, job->call.variant, job->call.knobs);
    if (run_ok(run) && check.status == CHECK_OK) {
        queue_excuse_untested(run->queue, first_launch);
        job->err = outcome;
    }
    return check;
}

static void warn_of(struct run *run, const struct check *check)
{
    run_warn(run, "variant %s failed its check on %s and is set aside: %s", check->variant->name,
             queue_device(run->queue)->id, check->reason);
}

/* Whether the variant has given the job's outcome. If not, the next may be tried. */
static bool try_variant(struct job *job, struct run *run, struct profile *profile,
                        const struct variant *variant, struct gc_error *why_not)
{
    const struct remarks before = *run->remarks;
    const int scratch_count = run->scratch_count;
    call_choose(&job->call, variant, &profile->tuning);
    if (variant_knobs(variant, variant == job->named_variant ? job->options.knobs : NULL,
                      job->call.knobs, &job->err) < 0)
        return true;
    job->call.is_named = variant == job->named_variant || job->method->is_benchmark;
    job->call.may_decline = !job->call.is_named;
    const struct check check = run_and_test(job, run);
    if (job->err.code == RUN_DECLINED) {
        job->err.code = 0;
        run_release(run, scratch_count);
        *run->remarks = before;
        run_count(run, "declined", 1);
        return false;
    }
    if (job->err.code == GC_ERR_DEVICE && !device_is_lost(job->device)) {
        *why_not = job->err;
        job->err.code = 0;
    } else if (run_ok(run) && !job->plan.passes_through && job->op->test) {
        checks_add(&profile->checks, job->device, job->op, &check);
    }
    if (!run_ok(run) || (check.status == CHECK_OK && !why_not->code))
        return true;

    run_release(run, scratch_count);
    *run->remarks = before;
    if (why_not->code)
        run_warn(run, "variant %s did not run on %s: %s", variant->name, job->device->id,
                 why_not->message);
    else if (check.status == CHECK_FAILED)
        warn_of(run, &check);
    else if (variant == job->named_variant)
        run_fail(run, GC_ERR_UNSUPPORTED, "variant %s cannot run on %s: %s", variant->name,
                 job->device->id, check.reason);
    return !run_ok(run);
}

/* A call to the driver may fail for want of resources, which says nothing of the variant. */
static bool try_twice(struct job *job, struct run *run, struct profile *profile,
                      const struct variant *variant, struct gc_error *last_error)
{
    for (int tries = 0; tries < 2; tries++) {
        struct gc_error why_not = {0};
        if (try_variant(job, run, profile, variant, &why_not))
            return true;
        if (!why_not.code)
            break;
        *last_error = why_not;
        pool_empty(job->device);
    }
    return false;
}

/* Those that are set aside come last. Their fault may be in a program that this job does not use,
 * and if it is not, the self-test finds it again. */
static void run_best_variant(struct job *job, struct run *run, struct profile *profile)
{
    const struct variant *order[MAX_VARIANTS + 1] = {job->named_variant},
                                               *set_aside[MAX_VARIANTS + 1];
    int count = job->named_variant != NULL, aside_count = 0;
    bool fits = job->named_variant || !job->first_to_fit;
    for (const struct variant *const *next = job->op->family->variants; *next; next++) {
        fits |= *next == job->first_to_fit;
        if (*next == job->named_variant ||
            !crossovers_prefer(&profile->tuning.crossovers, &job->plan, *next))
            continue;
        if (fits)
            order[count++] = *next;
        else
            run_warn(run, "variant %s would be faster, but does not fit the memory_budget of %s",
                     (*next)->name, job->device->id);
    }

    struct gc_error last_error = {0};
    for (int i = 0; i < count; i++) {
        const struct check *check = checks_find(&profile->checks, job->op, order[i]);
        if (check && check->status == CHECK_FAILED) {
            warn_of(run, check);
            set_aside[aside_count++] = order[i];
        } else if (check && check->status == CHECK_UNSUPPORTED && order[i] != job->named_variant) {
            continue;
        } else if (try_twice(job, run, profile, order[i], &last_error)) {
            return;
        }
    }
    for (int i = 0; i < aside_count; i++)
        if (try_twice(job, run, profile, set_aside[i], &last_error))
            return;
    if (last_error.code)
        job->err = last_error;
    run_fail(run, GC_ERR_DEVICE, "no variant of %s gives right answers on %s: %s",
             job->op->method->name, job->device->id, run->remarks->warnings[0]);
}

static void check_variants(struct job *job, struct run *run, struct checks *checks)
{
    while (all_ops[run->total])
        run->total++;
    for (const struct op *op; (op = all_ops[run->done]); run->done++)
        for (int i = 0; op->test && op->family->variants[i] && run_ok(run); i++) {
            const struct check check = self_test_examples(run, op, op->family->variants[i]);
            if (run_ok(run))
                checks_add(checks, job->device, op, &check);
            run_pause(run);
        }
    checks_pack(checks, &job->reply);
}

static void run_once(struct job *job, struct run *run, struct profile *profile,
                     struct account *account)
{
    const uint64_t *phase_ns = account->timing->phase_ns;
    stage_begin(job, run);
    if (run_ok(run))
        run_best_variant(job, run, profile);
    stage_end(job, run);
    account->took_us =
        (double)(job->plan.passes_through ? phase_ns[PHASE_UPLOAD] + phase_ns[PHASE_DOWNLOAD]
                                          : phase_ns[PHASE_KERNEL]) /
        1e3;
}

void execute_job(struct job *job, struct run *run, struct profile *profile, struct account *account)
{
    struct timing *timing = queue_timing(run->queue);
    *account = (struct account){.started_ns = now_ns(), .timing = timing, .took_us = NAN};
    run->device = job->device;
    run->remarks = &account->remarks;
    run->err = &job->err;
    run->tuning = &profile->tuning;
    job->call = call_of(&job->plan);
    run->step_times = &profile->step_times;
    run->float64_gflops = profile->ceilings.known ? profile->ceilings.values[CEILING_FLOAT64] : 0;
    queue_set_test_level(run->queue, self_test_level(job));
    gc_pack_reply(&job->reply, job->id);
    if (!job->plan.passes_through && !job->plan.extends)
        range_probe_denormals(run);
    run->most_scratch_bytes = 0;
    timing_clear(timing);
    timing_clear(queue_timing(run->stream_queue));
    timing->phase_ns[PHASE_BUILD] = now_ns() - account->started_ns;
    run_pause(run);
    if (run_ok(run) && job->op == &op_check)
        check_variants(job, run, &profile->checks);
    else if (run_ok(run) && job->method->is_benchmark)
        run_best_variant(job, run, profile);
    else if (run_ok(run))
        run_once(job, run, profile, account);
    account->variant = job->call.variant;
    if (run_ok(run) && job->method->is_benchmark)
        benchmark_run(job, run, profile, account);
    job->workspace_bytes = run->most_scratch_bytes;
    if (run_ok(run) && job->owner)
        result_pack(&job->reply, job, &profile->ceilings, account);
    gc_pack_reply_end(&job->reply);
}
