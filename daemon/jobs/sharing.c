#include "daemon/jobs/sharing.h"

#include "daemon/jobs/batch.h"
#include "daemon/jobs/placement.h"
#include "daemon/jobs/stage.h"

#include <math.h>

#define TINY_NS 5000
#define MEDIUM_NS 5e8
#define SHORT_OVERRUN_NS 250000000
#define MEDIUM_OVERRUN_NS 2000000000
#define JOINABLE_PLACES 2     /* one has the device while another is begun or ended */
#define BENCHMARK_SLOWNESS 30 /* all of a job's variants, beside its best */

enum weight sharing_weigh(const struct device_scheduler *ds, const struct job *job)
{
    const struct plan *plan = &job->plan;
    double cost_ns = estimate_ns(job->device, plan->bytes, plan->flops);
    if (plan->repeats)
        cost_ns = plan->likely_passes * (cost_ns + LAUNCH_COST_NS);
    if (job->method->is_benchmark) /* which may also wait for the ceilings */
        cost_ns = fmax(cost_ns * BENCHMARK_SLOWNESS * (double)job->benchmark.runs, MEDIUM_NS);
    cost_ns += stage_estimate_ns(job);
    return cost_ns > MEDIUM_NS                         ? LONG
           : cost_ns > ds->step_ns                     ? MEDIUM
           : job->device->is_gpu && cost_ns <= TINY_NS ? TINY
           : batch_can_take(job)                       ? JOINABLE
                                                       : SHORT;
}

uint64_t sharing_running(const struct device_scheduler *ds, unsigned weights,
                         enum gc_priority priority)
{
    uint64_t count = 0;
    const struct worker *worker;
    LIST_FOREACH (worker, &ds->workers, link)
        count += worker->job && (worker->job->weight & weights) &&
                 worker->job->options.priority >= priority;
    return count;
}

/* A second pass over the same array would only make each serve fewer. */
static bool has_joinable_place(const struct device_scheduler *ds, const struct job *job)
{
    const struct worker *worker;
    LIST_FOREACH (worker, &ds->workers, link)
        if (worker->job && worker->job->weight == JOINABLE &&
            worker->searched == job->inputs[1].array &&
            worker->job->options.priority == job->options.priority)
            return false;
    return sharing_running(ds, JOINABLE, GC_LOW) < JOINABLE_PLACES;
}

bool sharing_is_in_hand(const struct device_scheduler *ds, const struct job *job)
{
    return job->weight == TINY ? ds->tiny_since_ns && ds->has_watcher
                               : job->weight == JOINABLE && !has_joinable_place(ds, job);
}

static bool has_lone_job(const struct device_scheduler *ds, enum gc_priority from)
{
    uint64_t count = 0;
    for (int priority = from; priority <= GC_HIGH; priority++)
        count += ds->lone_jobs[priority];
    return count > 0;
}

struct theft {
    struct device_scheduler *ds;
    struct job *job;
};

static bool take_if_unbound(void *context, struct job *job)
{
    struct theft *theft = context;
    const struct device *thief = theft->ds->device;
    if (theft->job || job->weight == ALONE || !placement_allows(job, thief) ||
        job_other_device(job, thief) ||
        placement_bytes_held(job, thief) < placement_bytes_held(job, job->device))
        return false;
    theft->job = job;
    return true;
}

/* An idle device takes a job that waits for another of the same model, for which all that admission
 * worked out holds too. */
static void steal(struct device_scheduler *ds, struct device_scheduler *from)
{
    const struct device *own = ds->device, *other = from->device;
    if (from->running == 0 || own->identity != other->identity ||
        own->budget_bytes < other->budget_bytes || device_is_lost(own))
        return;
    struct theft theft = {ds};
    for (int priority = GC_HIGH; priority >= GC_LOW && !theft.job; priority--)
        fair_queue_offer(&from->waiting, priority, take_if_unbound, &theft);
    if (!theft.job)
        return;
    from->load--;
    ds->load++;
    theft.job->device = ds->device;
    if (fair_queue_push(&ds->waiting, theft.job, &theft.job->err) < 0) {
        device_scheduler_finish(ds, theft.job);
        ds->scheduler->wake(ds->scheduler->context);
    }
}

/* Each weight has places of its own, and jobs of a lower priority take none that this one needs. So
 * a job never waits for the end of one that is much longer, or less urgent. Tiny ones go one at a
 * time: they are all driver calls, which threads only fight over. */
struct job *sharing_next(struct device_scheduler *ds)
{
    for (int i = 0; i < ds->scheduler->device_count && ds->load == 0; i++)
        steal(ds, &ds->scheduler->by_device[i]);
    if (ds->load == ds->running)
        return NULL;
    if (ds->is_taken || (has_lone_job(ds, GC_LOW) && !sharing_running(ds, STEPPED, GC_LOW)))
        return ds->running ? NULL : fair_queue_pop(&ds->waiting, ANY_PRIORITY(ALONE));

    const uint64_t queues = ds->scheduler->queues, places = max_u64(queues - 1, 1);
    unsigned small = 0, weights[GC_HIGH + 1];
    const struct job *joinable = fair_queue_peek(&ds->waiting, ANY_PRIORITY(JOINABLE));
    if (sharing_running(ds, SMALL, GC_LOW) < queues)
        small = SHORT | (now_ns() - ds->tiny_since_ns > TINY_PATIENCE_NS ? TINY : 0) |
                (joinable && has_joinable_place(ds, joinable) ? JOINABLE : 0);
    for (enum gc_priority priority = GC_LOW; priority <= GC_HIGH; priority++) {
        weights[priority] = small;
        for (unsigned weight = MEDIUM; weight <= LONG && !has_lone_job(ds, priority); weight *= 2)
            weights[priority] |= sharing_running(ds, weight, priority) < places ? weight : 0;
    }
    return fair_queue_pop(&ds->waiting, weights);
}

bool sharing_reweigh(struct job *job, uint64_t ran_ns)
{
    const enum weight weight = ran_ns > MEDIUM_OVERRUN_NS  ? LONG
                               : ran_ns > SHORT_OVERRUN_NS ? MEDIUM
                                                           : TINY;
    if (weight <= job->weight)
        return false;
    job->weight = weight;
    return true;
}

/* It waits for the end of a job of higher priority. Lighter ones of its own priority get about half
 * of the device's time, so that a stream of them cannot starve it. */
void sharing_give_way(struct device_scheduler *ds, const struct job *job)
{
    const enum gc_priority priority = job->options.priority;
    const unsigned lighter = job->weight == MEDIUM ? SMALL : SMALL | MEDIUM;
    const uint64_t peers = sharing_running(ds, job->weight, priority);
    const uint64_t until_ns = now_ns() + (2 * peers - 1) * (uint64_t)ds->step_ns;
    while (job->weight >= MEDIUM && !job->stop_code) {
        if (priority < GC_HIGH && sharing_running(ds, ~0U, priority + 1))
            device_scheduler_wait(ds, &ds->changed, 0);
        else if (sharing_running(ds, lighter, priority) && now_ns() < until_ns)
            device_scheduler_wait(ds, &ds->changed, until_ns);
        else
            break;
    }
}
