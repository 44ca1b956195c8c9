#include "daemon/ops/run.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>

/* Keeps the work-items of a launch, at up to a few thousand an item, within any driver's range. */
#define MOST_ITEMS_A_STEP (UINT64_C(1) << 30)
#define LAUNCH_NS 5000 /* the least that a step costs */

double estimate_ns(const struct device *device, double bytes, double flops)
{
    /* For each compute unit, in a nanosecond: about an H100's, and a server core's. */
    const double byte_rate = device->is_gpu ? 20 : 6, flop_rate = device->is_gpu ? 400 : 30;
    return fmax(bytes / byte_rate, flops / flop_rate) / (double)device->compute_units;
}

void run_pause(struct run *run)
{
    run->unchecked_ns = 0;
    run_wait(run);
    if (run_ok(run) && run->between_steps)
        run->between_steps(run->context, run->done, run->total, run->err);
}

bool run_next_step(struct run *run, struct step *step)
{
    step->first += step->count;
    if (step->is_progress && !run->counts_rounds) {
        run->done = step->first;
        run->total = step->total;
    }
    if (step->first == step->total || !run_ok(run))
        return false;

    const double item_ns = fmax(estimate_ns(run->device, step->bytes, step->flops), 1e-6);
    const uint64_t granule = max_u64(step->granule, 1);
    const uint64_t fitting = (uint64_t)fmin(run->step_ns / item_ns, (double)MOST_ITEMS_A_STEP);
    /* Steps of one size, so that no short last one leaves most of the device idle. */
    const uint64_t left = step->total - step->first, steps = ceil_div(left, max_u64(fitting, 1));
    step->count = min_u64(round_up(ceil_div(left, steps), granule), left);
    if (step->most)
        step->count = min_u64(step->count, step->most);

    const double cost_ns = fmax(item_ns * (double)step->count, LAUNCH_NS);
    if (run->unchecked_ns > 0 && run->unchecked_ns + cost_ns > run->step_ns)
        run_pause(run);
    run->unchecked_ns += cost_ns;
    return run_ok(run);
}

void run_fail(struct run *run, int code, const char *format, ...)
{
    if (!run_ok(run))
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(run->err->message, sizeof run->err->message, format, args);
    va_end(args);
    run->err->code = code;
}

void run_warn(struct run *run, const char *format, ...)
{
    struct remarks *remarks = run->remarks;
    if (remarks->warning_count == MAX_NOTES)
        return;
    char *text = remarks->warnings[remarks->warning_count++];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof remarks->warnings[0], format, args);
    va_end(args);
    gc_make_printable(text);
}

void run_count(struct run *run, const char *name, uint64_t amount)
{
    struct remarks *remarks = run->remarks;
    int i = 0;
    while (i < remarks->counter_count && strcmp(remarks->counters[i].name, name) != 0)
        i++;
    assert(i < MAX_NOTES);
    if (i == remarks->counter_count)
        remarks->counters[remarks->counter_count++].name = name;
    remarks->counters[i].value += amount;
}

struct buffer *run_scratch(struct run *run, uint64_t size_bytes)
{
    assert(run->scratch_count < MAX_SCRATCH);
    struct buffer *buffer;
    if (!run_ok(run) || buffer_new(run->device, size_bytes, &buffer, run->err) < 0)
        return NULL;
    run->scratch[run->scratch_count++] = (struct scratch){.buffer = buffer};
    return buffer;
}

struct buffer *run_part(struct run *run, struct buffer *whole, uint64_t offset, uint64_t size_bytes)
{
    assert(run->scratch_count < MAX_SCRATCH);
    struct buffer *part;
    if (!whole || offset == 0)
        return whole;
    if (!run_ok(run) || buffer_part(whole, offset, size_bytes, &part, run->err) < 0)
        return NULL;
    run->scratch[run->scratch_count++] = (struct scratch){.buffer = part};
    return part;
}

void *run_host(struct run *run, uint64_t size_bytes)
{
    assert(run->scratch_count < MAX_SCRATCH);
    void *host = run_ok(run) ? calloc(1, max_u64(size_bytes, 1)) : NULL;
    if (host)
        run->scratch[run->scratch_count++] = (struct scratch){.host = host};
    else
        run_fail(run, GC_ERR_INTERNAL, "out of host memory");
    return host;
}

void run_release(struct run *run, int scratch_count)
{
    run_wait(run);
    while (run->scratch_count > scratch_count) {
        buffer_unref(run->scratch[--run->scratch_count].buffer);
        free(run->scratch[run->scratch_count].host);
    }
}

void run_launch(struct run *run, const struct launch *launch)
{
    if (run_ok(run))
        queue_launch(run->queue, launch, run->err);
}

void run_fill(struct run *run, struct buffer *buffer, uint64_t offset, uint8_t byte,
              uint64_t size_bytes)
{
    if (run_ok(run))
        queue_fill(run->queue, buffer, offset, byte, size_bytes, run->err);
}

void run_copy(struct run *run, struct buffer *to, const struct buffer *from, uint64_t size_bytes)
{
    if (run_ok(run))
        queue_copy(run->queue, to, from, size_bytes, run->err);
}

void run_read_later(struct run *run, void *to, const struct buffer *from, uint64_t offset,
                    uint64_t size_bytes)
{
    if (run_ok(run))
        queue_read(run->queue, to, from, offset, size_bytes, run->err);
}

void run_read(struct run *run, void *to, const struct buffer *from, uint64_t offset,
              uint64_t size_bytes)
{
    run_read_later(run, to, from, offset, size_bytes);
    run_pause(run);
    if (!run_ok(run))
        memset(to, 0, size_bytes);
}

void run_write(struct run *run, struct buffer *to, uint64_t offset, const void *from,
               uint64_t size_bytes)
{
    if (run_ok(run))
        queue_write(run->queue, to, offset, from, size_bytes, run->err);
    run_wait(run);
}

void run_wait(struct run *run)
{
    /* Even after a failure, since commands already queued are using the run's memory. */
    struct gc_error later;
    queue_wait(run->queue, run_ok(run) ? run->err : &later);
}

void run_fini(struct run *run)
{
    run_release(run, 0);
    if (run->is_fed) /* one that failed may have left an upload under way */
        queue_wait(run->feed_queue, &(struct gc_error){0});
    for (int i = 0; i < GC_MAX_INPUTS; i++) {
        buffer_unref(MOVE(run->in[i]));
        buffer_unref(MOVE(run->feeds[i].buffers[0]));
        buffer_unref(MOVE(run->feeds[i].buffers[1]));
    }
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        buffer_unref(MOVE(run->out[i]));
}
