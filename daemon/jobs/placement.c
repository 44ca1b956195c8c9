#include "daemon/jobs/placement.h"

#include "daemon/jobs/stage.h"

static int find_variant(struct job *job, struct gc_error *err)
{
    const char *name = job->options.variant;
    if (strcmp(name, "auto") == 0)
        return job->options.knobs ? gc_fail(err, GC_ERR_INVALID, "knobs need a named variant") : 0;
    if (job->method == &gc_method_compare)
        return gc_fail(err, GC_ERR_INVALID, "compare runs every variant, so name none");
    for (const struct variant *const *variant = job->op->variants; *variant; variant++)
        if (strcmp((*variant)->name, name) == 0) {
            uint64_t knobs[MAX_KNOBS];
            job->named_variant = *variant;
            return variant_knobs(*variant, job->options.knobs, knobs, err);
        }
    gc_error_set(err, GC_ERR_INVALID, "variant: '%s' is not one of auto", name);
    for (const struct variant *const *variant = job->op->variants; *variant; variant++)
        gc_append(err->message, sizeof err->message, ", %s", (*variant)->name);
    return GC_ERR_INVALID;
}

static bool is_allowed(const struct job *job, const struct device *device)
{
    const char *wanted = job->options.device;
    return !*wanted || strcmp(wanted, device->id) == 0 ||
           strcmp(wanted, device->is_gpu ? "gpu" : "cpu") == 0;
}

static uint64_t size_of(const struct operand *operand)
{
    return operand->wire.place.form ? gc_layout_bytes(&operand->wire.layout) : 0;
}

/* What the operands take of the budget, but for the inputs that have a bit in `streamed`. */
static uint64_t bytes_needed(const struct job *job, const struct device *device, unsigned streamed)
{
    uint64_t bytes = job->plan.copy_bytes;
    for (int i = 0; i < GC_MAX_INPUTS; i++)
        if (!(streamed >> i & 1) && !stage_uses_in_place(job, device, &job->inputs[i]))
            bytes += size_of(&job->inputs[i]);
    for (int i = 0; i < GC_MAX_OUTPUTS && !job->plan.passes_through; i++)
        if (job->plan.outputs[i].made && !stage_uses_in_place(job, device, &job->outputs[i]))
            bytes += gc_layout_bytes(&job->plan.outputs[i].layout);
    return bytes;
}

/* A job needs room for scratch too, so large inputs stream once it would fill half the budget. */
static unsigned streamed_inputs(const struct job *job, const struct device *device)
{
    uint64_t costs[GC_MAX_INPUTS], total = bytes_needed(job, device, ~0U);
    for (int i = 0; i < GC_MAX_INPUTS; i++) {
        const bool is_free =
            stage_uses_in_place(job, device, &job->inputs[i]) && !job->plan.packs_inputs;
        total += costs[i] = is_free ? 0 : size_of(&job->inputs[i]);
    }
    unsigned streamed = 0;
    for (int i = 0; i < GC_MAX_INPUTS; i++)
        if (job->inputs[i].region &&
            (size_of(&job->inputs[i]) > device->max_buffer_bytes ||
             (total > device->budget_bytes / 2 && costs[i] > device->budget_bytes / 8)))
            streamed |= 1U << i;
    return job->method->is_trial ? 0 : streamed & job->plan.streamable;
}

static int check_array(const struct gc_layout *layout, const struct device *device,
                       struct gc_error *err)
{
    if (gc_layout_bytes(layout) <= device->max_buffer_bytes)
        return 0;
    return gc_fail(err, GC_ERR_TOO_LARGE,
                   "an array of %s takes %s, and the largest that %s can hold is %s",
                   gc_shape_text(layout).text, gc_size_text(gc_layout_bytes(layout)).text,
                   device->id, gc_size_text(device->max_buffer_bytes).text);
}

