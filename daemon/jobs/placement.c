#include "daemon/jobs/placement.h"

#include "daemon/jobs/stage.h"

#include <math.h>

#define CLEAR_LEAD 1.25 /* more than two measurements of one device differ by */
#define USUAL_FLOPS_A_BYTE 8
#define LEAST_PIECE_BYTES KIB
/* A job whose arrays take under this share of the budget has room, and need not be sized. */
#define SMALL_SHARE 64
/* The same for one that may share a pass, counting ROW_BYTES more for each row of its base. */
#define SHARED_SHARE 8
#define ROW_BYTES 64

static int find_variant(struct job *job, struct gc_error *err)
{
    const char *name = job->options.variant;
    if (strcmp(name, "auto") == 0)
        return job->options.knobs ? gc_fail(err, GC_ERR_INVALID, "knobs need a named variant") : 0;
    if (job->method == &gc_method_compare)
        return gc_fail(err, GC_ERR_INVALID, "compare runs every variant, so name none");
    uint64_t knobs[MAX_KNOBS];
    if ((job->named_variant = family_variant(job->op->family, name)))
        return variant_knobs(job->named_variant, job->options.knobs, knobs, err);
    gc_error_set(err, GC_ERR_INVALID, "variant: '%s' is not one of auto", name);
    for (const struct variant *const *variant = job->op->family->variants; *variant; variant++)
        gc_append(err->message, sizeof err->message, ", %s", (*variant)->name);
    return GC_ERR_INVALID;
}

bool placement_allows(const struct job *job, const struct device *device)
{
    const char *wanted = job->options.device;
    return !*wanted || strcmp(wanted, device->id) == 0 ||
           strcmp(wanted, device->is_gpu ? "gpu" : "cpu") == 0;
}

static uint64_t size_of(const struct operand *operand)
{
    return operand->wire.place.form ? gc_layout_bytes(&operand->wire.layout) : 0;
}

/* How a job uses one device's memory. */
struct footprint {
    const struct job *job;
    const struct device *device;
    struct tuning *tuning;
    struct call call;
    unsigned streamed; /* a bit for each input */
    uint64_t piece_bytes;
    uint64_t operand_bytes, stream_bytes, workspace_bytes;
};

static uint64_t total_bytes(const struct footprint *f)
{
    return f->operand_bytes + f->stream_bytes + f->workspace_bytes;
}

static void add_up(struct footprint *f)
{
    const struct job *job = f->job;
    const struct stream stream = {.piece_bytes = f->piece_bytes};
    struct call call = f->call;
    f->operand_bytes = f->stream_bytes = 0;
    for (int i = job->plan.extends; i < GC_MAX_INPUTS; i++)
        if (f->streamed >> i & 1) {
            call.in[i].stream = &stream;
            f->stream_bytes += COUNT_OF(stream.buffers) * f->piece_bytes;
        } else if (!stage_uses_in_place(job, f->device, &job->inputs[i])) {
            f->operand_bytes += size_of(&job->inputs[i]);
        }
    for (int i = 0; i < GC_MAX_OUTPUTS && !job->plan.passes_through; i++)
        if (job->plan.outputs[i].made && !stage_uses_in_place(job, f->device, &job->outputs[i]))
            f->operand_bytes += gc_layout_bytes(&job->plan.outputs[i].layout);
    f->workspace_bytes = call_workspace_bytes(call, f->tuning);
}

/* Large inputs stream once the operands or the workspace would fill half the budget. One that is
 * used in place costs nothing itself, so only the workspace is a reason to stream it. */
static unsigned inputs_to_stream(const struct footprint *whole)
{
    const struct job *job = whole->job;
    const struct device *device = whole->device;
    const uint64_t half = device->budget_bytes / 2;
    unsigned streamed = 0;
    for (int i = 0; i < GC_MAX_INPUTS; i++) {
        const struct operand *input = &job->inputs[i];
        const bool crowds =
            whole->workspace_bytes > half ||
            (whole->operand_bytes > half && !stage_uses_in_place(job, device, input));
        if (input->region && !input->region->device &&
            (size_of(input) > device->max_buffer_bytes || (crowds && size_of(input) > half / 4)))
            streamed |= 1U << i;
    }
    return job->method->is_benchmark ? 0 : streamed & job->plan.streamable;
}

