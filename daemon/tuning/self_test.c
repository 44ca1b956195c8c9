#include "daemon/tuning/self_test.h"

#include "daemon/jobs/stage.h"
#include "daemon/log.h"

#define MOST_CELLS (UINT64_C(1) << 24) /* in an array of a request that has been shrunk */

/* Why a case could not be run, when it is for no variant to blame. */
#define TOO_LARGE "the request cannot be made small"

struct tester {
    struct run *host;
    const struct op *op;
    const struct variant *variant;
    const uint64_t *knobs;
    struct check check;
};

static struct check check_of(const struct variant *variant, enum check_status status,
                             const char *reason)
{
    struct check check = {variant, status};
    gc_append(check.reason, sizeof check.reason, "%s", reason);
    gc_make_printable(check.reason);
    return check;
}

struct check self_test_unbuilt(const struct device *device, const struct variant *variant,
                               const struct gc_error *why)
{
    if (!variant->extension)
        return check_of(variant, CHECK_FAILED, why->message);
    struct check check = check_of(variant, CHECK_UNSUPPORTED, "the driver does not build ");
    gc_append(check.reason, sizeof check.reason, "%s", variant->extension);
    log_debug("%s: %s", device->id, check_of(variant, CHECK_FAILED, why->message).reason);
    return check;
}

static struct run new_run(const struct tester *t, struct remarks *remarks, struct gc_error *err)
{
    const struct run *host = t->host;
    struct run run = {.tuning = host->tuning,
                      .device = queue_device(host->queue),
                      .queue = host->queue,
                      .remarks = remarks,
                      .err = err,
                      .between_steps = host->between_steps,
                      .context = host->context,
                      .step_ns = host->step_ns,
                      .step_times = host->step_times,
                      .counts_rounds = true,
                      .is_outside_budget = true};
    return run;
}

/* The data is harmless, so a refusal of it is a wrong answer too. */
static void take_error(struct tester *t, const struct gc_error *err)
{
    if (err->code == GC_ERR_UNSUPPORTED)
        t->check = self_test_unbuilt(queue_device(t->host->queue), t->variant, err);
    else if (err->code == GC_ERR_INVALID)
        t->check = check_of(t->variant, CHECK_FAILED, err->message);
    else if (err->code)
        run_fail(t->host, err->code, "%s", err->message);
}

static bool is_passing(const struct tester *t)
{
    return run_ok(t->host) && t->check.status == CHECK_OK;
}

/* Why the variant cannot take the case, or NULL. */
static const char *find_obstacle(const struct tester *t, struct test_case *test)
{
    struct plan plan = {t->op, &test->args};
    struct gc_input inputs[GC_MAX_INPUTS];
    const int count = gc_method_inputs(t->op->method, &test->args, inputs);
    bool is_small = t->op->check(&plan, &(struct gc_error){0}) == 0;
    for (int i = 0; i < count; i++)
        is_small &=
            !inputs[i].array->place.form || gc_layout_count(&inputs[i].array->layout) <= MOST_CELLS;
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        is_small &= !plan.outputs[i].made || gc_layout_count(&plan.outputs[i].layout) <= MOST_CELLS;
    return is_small ? variant_obstacle(t->variant, &plan, queue_device(t->host->queue)) : TOO_LARGE;
}

static bool are_alike(const struct test_input *a, const struct test_input *b)
{
    const uint64_t size_bytes = gc_layout_bytes(&a->layout);
    return size_bytes == gc_layout_bytes(&b->layout) && memcmp(a->bytes, b->bytes, size_bytes) == 0;
}

