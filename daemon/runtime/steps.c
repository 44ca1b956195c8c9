/* FOR_STEPS: cutting a range into launches, by the times that earlier ones took. */
#include "daemon/runtime/run.h"

#include <math.h>

/* Keeps the work-items of a launch, at up to a few thousand an item, within any driver's range. */
#define MOST_ITEMS_A_STEP 0x1p30
#define LONG_GRANULE_NS 5e5 /* far more than a launch itself costs */
#define WORST_STEP_NS 2.5e8 /* on the hardest data */

double estimate_ns(const struct device *device, double bytes, double flops)
{
    return fmax(bytes / device->usual_gbps, flops / device->usual_gflops);
}

static double item_estimate_ns(const struct run *run, const struct step *step)
{
    return fmax(estimate_ns(run->device, step->bytes, step->flops), 1e-6);
}

static uint64_t key_of(const struct run *run, const struct step *step)
{
    uint64_t key = step_key_add(run->shapes_key, (uintptr_t)step->function);
    key = step_key_add(key, step->line << 32 | step->kind);
    key = step_key_add(key, (uint64_t)ilogb(item_estimate_ns(run, step)));
    return step_key_add(key, floor_pow2(step->total));
}

/* The most items, up to `fitting`, that the step's rules allow. Steps are of one size, so that no
 * short last one leaves most of the device idle. */
static uint64_t allowed_count(const struct step *step, uint64_t fitting)
{
    uint64_t left = step->total - step->first, granule = max_u64(step->granule, 1);
    fitting = max_u64(fitting, granule);
    if (step->row && fitting >= step->row && step->first % step->row == 0)
        granule = round_up(granule, step->row);
    else if (step->row)
        left = step->row - step->first % step->row;
    const uint64_t steps = ceil_div(left, fitting);
    const uint64_t count = min_u64(round_up(ceil_div(left, steps), granule), left);
    return step->most ? min_u64(count, step->most) : count;
}

/* Sets the step's count, and returns how much of the time between two pauses it uses up. */
static double size_step(struct run *run, struct step *step)
{
    const struct step_time time = step_times_find(run->step_times, step->key);
    const double item_ns =
        item_estimate_ns(run, step) * (time.slowness > 0 ? time.slowness : UNTIMED_SLOWNESS);
    if (time.granule_ns == 0 && item_ns * (double)step->total > run->step_ns) {
        step->count = allowed_count(step, 1);
        return INFINITY;
    }
    /* Where one granule is slow by itself, more of them take no longer until the device is full. */
    const double target_ns =
        fmax(run->step_ns, time.granule_ns > LONG_GRANULE_NS ? 2 * time.granule_ns : 0);
    const double float64_rate =
        run->float64_gflops > 0
            ? run->float64_gflops
            : run->device->usual_gflops / (run->device->has_fp64 ? 1 : SOFT_FLOAT64_COST);
    const double worst_share = step->worst_flops / float64_rate / WORST_STEP_NS;
    const double fitting = 1 / fmax(fmax(item_ns / target_ns, worst_share), 1 / MOST_ITEMS_A_STEP);
    step->count = allowed_count(step, (uint64_t)ceil(fitting));
    return fmax(fmax(item_ns, worst_share * run->step_ns) * (double)step->count, LAUNCH_COST_NS);
}

static void meter(struct run *run, struct timed_step *timed)
{
    run->metered = timed;
    queue_meter(run->queue, timed ? &timed->took_ns : NULL);
}

static struct timed_step *unused_record(struct run *run)
{
    for (struct timed_step *timed = run->timed; timed < run->timed + MAX_TIMED_STEPS; timed++)
        if (!timed->key)
            return timed;
    return NULL;
}

void steps_learn(struct run *run)
{
    for (struct timed_step *timed = run->timed; timed < run->timed + MAX_TIMED_STEPS; timed++) {
        if (!timed->key || timed->is_open)
            continue;
        if (run_ok(run))
            step_times_add(run->step_times, timed);
        timed->key = 0;
    }
}

void step_close(struct step *step)
{
    if (!step->timed)
        return;
    MOVE(step->timed)->is_open = false;
    meter(step->run, step->outer);
}

bool step_next(struct step *step)
{
    struct run *run = step->run;
    step_close(step);
    step->first += step->count;
    if (step->is_progress)
        run_report(run, step->first, step->total);
    if (step->first == step->total || !run_ok(run))
        return false;
    if (!run->step_times) {
        step->count = allowed_count(step, (uint64_t)MOST_ITEMS_A_STEP);
        return true;
    }

    step->key = key_of(run, step);
    double cost_ns = size_step(run, step);
    if ((run->unchecked_ns > 0 && run->unchecked_ns + cost_ns > run->step_ns) ||
        !unused_record(run)) {
        run_pause(run);
        cost_ns = size_step(run, step);
    }
    run->unchecked_ns += cost_ns;
    step->outer = run->metered;
    step->timed = unused_record(run);
    *step->timed = (struct timed_step){
        .key = step->key,
        .estimate_ns = item_estimate_ns(run, step) * (double)step->count,
        .is_one_granule = step->count <= allowed_count(step, 1),
        .is_open = true,
    };
    meter(run, step->timed);
    return run_ok(run);
}
