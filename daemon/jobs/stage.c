#include "daemon/jobs/stage.h"

#include "daemon/ops/feed.h"

/* Below this, pinning a region costs more than it will save. */
#define PIN_FROM_BYTES (256 * KIB)

/* A bus moves a byte in about the time that a GPU's memory moves this many. */
#define BUS_COST 50

enum direction { TO_DEVICE, TO_HOST };

static uint64_t size_of(const struct operand *operand)
{
    return gc_layout_bytes(&operand->wire.layout);
}

static char *host_bytes(const struct operand *operand)
{
    if (operand->region)
        return operand->region->base + operand->wire.place.offset;
    return operand->bytes ? operand->bytes : (char *)operand->wire.place.data;
}

static void transfer(struct run *run, const struct operand *operand, char *host,
                     struct buffer *buffer, enum direction direction)
{
    FOR_STEPS (step, run, .total = size_of(operand), .granule = 64 * KIB,
               .bytes = run->device->shares_host_memory ? 2 : BUS_COST) {
        const uint64_t end = step.first + step.count;
        for (uint64_t at = step.first, size; at < end && run_ok(run); at += size) {
            const uint64_t in_region = operand->wire.place.offset + at;
            size = region_span(in_region, end - at);
            if (operand->region && step.total >= PIN_FROM_BYTES)
                region_pin(operand->region, run->device, in_region);
            if (direction == TO_DEVICE)
                queue_write(run->queue, buffer, at, host + at, size, run->err);
            else
                queue_read(run->queue, host + at, buffer, at, size, run->err);
        }
    }
}

bool stage_uses_in_place(const struct job *job, const struct device *device,
                         const struct operand *operand)
{
    const bool written = operand >= job->outputs; /* the outputs follow the inputs in a job */
    for (int i = 0; written && i < GC_MAX_INPUTS; i++)
        if (operands_overlap(operand, &job->inputs[i]))
            return false;
    return operand->region && device->shares_host_memory && !job->plan.passes_through &&
           size_of(operand) > 0 && operand->wire.place.offset % device->alignment_bytes == 0;
}

double stage_estimate_ns(const struct job *job)
{
    uint64_t bytes = 0;
    for (int i = 0; i < GC_MAX_INPUTS + GC_MAX_OUTPUTS && !job->device->shares_host_memory; i++) {
        const struct operand *operand =
            i < GC_MAX_INPUTS ? &job->inputs[i] : &job->outputs[i - GC_MAX_INPUTS];
        bytes += operand->wire.place.form > GC_NAMED ? size_of(operand) : 0;
    }
    return estimate_ns(job->device, BUS_COST * (double)bytes, 0);
}

/* Returns whether the buffer is the operand's own memory. */
static bool make_buffer(const struct job *job, struct run *run, const struct operand *operand,
                        struct buffer **out)
{
    if (!stage_uses_in_place(job, run->device, operand)) {
        buffer_new(run->device, size_of(operand), out, run->err);
        return false;
    }
    if (buffer_view(run->device, host_bytes(operand), size_of(operand), region_unref,
                    region_ref(operand->region), out, run->err) < 0)
        region_unref(operand->region);
    return true;
}

/* Brings an array from host memory or from another device, and leaves the copy with it. */
static void bring(struct run *run, const struct operand *input, struct buffer *to)
{
    AUTO_FREE void *fetched = NULL;
    const void *bytes = array_bytes(input->array, &fetched, run->err);
    if (bytes)
        transfer(run, input, (char *)bytes, to, TO_DEVICE);
    run_wait(run);
    if (run_ok(run))
        array_add_copy(input->array, to);
}

static void stage_input(const struct job *job, struct run *run, int index)
{
    const struct operand *input = &job->inputs[index];
    if (input->piece_bytes) {
        feed_init(run, &run->feeds[index], input->region, input->wire.place.offset,
                  input->piece_bytes);
        return;
    }
    if (input->array && (run->in[index] = array_copy_on(input->array, run->device)))
        return;
    if (input->array && job->plan.passes_through) /* it needs no room on the device */
        return;
    if (make_buffer(job, run, input, &run->in[index]) || !run_ok(run))
        return;
    if (input->array)
        bring(run, input, run->in[index]);
    else
        transfer(run, input, host_bytes(input), run->in[index], TO_DEVICE);
}

static void copy_on_host(struct run *run, struct array *array, void *to)
{
    AUTO_FREE void *fetched = NULL;
    const void *bytes = array_bytes(array, &fetched, run->err);
    if (bytes)
        memcpy(to, bytes, gc_layout_bytes(&array->layout));
}

/* With no buffer, the output is the resident input itself. */
static void deliver(const struct job *job, struct run *run, struct operand *output,
                    struct buffer *buffer)
{
    const enum gc_form form = output->wire.place.form;
    if (form == GC_NAMED)
        output->array = job->plan.passes_through && job->inputs[0].array
                            ? array_ref(job->inputs[0].array)
                            : array_new(job->store, &output->wire.layout, buffer);
    else if (form == GC_INLINE)
        output->wire.place.data = output->bytes = malloc(max_u64(size_of(output), 1));
    if (!output->array && !output->bytes && !output->region)
        run_fail(run, GC_ERR_INTERNAL, "out of host memory");
    else if (form != GC_NAMED && !buffer)
        copy_on_host(run, job->inputs[0].array, host_bytes(output));
    else if (form != GC_NAMED) /* also from a view: that copies nothing, but drivers may need it */
        transfer(run, output, host_bytes(output), buffer, TO_HOST);
}

static struct buffer *landing_for(const struct job *job, struct run *run, int index)
{
    const struct operand *output = &job->outputs[index];
    return job->op->writes_once && !job->method->is_trial && output->wire.place.form == GC_INLINE
               ? queue_host_buffer(run->queue, index, size_of(output))
               : NULL;
}

void stage_begin(struct job *job, struct run *run)
{
    run->plan = &job->plan;
    run->args = job->plan.args;
    run->device = job->device;
    run->err = &job->err;
    /* Outputs first, so that one that does not fit is refused before any upload. */
    for (int i = 0; i < GC_MAX_OUTPUTS && run_ok(run) && !job->plan.passes_through; i++)
        if (job->plan.outputs[i].made && !(run->out[i] = landing_for(job, run, i)))
            make_buffer(job, run, &job->outputs[i], &run->out[i]);
    for (int i = 0; i < GC_MAX_INPUTS && run_ok(run); i++)
        if (job->inputs[i].wire.place.form != GC_ABSENT)
            stage_input(job, run, i);
}

int stage_and_run(struct job *job, struct run *run)
{
    stage_begin(job, run);
    if (job->plan.passes_through)
        run->out[0] = buffer_ref(run->in[0]);
    else if (run_ok(run) && plan_output_bytes(&job->plan) > 0)
        run->variant->run(run);
    for (int i = 0; i < GC_MAX_OUTPUTS && run_ok(run); i++)
        if (job->plan.outputs[i].made)
            deliver(job, run, &job->outputs[i], run->out[i]);
    run_fini(run);
    return job->err.code;
}
