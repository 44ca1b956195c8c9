#include "daemon/jobs/stage.h"

#include "daemon/ops/primitives/transpose.h"
#include "daemon/runtime/stream.h"

#include <inttypes.h>
#include <sys/random.h>

/* Below this, pinning a region costs more than it will save. */
#define PIN_FROM_BYTES (256 * KIB)

#define HOST_STEP_BYTES (16 * MIB)

/* A bus moves a byte in about the time that a GPU's memory moves this many. */
#define BUS_COST 50

/* Reading a view copies nothing, but drivers may need it. */
enum direction { TO_DEVICE, TO_HOST, TO_ITSELF };

static uint64_t size_of(const struct operand *operand)
{
    return gc_layout_bytes(&operand->wire.layout);
}

/* NULL unless it is in a region of GPU memory. */
static struct buffer *device_memory(const struct operand *operand)
{
    return operand->region ? operand->region->memory : NULL;
}

static char *host_bytes(const struct operand *operand)
{
    if (device_memory(operand))
        return NULL;
    if (operand->region)
        return operand->region->base + operand->wire.place.offset;
    return operand->bytes ? operand->bytes : (char *)operand->wire.place.data;
}

static void transfer(struct run *run, const struct operand *operand, char *host,
                     struct buffer *buffer, enum direction direction)
{
    struct buffer *memory = device_memory(operand);
    if (memory && direction == TO_ITSELF)
        return;
    FOR_STEPS (step, run, .total = size_of(operand), .granule = 64 * KIB,
               .bytes = run->device->shares_host_memory || memory ? 2 : BUS_COST,
               .kind = 2 * direction + !operand->region) {
        const uint64_t there = operand->wire.place.offset + step.first;
        if (memory && direction == TO_DEVICE)
            queue_copy(run->queue, buffer, step.first, memory, there, step.count, run->err);
        else if (memory)
            queue_copy(run->queue, memory, there, buffer, step.first, step.count, run->err);
        const uint64_t end = step.first + step.count;
        for (uint64_t at = step.first, size; !memory && at < end && run_ok(run); at += size) {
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
    /* An integrated GPU's driver would copy anything but whole cache lines that it may write to. */
    const bool can_map =
        operand->region && device->shares_host_memory &&
        (!device->is_gpu || (operand->region->writable && size_of(operand) % 64 == 0));
    return (can_map || device_memory(operand)) && !job->plan.passes_through &&
           size_of(operand) > 0 && operand->wire.place.offset % device->alignment_bytes == 0;
}

double stage_estimate_ns(const struct job *job)
{
    uint64_t bytes = 0;
    for (int i = 0; i < GC_MAX_INPUTS + GC_MAX_OUTPUTS && !job->device->shares_host_memory; i++) {
        const struct operand *operand = job_operand(job, i);
        bytes +=
            operand->wire.place.form > GC_NAMED && !device_memory(operand) ? size_of(operand) : 0;
    }
    return estimate_ns(job->device, BUS_COST * (double)bytes, 0);
}

/* Returns whether the buffer is the operand's own memory. */
static bool make_buffer(const struct job *job, struct run *run, const struct operand *operand,
                        struct buffer **out)
{
    if (!stage_uses_in_place(job, run->device, operand)) {
        *out = run_buffer(run, size_of(operand));
        return false;
    }
    if (device_memory(operand) && operand->wire.place.offset == 0)
        *out = buffer_ref(device_memory(operand));
    else if (device_memory(operand))
        buffer_part(device_memory(operand), operand->wire.place.offset, size_of(operand), out,
                    run->err);
    else if (buffer_view(run->device, host_bytes(operand), size_of(operand), region_unref,
                         region_ref(operand->region), out, run->err) < 0)
        region_unref(operand->region);
    return true;
}

/* To host memory or else to a buffer, in pieces, since the host may have no room for it twice. */
static void read_file(struct run *run, const struct kept_file *file, char *host, struct buffer *to)
{
    const uint64_t size_bytes = gc_layout_bytes(&file->layout), piece_bytes = 4 * MIB;
    char *piece = host ? NULL : run_host(run, clamp_u64(size_bytes, 1, piece_bytes));
    for (uint64_t at = 0; at < size_bytes && run_ok(run); at += piece_bytes) {
        const uint64_t size = min_u64(piece_bytes, size_bytes - at);
        if (kept_file_read(file, at, size, host ? host + at : piece, run->err) == 0 && !host)
            run_write(run, to, at, piece, size);
        run_pause(run);
    }
}

/* From the array's file, host memory or another device. */
static void bring(struct run *run, const struct operand *input, struct buffer *to)
{
    AUTO_FREE void *fetched = NULL;
    const struct kept_file *file = array_only_file(input->array);
    const void *bytes = file ? NULL : array_bytes(input->array, 0, &fetched, run->err);
    if (file)
        read_file(run, file, NULL, to);
    else if (bytes)
        transfer(run, input, (char *)bytes, to, TO_DEVICE);
    run_wait(run);
}

/* The array's rows go to the start of `to`. It is not held as that is allocated, so it can make way
 * for it, and one that fills most of the device can still grow. */
static void copy_rows(struct run *run, const struct operand *input, struct buffer *to)
{
    struct gc_layout layout = input->wire.layout;
    struct buffer *from = array_copy_on(input->array, run->device);
    run_hold(run, from);
    if (!from) {
        from = layout.column_major ? run_scratch(run, size_of(input)) : to;
        if (run_ok(run))
            bring(run, input, from);
    }
    layout.column_major = false;
    if (input->wire.layout.column_major)
        transpose_into(run, &layout, from, to, false);
    else if (from != to)
        run_copy(run, to, 0, from, size_of(input));
    run_release(run, 0);
}

/* The output's buffer, for a plan that extends: the input's own while that has room, and then one
 * with room for more. So over many appends, each byte is copied a few times. */
static struct buffer *extended_buffer(const struct job *job, struct run *run)
{
    const struct device *device = run->device;
    const uint64_t size_bytes = size_of(&job->outputs[0]);
    struct buffer *buffer = array_claim_room(job->inputs[0].array, device, size_bytes);
    if (buffer)
        return buffer;
    const uint64_t spare_bytes =
        min_u64(size_bytes / GROWTH_SHARE, (device->budget_bytes - size_bytes) / 4);
    if ((buffer = run_buffer(run, min_u64(size_bytes + spare_bytes, device->max_buffer_bytes))))
        copy_rows(run, &job->inputs[0], buffer);
    return buffer;
}

static void open_stream(struct job *job, struct run *run, int index)
{
    struct stream *stream = &job->streams[index];
    stream->region = job->inputs[index].region;
    stream->offset = job->inputs[index].wire.place.offset;
    stream->is_progress = !job->plan.repeats && (index == 0 || !job->streams[0].piece_bytes);
    for (size_t i = 0; i < COUNT_OF(stream->buffers); i++)
        stream->buffers[i] = run_buffer(run, stream->piece_bytes);
    job->call.in[index].stream = stream;
    run->counts_rounds = true;
}

/* The buffer of an earlier input that is the same part of a region, or NULL. */
static struct buffer *find_twin(const struct job *job, int index)
{
    const struct operand *input = &job->inputs[index];
    for (int i = 0; i < index && input->region; i++)
        if (job->inputs[i].region == input->region && size_of(&job->inputs[i]) == size_of(input) &&
            job->inputs[i].wire.place.offset == input->wire.place.offset)
            return job->call.in[i].buffer;
    return NULL;
}

static void stage_input(struct job *job, struct run *run, int index)
{
    const struct operand *input = &job->inputs[index];
    struct buffer **buffer = &job->call.in[index].buffer;
    job->call.in[index].array = input->array;
    if ((*buffer = input->array ? array_copy_on(input->array, run->device)
                                : buffer_ref(find_twin(job, index))))
        return;
    if (input->array && job->plan.passes_through &&
        !device_memory(&job->outputs[0])) /* it needs no room on the device */
        return;
    if (make_buffer(job, run, input, buffer) || !run_ok(run))
        return;
    if (!input->array) {
        transfer(run, input, host_bytes(input), *buffer, TO_DEVICE);
        return;
    }
    bring(run, input, *buffer);
    if (run_ok(run))
        array_add_copy(input->array, *buffer);
}

static void copy_on_host(struct run *run, struct array *array, void *to)
{
    AUTO_FREE void *fetched = NULL;
    const struct kept_file *file = array_only_file(array);
    if (file) {
        read_file(run, file, to, NULL);
        return;
    }
    const char *bytes = array_bytes(array, 0, &fetched, run->err);
    const uint64_t size_bytes = gc_layout_bytes(&array->layout);
    for (uint64_t at = 0; bytes && at < size_bytes && run_ok(run); at += HOST_STEP_BYTES) {
        memcpy((char *)to + at, bytes + at, min_u64(HOST_STEP_BYTES, size_bytes - at));
        run_pause(run);
    }
}

/* With no buffer, the output is the resident input itself. */
static void deliver(const struct job *job, struct run *run, struct operand *output,
                    struct buffer *buffer)
{
    const enum gc_form form = output->wire.place.form;
    if (job->plan.extends)
        output->array = array_extend(job->inputs[0].array, &output->wire.layout, buffer);
    else if (form == GC_NAMED)
        output->array = job->plan.passes_through && job->inputs[0].array
                            ? array_ref(job->inputs[0].array)
                            : array_new(job->store, &output->wire.layout, buffer);
    else if (form == GC_INLINE)
        output->wire.place.data = output->bytes = malloc(max_u64(size_of(output), 1));
    if (!output->array && !output->bytes && !output->region)
        run_fail(run, GC_ERR_INTERNAL, "out of host memory");
    else if (form != GC_NAMED && !buffer)
        copy_on_host(run, job->inputs[0].array, host_bytes(output));
    else if (form != GC_NAMED)
        transfer(run, output, host_bytes(output), buffer,
                 stage_uses_in_place(job, run->device, output) ? TO_ITSELF : TO_HOST);
}

void stage_spill(struct operand *output)
{
    struct gc_place *place = &output->wire.place;
    if (place->form != GC_INLINE || size_of(output) <= MOST_UNPLANNED_BYTES)
        return;
    uint64_t random = now_ns();
    (void)!getrandom(&random, sizeof random, GRND_NONBLOCK);
    snprintf(place->name, sizeof place->name, "spilled-%016" PRIx64, random);
    place->form = GC_NAMED;
    output->is_spilled = true;
}

/* An output that turns out large might not fit a reply. */
static struct buffer *take_size(struct job *job, struct run *run, int index)
{
    job->outputs[index].wire.layout.shape[0] = run->sized[index].length;
    if (job->store)
        stage_spill(&job->outputs[index]);
    return run->sized[index].buffer;
}

static struct buffer *landing_for(const struct job *job, struct run *run, int index)
{
    const struct operand *output = &job->outputs[index];
    return job->plan.writes_once && !job->method->is_benchmark && !run->is_outside_budget &&
                   output->wire.place.form == GC_INLINE
               ? queue_host_buffer(run->queue, index, size_of(output))
               : NULL;
}

void stage_begin(struct job *job, struct run *run)
{
    struct view *out = job->call.out;
    /* Outputs first, so that one that does not fit is refused before any upload. */
    for (int i = 0; i < GC_MAX_OUTPUTS && run_ok(run) && !job->plan.passes_through; i++) {
        if (!job->plan.outputs[i].made || job->plan.outputs[i].is_sized_later)
            continue;
        out[i].buffer = job->plan.extends ? extended_buffer(job, run) : landing_for(job, run, i);
        if (!out[i].buffer && run_ok(run))
            make_buffer(job, run, &job->outputs[i], &out[i].buffer);
    }
    for (int i = job->plan.extends; i < GC_MAX_INPUTS && run_ok(run); i++)
        if (job->inputs[i].wire.place.form != GC_ABSENT)
            (job->streams[i].piece_bytes ? open_stream : stage_input)(job, run, i);
}

void stage_run(struct job *job, struct run *run)
{
    if (job->plan.passes_through)
        job->call.out[0].buffer = buffer_ref(job->call.in[0].buffer);
    else
        call_run(run, &job->call);
}

void stage_release(struct job *job, struct run *run)
{
    run_fini(run);
    for (int i = 0; i < GC_MAX_INPUTS; i++) {
        if (job->call.in[i].stream) /* a run that failed may have left an upload under way */
            queue_wait(run->stream_queue, &(struct gc_error){0});
        buffer_unref(MOVE(job->call.in[i].buffer));
        buffer_unref(MOVE(job->streams[i].buffers[0]));
        buffer_unref(MOVE(job->streams[i].buffers[1]));
    }
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        buffer_unref(MOVE(job->call.out[i].buffer));
}

void stage_end(struct job *job, struct run *run)
{
    for (int i = 0; i < GC_MAX_OUTPUTS && run_ok(run); i++)
        if (job->plan.outputs[i].made)
            deliver(job, run, &job->outputs[i],
                    job->plan.outputs[i].is_sized_later ? take_size(job, run, i)
                                                        : job->call.out[i].buffer);
    stage_release(job, run);
}
