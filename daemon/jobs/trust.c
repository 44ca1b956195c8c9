#include "daemon/jobs/trust.h"

#include "daemon/jobs/stage.h"
#include "daemon/log.h"
#include "daemon/ops/probe.h"

#include <math.h>

const char *const verdict_names[] = {"ok", "unsupported", "failed"};

void trust_init(struct trust *trust)
{
    *trust = (struct trust){.checking = PTHREAD_MUTEX_INITIALIZER};
}

void trust_fini(struct trust *trust)
{
    for (struct verdict *verdict = trust->verdicts, *next; verdict; verdict = next) {
        next = verdict->next;
        free(verdict);
    }
}

static struct run new_run(struct queue *queue, const struct variant *variant,
                          struct remarks *remarks, struct gc_error *err)
{
    struct run run = {.variant = variant,
                      .device = queue_device(queue),
                      .queue = queue,
                      .remarks = remarks,
                      .err = err,
                      .step_ns = INFINITY};
    for (int i = 0; i < MAX_KNOBS; i++)
        run.knobs[i] = variant->knobs[i].values[0];
    return run;
}

/* Returns why the variant cannot take the probe, or NULL once it has. */
static const char *run_probe(struct queue *queue, const struct op *op,
                             const struct variant *variant, struct probe *probe,
                             struct gc_error *err)
{
    struct job job;
    job_init(&job, op, &probe->args);
    job.device = queue_device(queue);
    int rc = op->check(&job.plan, &job.err);
    const char *obstacle = rc < 0 ? NULL : variant_obstacle(variant, &job.plan, job.device);
    if (rc == 0 && !obstacle) {
        for (int i = 0; i < GC_MAX_OUTPUTS; i++)
            job.outputs[i].wire = (struct gc_array){{GC_INLINE}, job.plan.outputs[i].layout};
        struct remarks remarks = {0};
        struct run run = new_run(queue, variant, &remarks, &job.err);
        rc = stage_and_run(&job, &run);
        for (int i = 0; i < GC_MAX_OUTPUTS && rc == 0; i++)
            if (job.plan.outputs[i].made)
                rc = probe_compare(probe, i, op->method->outputs[i], &job.plan.outputs[i].layout,
                                   job.outputs[i].bytes, &job.err);
    }
    *err = job.err;
    job_fini(&job);
    return obstacle;
}

/* A variant that can take none of the probes is GC_ERR_UNSUPPORTED. */
static int run_checks(struct queue *queue, const struct op *op, const struct variant *variant,
                      struct gc_error *err)
{
    if (variant->extra_check) {
        struct run run = new_run(queue, variant, NULL, err);
        variant->extra_check(&run);
        run_fini(&run);
    }
    const char *obstacle = NULL;
    bool more = true, any_ran = false;
    for (int index = 0; more && err->code == 0; index++) {
        struct probe probe;
        more = probe_init(&probe, err) == 0 && op->make_probe(index, &probe);
        if (more)
            any_ran |= !(obstacle = run_probe(queue, op, variant, &probe, err));
        probe_fini(&probe);
    }
    return err->code || any_ran ? err->code : gc_fail(err, GC_ERR_UNSUPPORTED, "%s", obstacle);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static int judge(struct trust *trust, struct queue *queue, const struct op *op,
                 const struct variant *variant, struct gc_error *err)
{
    const struct device *device = queue_device(queue);
    struct gc_error outcome = {0};
    const int rc = run_checks(queue, op, variant, &outcome);
    if (rc == GC_ERR_TOO_LARGE || rc == GC_ERR_INTERNAL || (rc < 0 && device_is_lost(device))) {
        *err = outcome;
        return rc;
    }
    struct verdict *verdict = calloc(1, sizeof *verdict);
    if (!verdict)
        return gc_fail_memory(err);
    *verdict = (struct verdict){op, variant, .next = trust->verdicts};

    gc_make_printable(outcome.message);
    if (rc < 0 && variant->feature &&
        (starts_with(outcome.message, "clBuildProgram") ||
         starts_with(outcome.message, "clCreateKernel"))) {
        verdict->status = VERDICT_UNSUPPORTED;
        gc_append(verdict->reason, sizeof verdict->reason, "the driver does not build %s",
                  variant->feature);
        log_debug("%s: %s", device->id, outcome.message);
    } else if (rc == GC_ERR_UNSUPPORTED) {
        verdict->status = VERDICT_UNSUPPORTED;
        gc_append(verdict->reason, sizeof verdict->reason, "%s", outcome.message);
    } else if (rc < 0) {
        verdict->status = VERDICT_FAILED;
        gc_append(verdict->reason, sizeof verdict->reason, "%s", outcome.message);
        log_warning("%s: %s variant %s failed its check and is set aside: %s", device->id,
                    op->method->name, variant->name, outcome.message);
    }
    trust->verdicts = verdict;
    return 0;
}

static const struct verdict *find(const struct trust *trust, const struct op *op,
                                  const struct variant *variant)
{
    const struct verdict *verdict = trust->verdicts;
    while (verdict && (verdict->op != op || verdict->variant != variant))
        verdict = verdict->next;
    return verdict;
}

int trust_verdict(struct trust *trust, struct queue *queue, const struct op *op,
                  const struct variant *variant, const struct verdict **out, struct gc_error *err)
{
    int rc = 0;
    if (!find(trust, op, variant)) {
        pthread_mutex_lock(&trust->checking);
        if (!find(trust, op, variant))
            rc = judge(trust, queue, op, variant, err);
        pthread_mutex_unlock(&trust->checking);
    }
    *out = find(trust, op, variant);
    return rc;
}

void trust_pack(const struct trust *trust, struct gc_pack *pack)
{
    gc_pack_list(pack, "checks");
    for (const struct op *const *op = all_ops; *op; op++)
        for (const struct variant *const *variant = (*op)->variants; *variant; variant++) {
            const struct verdict *verdict = find(trust, *op, *variant);
            if (!verdict)
                continue;
            gc_pack_map(pack, NULL);
            gc_pack_text(pack, "method", (*op)->method->name);
            gc_pack_text(pack, "variant", (*variant)->name);
            gc_pack_text(pack, "status", verdict_names[verdict->status]);
            gc_pack_text(pack, "reason", verdict->status == VERDICT_OK ? NULL : verdict->reason);
            gc_pack_end(pack);
        }
    gc_pack_end(pack);
}