/* All that the job's arrays take must fit, whatever else the device holds. */
static int check_size(const struct job *job, const struct device *device, struct gc_error *err)
{
    if (job->plan.passes_through && job->inputs[0].array)
        return 0;
    const unsigned streamed = streamed_inputs(job, device);
    for (int i = 0; i < GC_MAX_INPUTS; i++)
        if (size_of(&job->inputs[i]) && !(streamed >> i & 1) &&
            check_array(&job->inputs[i].wire.layout, device, err) < 0)
            return err->code;
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        if (job->plan.outputs[i].made && check_array(&job->plan.outputs[i].layout, device, err) < 0)
            return err->code;
    const uint64_t needed_bytes = bytes_needed(job, device, streamed);
    if (needed_bytes > device->budget_bytes)
        return gc_fail(err, GC_ERR_TOO_LARGE, "the job takes %s, and the memory_budget of %s is %s",
                       gc_size_text(needed_bytes).text, device->id,
                       gc_size_text(device->budget_bytes).text);
    return 0;
}

/* Each streamed input has two pieces in hand, and the op works on about as much again. */
static void size_pieces(struct job *job)
{
    const struct device *device = job->device;
    const unsigned streamed = streamed_inputs(job, device);
    const uint64_t room = device->budget_bytes - bytes_needed(job, device, streamed);
    for (int i = 0; i < GC_MAX_INPUTS; i++)
        if (streamed >> i & 1)
            job->inputs[i].piece_bytes =
                clamp_u64(room / 12, 1, min_u64(REGION_PIECE_BYTES, device->max_buffer_bytes));
}

static int check_device(const struct job *job, const struct device *device, struct gc_error *err)
{
    if (job->plan.needs_fp64 && !device->has_fp64)
        return gc_fail(err, GC_ERR_UNSUPPORTED, "this job needs float64, which %s (%s) lacks",
                       device->id, device->name);
    const struct variant *variant = job->named_variant;
    const char *obstacle = variant ? variant_obstacle(variant, &job->plan, device) : NULL;
    if (obstacle)
        return gc_fail(err, GC_ERR_UNSUPPORTED, "variant %s cannot run on %s: %s", variant->name,
                       device->id, obstacle);
    return check_size(job, device, err);
}

static uint64_t bytes_held(const struct job *job, const struct device *device)
{
    uint64_t bytes = 0;
    for (int i = 0; i < GC_MAX_INPUTS; i++)
        if (job->inputs[i].array && array_is_on(job->inputs[i].array, device))
            bytes += gc_layout_bytes(&job->inputs[i].wire.layout);
    return bytes;
}

static bool is_better(const struct job *job, const struct device *a, const struct device *b,
                      struct scheduler *scheduler)
{
    if (bytes_held(job, a) != bytes_held(job, b))
        return bytes_held(job, a) > bytes_held(job, b);
    if (a->is_gpu != b->is_gpu)
        return a->is_gpu;
    const struct load on_a = scheduler_load(scheduler, a), on_b = scheduler_load(scheduler, b);
    return on_a.waiting + on_a.running < on_b.waiting + on_b.running;
}

int placement_choose(struct job *job, const struct devices *devices, struct scheduler *scheduler,
                     struct gc_error *err)
{
    if (find_variant(job, err) < 0)
        return err->code;
    struct gc_error refusal;
    refusal.code = 0;
    /* Backwards, so that the refusal that is left is the best device's. */
    for (int i = devices->count - 1; i >= 0; i--) {
        struct device *device = devices->list[i];
        if (is_allowed(job, device) && check_device(job, device, &refusal) == 0 &&
            (!job->device || !is_better(job, job->device, device, scheduler)))
            job->device = device;
    }
    if (job->device) {
        size_pieces(job);
        return 0;
    }
    if (refusal.code)
        return (*err = refusal).code;
    gc_error_set(err, GC_ERR_NOT_FOUND, "there is no device '%s'; this machine has",
                 job->options.device);
    for (int i = 0; i < devices->count; i++)
        gc_append(err->message, sizeof err->message, "%s %s (%s)", i ? "," : "",
                  devices->list[i]->id, devices->list[i]->name);
    return GC_ERR_NOT_FOUND;
}