/* Pieces are the largest that leave as much of the budget free as their own buffers take. */
static struct footprint footprint_on(const struct job *job, const struct device *device,
                                     struct tuning *tuning, const struct variant *variant)
{
    struct footprint f = {job, device, tuning, call_of(&job->plan)};
    for (int i = 0; i < GC_MAX_INPUTS; i++)
        f.call.in[i].array = job->inputs[i].array;
    call_choose(&f.call, variant, f.tuning);
    f.call.is_named = job->named_variant || job->method->is_benchmark;
    if (job->named_variant)
        variant_knobs(job->named_variant, job->options.knobs, f.call.knobs, &(struct gc_error){0});
    add_up(&f);
    if (!(f.streamed = inputs_to_stream(&f)))
        return f;
    f.piece_bytes = min_u64(REGION_PIECE_BYTES, device->max_buffer_bytes);
    add_up(&f);
    while (f.piece_bytes > LEAST_PIECE_BYTES &&
           total_bytes(&f) + f.stream_bytes > device->budget_bytes) {
        f.piece_bytes /= 2;
        add_up(&f);
    }
    return f;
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

/* All that the job takes must fit, whatever else the device holds. */
static int check_size(const struct footprint *f, struct gc_error *err)
{
    const struct job *job = f->job;
    const struct device *device = f->device;
    if (job->plan.passes_through && job->inputs[0].array)
        return 0;
    for (int i = 0; i < GC_MAX_INPUTS; i++)
        if (size_of(&job->inputs[i]) && !(f->streamed >> i & 1) &&
            check_array(&job->inputs[i].wire.layout, device, err) < 0)
            return err->code;
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        if (job->plan.outputs[i].made && check_array(&job->plan.outputs[i].layout, device, err) < 0)
            return err->code;
    if (total_bytes(f) > device->budget_bytes)
        return gc_fail(err, GC_ERR_TOO_LARGE, "the job takes %s, and the memory_budget of %s is %s",
                       gc_size_text(total_bytes(f)).text, device->id,
                       gc_size_text(device->budget_bytes).text);
    return 0;
}

/* That of the first variant that fits, of those that the job would try. */
static int find_footprint(const struct job *job, const struct device *device, struct tuning *tuning,
                          struct footprint *f, struct gc_error *err)
{
    *f = footprint_on(job, device, tuning, job->named_variant);
    if (check_size(f, err) == 0)
        return 0;
    for (const struct variant *const *next = job->op->family->variants;
         *next && !job->named_variant && !job->method->is_benchmark; next++)
        if (crossovers_prefer(&tuning->crossovers, &job->plan, *next)) {
            *f = footprint_on(job, device, tuning, *next);
            if (check_size(f, err) == 0)
                return 0;
        }
    return err->code;
}

/* Sizing takes some microseconds, which a small job would notice. */
static bool is_small(const struct job *job, const struct device *device)
{
    uint64_t bytes = plan_output_bytes(&job->plan);
    for (int i = 0; i < GC_MAX_INPUTS; i++)
        bytes += size_of(&job->inputs[i]);
    const bool is_shared = job->plan.most_shared_rows > 0;
    bytes += is_shared ? ROW_BYTES * job->inputs[1].wire.layout.shape[0] : 0;
    return !job->options.dry_run &&
           bytes <= min_u64(device->budget_bytes / (is_shared ? SHARED_SHARE : SMALL_SHARE),
                            device->max_buffer_bytes);
}

static int check_device(const struct job *job, const struct device *device, struct gc_error *err)
{
    if (job->plan.needs_fp64 && !device->has_fp64)
        return gc_fail(err, GC_ERR_UNSUPPORTED, "this job needs float64, which %s (%s) lacks",
                       device->id, device->name);
    const struct device *other = job_other_device(job, device);
    if (other)
        return gc_fail(err, GC_ERR_INVALID,
                       "the job has an array in the memory of %s, so it cannot run on %s",
                       other->id, device->id);
    const struct variant *variant = job->named_variant;
    const char *obstacle = variant ? variant_obstacle(variant, &job->plan, device) : NULL;
    if (obstacle)
        return gc_fail(err, GC_ERR_UNSUPPORTED, "variant %s cannot run on %s: %s", variant->name,
                       device->id, obstacle);
    return 0;
}

uint64_t placement_bytes_held(const struct job *job, const struct device *device)
{
    uint64_t bytes = 0;
    for (int i = 0; i < GC_MAX_INPUTS; i++)
        if (job->inputs[i].array && array_is_on(job->inputs[i].array, device))
            bytes += gc_layout_bytes(&job->inputs[i].wire.layout);
    return bytes;
}

/* By the measured ceilings; NaN until they are known. An array is put for jobs that are yet to
 * come.
 */
static double least_ns(const struct job *job, const struct device *device,
                       struct scheduler *scheduler)
{
    const struct ceilings *ceilings = &scheduler_profile(scheduler, device)->ceilings;
    const double bytes = fmax(job->plan.bytes, 1),
                 flops = job->plan.passes_through ? USUAL_FLOPS_A_BYTE * bytes : job->plan.flops;
    return ceilings->known
               ? bytes / ceilings->values[CEILING_READ] + flops / ceilings->values[CEILING_FLOAT32]
               : NAN;
}

static double sharers(struct scheduler *scheduler, const struct device *device)
{
    const struct load load = scheduler_load(scheduler, device);
    return (double)(1 + load.waiting + load.running);
}

static bool is_better(const struct job *job, const struct device *a, const struct device *b,
                      struct scheduler *scheduler)
{
    if (placement_bytes_held(job, a) != placement_bytes_held(job, b))
        return placement_bytes_held(job, a) > placement_bytes_held(job, b);
    const double ratio = least_ns(job, b, scheduler) / least_ns(job, a, scheduler);
    if (a->is_gpu != b->is_gpu)
        return a->is_gpu ? !(ratio < 1 / CLEAR_LEAD) : ratio > CLEAR_LEAD;
    const double lead = ratio > CLEAR_LEAD || ratio < 1 / CLEAR_LEAD ? ratio : 1;
    return sharers(scheduler, a) < lead * sharers(scheduler, b);
}

int placement_choose(struct job *job, const struct devices *devices, struct scheduler *scheduler,
                     struct gc_error *err)
{
    if (find_variant(job, err) < 0)
        return err->code;
    struct gc_error refusal;
    refusal.code = 0;
    for (int i = 0; i < devices->count; i++) {
        struct device *device = devices->list[i];
        struct gc_error later,
            *why_not = refusal.code ? &later : &refusal; /* the best device's is kept */
        if (!placement_allows(job, device) ||
            (job->device && !is_better(job, device, job->device, scheduler)) ||
            check_device(job, device, why_not) < 0)
            continue;
        struct footprint footprint = {0};
        struct tuning *tuning = &scheduler_profile(scheduler, device)->tuning;
        if (!is_small(job, device) && find_footprint(job, device, tuning, &footprint, why_not) < 0)
            continue;
        job->device = device;
        job->first_to_fit = footprint.call.variant;
        job->workspace_bytes = footprint.workspace_bytes;
        for (int input = 0; input < GC_MAX_INPUTS; input++)
            job->streams[input].piece_bytes =
                footprint.streamed >> input & 1 ? footprint.piece_bytes : 0;
    }
    if (job->device)
        return 0;
    if (refusal.code)
        return (*err = refusal).code;
    gc_error_set(err, GC_ERR_NOT_FOUND, "there is no device '%s'; this machine has",
                 job->options.device);
    for (int i = 0; i < devices->count; i++)
        gc_append(err->message, sizeof err->message, "%s %s (%s)", i ? "," : "",
                  devices->list[i]->id, devices->list[i]->name);
    return GC_ERR_NOT_FOUND;
}