/* `real` is the job that the case stands for, if there is one. */
static void run_case(struct tester *t, struct test_case *test, const struct job *real)
{
    if (test_case_fill(test, t->op->method, t->host->err) < 0)
        return;
    if (t->op->test->complete)
        t->op->test->complete(test);
    struct job job;
    struct remarks remarks = {0};
    job_init(&job, t->op, &test->args);
    job.device = queue_device(t->host->queue);
    t->op->check(&job.plan, &job.err);
    job.plan.most_shared_rows = real ? real->plan.most_shared_rows : 0;
    job.call = call_of(&job.plan);
    job.call.variant = t->variant;
    job.call.is_named = !real || real->call.is_named;
    memcpy(job.call.knobs, t->knobs, sizeof job.call.knobs);
    struct run run = new_run(t, &remarks, &job.err);
    for (int i = 0; real && i < GC_MAX_INPUTS; i++)
        job.call.in[i].shrunk_by = (double)gc_layout_count(&real->inputs[i].wire.layout) /
                                   (double)max_u64(gc_layout_count(&job.inputs[i].wire.layout), 1);
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        job.outputs[i].wire = (struct gc_array){{GC_INLINE}, job.plan.outputs[i].layout};
    stage_begin(&job, &run);
    if (test->has_twins && are_alike(&test->in[0], &test->in[1])) {
        buffer_unref(job.call.in[1].buffer);
        job.call.in[1].buffer = buffer_ref(job.call.in[0].buffer);
    }
    stage_run(&job, &run);
    stage_end(&job, &run);
    take_error(t, &job.err);
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        if (job.plan.outputs[i].made)
            test->out[i] = (struct test_output){t->op->method->outputs[i],
                                                job.outputs[i].wire.layout, job.outputs[i].bytes};
    if (is_passing(t) && t->op->test->verify(test, &job.err) == GC_ERR_DEVICE)
        job.err.code = GC_ERR_INVALID;
    take_error(t, &job.err);
    job_fini(&job);
}

/* Returns why the variant cannot take the request, or NULL once it has. */
static const char *try_request(struct tester *t, const union gc_args *args, const struct job *real)
{
    struct test_case test = {*args, real && real->call.in[0].buffer &&
                                        real->call.in[0].buffer == real->call.in[1].buffer};
    t->op->test->shrink(&test);
    const char *obstacle = find_obstacle(t, &test);
    if (!obstacle)
        run_case(t, &test, real);
    test_case_fini(&test);
    return obstacle;
}

static void try_examples(struct tester *t)
{
    const char *obstacle = NULL;
    bool any_ran = false;
    union gc_args args = {0};
    for (int index = 0; is_passing(t) && t->op->test->example(index, &args); index++)
        any_ran |= !(obstacle = try_request(t, &args, NULL));
    if (is_passing(t) && !any_ran)
        t->check = check_of(t->variant, CHECK_UNSUPPORTED, obstacle);
}

static struct check run_tests(struct tester t, const struct job *real)
{
    struct queue *queue = t.host->queue;
    run_wait(t.host);
    struct timing *timing = queue_timing(queue), before = *timing;
    const uint64_t started_ns = now_ns(), first_launch = queue_launch_count(queue);
    t.check = (struct check){t.variant, CHECK_OK};
    if (t.variant->extra_check && run_ok(t.host)) {
        struct gc_error err = {0};
        struct run run = new_run(&t, NULL, &err);
        t.variant->extra_check(&run);
        run_fini(&run);
        take_error(&t, &err);
    }
    if (is_passing(&t) && (!real || try_request(&t, real->plan.args, real)))
        try_examples(&t);
    if (is_passing(&t))
        queue_mark_tested(queue, first_launch);
    *timing = before;
    timing->phase_ns[PHASE_BUILD] += now_ns() - started_ns;
    return t.check;
}

int self_test_level(const struct job *job)
{
    uint64_t cells = 0;
    for (int i = 0; i < GC_MAX_INPUTS; i++)
        cells += gc_layout_count(&job->inputs[i].wire.layout);
    return 1 + (cells >= 64) + (cells >= 1024) + (cells >= 16384);
}

struct check self_test_job(struct run *run, const struct job *job, const struct variant *variant,
                           const uint64_t knobs[MAX_KNOBS])
{
    return run_tests((struct tester){run, job->op, variant, knobs}, job);
}

struct check self_test_examples(struct run *run, const struct op *op, const struct variant *variant)
{
    uint64_t knobs[MAX_KNOBS];
    for (int i = 0; i < MAX_KNOBS; i++)
        knobs[i] = variant->knobs[i].values[0];
    return run_tests((struct tester){run, op, variant, knobs}, NULL);
}
