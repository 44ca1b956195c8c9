#include "daemon/runtime/run.h"

#include <assert.h>
#include <stdarg.h>

void run_pause(struct run *run)
{
    run->unchecked_ns = 0;
    run_wait(run);
    if (run_ok(run) && run->between_steps)
        run->between_steps(run->context, run->done, run->total, run->err);
}

void run_report(struct run *run, uint64_t done, uint64_t total)
{
    if (run->counts_rounds)
        return;
    run->done = done;
    run->total = total;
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
    if (remarks->warning_count > 1 &&
        strcmp(text, remarks->warnings[remarks->warning_count - 2]) == 0)
        remarks->warning_count--;
}

void run_count(struct run *run, const char *name, uint64_t amount)
{
    struct remarks *remarks = run->remarks;
    int i = 0;
    while (i < remarks->counter_count && strcmp(remarks->counters[i].name, name) != 0)
        i++;
    assert(i < MAX_COUNTERS);
    if (i == remarks->counter_count)
        remarks->counters[remarks->counter_count++].name = name;
    remarks->counters[i].value += amount;
}

struct buffer *run_buffer(struct run *run, uint64_t size_bytes)
{
    if (run->is_sizing) /* nothing looks inside it, but NULL would mean that there is none */
        return (struct buffer *)run;
    struct buffer *buffer = NULL;
    if (run_ok(run) && run->is_outside_budget)
        buffer_outside_budget(run->device, max_u64(size_bytes, 1), &buffer, run->err);
    else if (run_ok(run))
        buffer_new(run->device, size_bytes, &buffer, run->err);
    return buffer;
}

static void hold(struct run *run, struct scratch scratch)
{
    assert(run->scratch_count < MAX_SCRATCH);
    run->scratch[run->scratch_count++] = scratch;
    run->scratch_bytes += scratch.size_bytes;
    run->most_scratch_bytes = max_u64(run->most_scratch_bytes, run->scratch_bytes);
}

struct buffer *run_scratch(struct run *run, uint64_t size_bytes)
{
    struct buffer *buffer = run_buffer(run, size_bytes);
    if (buffer)
        hold(run, (struct scratch){size_bytes, run->is_sizing ? NULL : buffer});
    return buffer;
}

void run_hold(struct run *run, struct buffer *buffer)
{
    if (buffer)
        hold(run, (struct scratch){buffer_capacity(buffer), buffer});
}

void run_resize(struct run *run, struct buffer **scratch, uint64_t size_bytes, uint64_t kept_bytes)
{
    struct buffer *resized = run_ok(run) ? run_buffer(run, size_bytes) : NULL;
    if (!resized)
        return;
    run_copy(run, resized, 0, *scratch, kept_bytes);
    run_wait(run);
    struct scratch *held = run->scratch;
    while (held->buffer != *scratch)
        held++;
    run->scratch_bytes += size_bytes - held->size_bytes;
    run->most_scratch_bytes = max_u64(run->most_scratch_bytes, run->scratch_bytes);
    buffer_unref(held->buffer);
    *held = (struct scratch){size_bytes, *scratch = resized};
}

struct buffer *run_part(struct run *run, struct buffer *whole, uint64_t offset, uint64_t size_bytes)
{
    struct buffer *part;
    if (!whole || offset == 0)
        return whole;
    if (!run_ok(run) || buffer_part(whole, offset, size_bytes, &part, run->err) < 0)
        return NULL;
    hold(run, (struct scratch){.buffer = part});
    return part;
}

void *run_state(struct run *run, size_t size_bytes)
{
    void *host = run_makes_pass(run, 0) ? calloc(1, max_u64(size_bytes, 1)) : NULL;
    if (host)
        hold(run, (struct scratch){.host = host});
    else
        run_fail(run, GC_ERR_INTERNAL, "out of host memory");
    return host;
}

void *run_host(struct run *run, uint64_t size_bytes)
{
    return run_ok(run) ? run_state(run, size_bytes) : NULL;
}

void run_release(struct run *run, int scratch_count)
{
    run_wait(run);
    while (run->scratch_count > scratch_count) {
        const struct scratch *scratch = &run->scratch[--run->scratch_count];
        run->scratch_bytes -= scratch->size_bytes;
        buffer_unref(scratch->buffer);
        free(scratch->host);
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
    FOR_STEPS (step, run, .total = size_bytes, .granule = MIB, .bytes = 2)
        queue_fill(run->queue, buffer, offset + step.first, byte, step.count, run->err);
}

void run_copy(struct run *run, struct buffer *to, uint64_t offset, const struct buffer *from,
              uint64_t size_bytes)
{
    FOR_STEPS (step, run, .total = size_bytes, .granule = MIB, .bytes = 4)
        queue_copy(run->queue, to, offset + step.first, from, step.first, step.count, run->err);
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
    if (to && !run_ok(run))
        memset(to, 0, size_bytes);
}

void run_write_later(struct run *run, struct buffer *to, uint64_t offset, const void *from,
                     uint64_t size_bytes)
{
    if (run_ok(run))
        queue_write(run->queue, to, offset, from, size_bytes, run->err);
}

void run_write(struct run *run, struct buffer *to, uint64_t offset, const void *from,
               uint64_t size_bytes)
{
    run_write_later(run, to, offset, from, size_bytes);
    run_wait(run);
}

void run_wait(struct run *run)
{
    if (run->is_sizing)
        return;
    /* Even after a failure, since commands already queued are using the run's memory. */
    struct gc_error later;
    queue_wait(run->queue, run_ok(run) ? run->err : &later);
    steps_learn(run);
}

void run_fini(struct run *run)
{
    run_release(run, 0);
}
