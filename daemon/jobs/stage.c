#include "daemon/jobs/stage.h"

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

static void transfer(struct run *run, const struct operand *operand, struct buffer *buffer,
                     enum direction direction)
{
    char *host = host_bytes(operand);
    FOR_STEPS (step, run, .total = size_of(operand), .granule = 64 * KIB,
               .bytes = run->device->shares_host_memory ? 2 : BUS_COST) {
        const uint64_t end = step.first + step.count;
        for (uint64_t at = step.first, size; at < end && run_ok(run); at += size) {
            const uint64_t in_region = operand->wire.place.offset + at;
            size = min_u64(end - at, REGION_PIECE_BYTES - in_region % REGION_PIECE_BYTES);
            if (operand->region && step.total >= PIN_FROM_BYTES)
                region_pin(operand->region, run->device, in_region);
            if (direction == TO_DEVICE)
                queue_write(run->queue, buffer, at, host + at, size, run->err);
            else
                queue_read(run->queue, host + at, buffer, at, size, run->err);
        }
    }
}

/* Whether kernels may work on the operand's bytes where the client has them. */
static bool usable_in_place(const struct job *job, const struct operand *operand, bool written)
{
    for (int i = 0; written && i < GC_MAX_INPUTS; i++)
        if (operands_overlap(operand, &job->inputs[i]))
            return false;
    return operand->region && job->device->shares_host_memory && !job->plan.passes_through &&
           size_of(operand) > 0 && operand->wire.place.offset % job->device->alignment_bytes == 0;
}

/* Returns whether the buffer is the operand's own memory. */
static bool make_buffer(const struct job *job, struct run *run, const struct operand *operand,
                        bool written, struct buffer **out)
{
    if (!usable_in_place(job, operand, written)) {
        buffer_new(run->device, size_of(operand), out, run->err);
        return false;
    }
    if (buffer_view(run->device, host_bytes(operand), size_of(operand), region_unref,
                    region_ref(operand->region), out, run->err) < 0)
        region_unref(operand->region);
    return true;
}

/* Copies an array that lives on another device, by way of the host. */
static void borrow(struct run *run, const struct operand *input, struct buffer *to)
{
    AUTO_FREE void *bytes = malloc(max_u64(size_of(input), 1));
    if (!bytes)
        run_fail(run, GC_ERR_INTERNAL, "out of host memory");
    else if (buffer_fetch(input->array->buffer, bytes, size_of(input), run->err) == 0)
        run_write(run, to, 0, bytes, size_of(input));
}

static void stage_input(const struct job *job, struct run *run, int index)
{
    const struct operand *input = &job->inputs[index];
    if (input->array && array_device(input->array) == run->device)
        run->in[index] = buffer_ref(input->array->buffer);
    else if (make_buffer(job, run, input, false, &run->in[index]) || !run_ok(run))
        return;
    else if (input->array)
        borrow(run, input, run->in[index]);
    else
        transfer(run, input, run->in[index], TO_DEVICE);
}

static void deliver(struct run *run, struct operand *output, struct buffer *buffer)
{
    const enum gc_form form = output->wire.place.form;
    if (form == GC_NAMED)
        output->array = array_new(&output->wire.layout, buffer);
    else if (form == GC_INLINE)
        output->wire.place.data = output->bytes = malloc(max_u64(size_of(output), 1));
    if (!output->array && !output->bytes && !output->region)
        run_fail(run, GC_ERR_INTERNAL, "out of host memory");
    else if (form != GC_NAMED) /* also from a view: that copies nothing, but drivers may need it */
        transfer(run, output, buffer, TO_HOST);
}

int stage_and_run(struct job *job, struct run *run)
{
    run->plan = &job->plan;
    run->args = job->plan.args;
    run->device = job->device;
    run->err = &job->err;

    /* Outputs first, so that one that does not fit is refused before any upload. */
    uint64_t output_bytes = 0;
    for (int i = 0; i < GC_MAX_OUTPUTS && run_ok(run) && !job->plan.passes_through; i++)
        if (job->plan.outputs[i].made) {
            make_buffer(job, run, &job->outputs[i], true, &run->out[i]);
            output_bytes += size_of(&job->outputs[i]);
        }
    for (int i = 0; i < GC_MAX_INPUTS && run_ok(run); i++)
        if (job->inputs[i].wire.place.form != GC_ABSENT)
            stage_input(job, run, i);

    if (job->plan.passes_through)
        run->out[0] = buffer_ref(run->in[0]);
    else if (run_ok(run) && output_bytes > 0)
        run->variant->run(run);

    for (int i = 0; i < GC_MAX_OUTPUTS && run_ok(run); i++)
        if (job->plan.outputs[i].made)
            deliver(run, &job->outputs[i], run->out[i]);
    run_fini(run);
    return job->err.code;
}
