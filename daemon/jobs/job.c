#include "daemon/jobs/job.h"

#include <inttypes.h>

bool operands_overlap(const struct operand *a, const struct operand *b)
{
    const uint64_t a_start = a->wire.place.offset, b_start = b->wire.place.offset;
    return a->region && a->region == b->region &&
           a_start < b_start + gc_layout_bytes(&b->wire.layout) &&
           b_start < a_start + gc_layout_bytes(&a->wire.layout);
}

void job_init(struct job *job, const struct op *op, union gc_args *args)
{
    *job = (struct job){.method = op->method, .op = op, .plan = {op, args}};
    struct gc_input inputs[GC_MAX_INPUTS];
    const int count = gc_method_inputs(op->method, args, inputs);
    for (int i = 0; i < count; i++)
        job->inputs[i].wire = *inputs[i].array;
}

const struct device *job_other_device(const struct job *job, const struct device *device)
{
    for (int i = 0; i < GC_MAX_INPUTS + GC_MAX_OUTPUTS; i++) {
        const struct region *region = job_operand(job, i)->region;
        if (region && region->device && region->device != device)
            return region->device;
    }
    return NULL;
}

void job_reset(struct job *job)
{
    for (int i = 0; i < GC_MAX_OUTPUTS; i++) {
        array_unref(MOVE(job->outputs[i].array));
        free(MOVE(job->outputs[i].bytes));
    }
    gc_pack_fini(&job->reply);
    job->err.code = 0;
}

void job_release_memory(struct job *job)
{
    for (int i = 0; i < GC_MAX_INPUTS; i++) {
        array_unref(MOVE(job->inputs[i].array));
        region_unref(MOVE(job->inputs[i].region));
    }
    for (int i = 0; i < GC_MAX_OUTPUTS; i++) {
        region_unref(MOVE(job->outputs[i].region));
        free(MOVE(job->outputs[i].bytes));
    }
}

void job_fini(struct job *job)
{
    job_release_memory(job);
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        array_unref(MOVE(job->outputs[i].array));
    gc_pack_fini(&job->reply);
}

int job_fail_stopped(int code, const struct gc_job_args *options, struct gc_error *err)
{
    if (code == GC_ERR_TIMEOUT)
        return gc_fail(err, code, "not finished within timeout_ms, %" PRId64, options->timeout_ms);
    return gc_fail(err, code, "the request was cancelled");
}
