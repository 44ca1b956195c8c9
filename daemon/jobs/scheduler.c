#include "daemon/jobs/scheduler.h"

#include "daemon/jobs/batch.h"
#include "daemon/jobs/sharing.h"

#include <inttypes.h>
#include <sched.h>

#define GPU_STEP_US 4000
#define CPU_STEP_US 40000
#define NOTICEABLE_NS 20000 /* beside a measurement of the ceilings */
#define SPIN_US 200
#define FEWEST_CORES_TO_SPIN 8

bool device_scheduler_call(struct device_scheduler *ds)
{
    struct worker *worker = LIST_FIRST(&ds->resting);
    if (!worker)
        return false;
    LIST_REMOVE(worker, resting_link);
    worker->is_resting = false;
    pthread_cond_signal(&worker->called);
    return true;
}

void device_scheduler_offer(struct device_scheduler *ds)
{
    if (!atomic_exchange(&ds->has_spinner, false))
        device_scheduler_call(ds);
}

void device_scheduler_wait(struct device_scheduler *ds, pthread_cond_t *condition,
                           uint64_t until_ns)
{
    const struct timespec until = {(time_t)(until_ns / 1000000000), (long)(until_ns % 1000000000)};
    if (until_ns)
        pthread_cond_clockwait(condition, &ds->scheduler->lock, CLOCK_MONOTONIC, &until);
    else
        pthread_cond_wait(condition, &ds->scheduler->lock);
}

void device_scheduler_finish(struct device_scheduler *ds, struct job *job)
{
    ds->load--;
    if (job->weight == ALONE) {
        ds->lone_jobs[job->options.priority]--;
        device_scheduler_call(ds);
    }
    idle_worker_job_ended(&ds->scheduler->idle_worker);
    TAILQ_INSERT_TAIL(&ds->scheduler->finished, job, link);
}

static int device_scheduler_start(struct scheduler *scheduler, struct device *device,
                                  const struct config *config, struct gc_error *err)
{
    const uint64_t usual_step_us = device->is_gpu ? GPU_STEP_US : CPU_STEP_US;
    struct profile *profile = &scheduler->profiles[scheduler->device_count];
    struct device_scheduler *ds = &scheduler->by_device[scheduler->device_count];
    *ds = (struct device_scheduler){
        .scheduler = scheduler,
        .device = device,
        .step_ns = 1e3 * (double)(config->step_us == CONFIG_AUTO ? usual_step_us : config->step_us),
        .worker_count = scheduler->queues,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    fair_queue_init(&ds->waiting);
    pthread_mutex_lock(&scheduler->lock); /* the workers of the others look for jobs to take */
    scheduler->device_count++;
    pthread_mutex_unlock(&scheduler->lock);
    step_times_init(&profile->step_times);
    ceilings_init(&profile->ceilings, device, config->cache_dir);
    if (tuning_init(&profile->tuning, device, config->state_dir, err) < 0)
        return err->code;
    for (uint64_t i = 0; i < scheduler->queues; i++)
        if (worker_add(ds, err) < 0)
            return err->code;
    return 0;
}

/* Staying awake takes cores, which a CPU device has better uses for. */
static uint64_t usual_spin_us(const struct devices *devices)
{
    cpu_set_t cores;
    return devices->list[0]->is_gpu && sched_getaffinity(0, sizeof cores, &cores) == 0 &&
                   CPU_COUNT(&cores) >= FEWEST_CORES_TO_SPIN
               ? SPIN_US
               : 0;
}

int scheduler_new(const struct devices *devices, const struct config *config, struct store *store,
                  void (*wake)(void *context), void *context, struct scheduler **out,
                  struct gc_error *err)
{
    struct scheduler *scheduler = malloc(sizeof *scheduler);
    if (!scheduler)
        return gc_fail_memory(err);
    const uint64_t spin_us =
        config->spin_us == CONFIG_AUTO ? usual_spin_us(devices) : config->spin_us;
    *scheduler = (struct scheduler){wake,           context,
                                    store,          config->queues,
                                    1000 * spin_us, .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
    TAILQ_INIT(&scheduler->finished);
    TAILQ_INIT(&scheduler->progressed);
    int rc = 0;
    for (int i = 0; i < devices->count && rc == 0; i++)
        rc = device_scheduler_start(scheduler, devices->list[i], config, err);
    if (rc == 0 && (rc = idle_worker_start(&scheduler->idle_worker, devices, scheduler->profiles,
                                           config, err)) == 0)
        *out = scheduler;
    else
        scheduler_free(scheduler);
    return rc;
}

void scheduler_free(struct scheduler *scheduler)
{
    if (!scheduler)
        return;
    idle_worker_stop(&scheduler->idle_worker);
    pthread_mutex_lock(&scheduler->lock);
    scheduler->stopping = true;
    for (int index = 0; index < scheduler->device_count; index++)
        while (device_scheduler_call(&scheduler->by_device[index]))
            continue;
    pthread_mutex_unlock(&scheduler->lock);
    for (int index = 0; index < scheduler->device_count; index++) {
        struct device_scheduler *ds = &scheduler->by_device[index];
        struct worker *worker;
        LIST_FOREACH (worker, &ds->workers, link)
            pthread_join(worker->thread, NULL);
        while ((worker = LIST_FIRST(&ds->workers))) {
            LIST_REMOVE(worker, link);
            worker_free(worker);
        }
        checks_fini(&scheduler->profiles[index].checks);
        tuning_fini(&scheduler->profiles[index].tuning);
    }
    free(scheduler);
}

int scheduler_submit(struct scheduler *scheduler, struct job *job, uint64_t max_jobs,
                     struct gc_error *err)
{
    struct device_scheduler *ds = &scheduler->by_device[job->device->index];
    job->weight = sharing_weigh(ds, job);
    const bool is_large = job->weight >= MEDIUM || estimate_ns(job->device, job->plan.bytes,
                                                               job->plan.flops) > NOTICEABLE_NS;
    pthread_mutex_lock(&scheduler->lock);
    const int rc = ds->load < max_jobs ? fair_queue_push(&ds->waiting, job, err)
                                       : gc_fail(err, GC_ERR_BUSY,
                                                 "%s has %" PRIu64 " jobs already; try again later",
                                                 job->device->id, ds->load);
    if (rc == 0) {
        ds->load++;
        idle_worker_job_began(&scheduler->idle_worker, is_large);
    }
    if (!sharing_is_in_hand(ds, job))
        device_scheduler_offer(ds);
    pthread_mutex_unlock(&scheduler->lock);
    return rc;
}

void scheduler_stop(struct scheduler *scheduler, struct job *job, int code)
{
    pthread_mutex_lock(&scheduler->lock);
    struct device_scheduler *ds = &scheduler->by_device[job->device->index];
    if (!job->stop_code)
        job->stop_code = code;
    pthread_cond_broadcast(&ds->changed);
    if (job->turn || job->batch) {
        if (job->turn)
            fair_queue_remove(&ds->waiting, job);
        else
            batch_leave(ds, job);
        job_fail_stopped(code, &job->options, &job->err);
        device_scheduler_finish(ds, job);
    }
    pthread_mutex_unlock(&scheduler->lock);
    scheduler->wake(scheduler->context);
}

struct job *scheduler_collect(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    struct job *job = TAILQ_FIRST(&scheduler->finished);
    if (job)
        TAILQ_REMOVE(&scheduler->finished, job, link);
    if (job && job->progress_pending)
        TAILQ_REMOVE(&scheduler->progressed, job, progress_link);
    pthread_mutex_unlock(&scheduler->lock);
    return job;
}

struct job *scheduler_progress(struct scheduler *scheduler, uint64_t *done, uint64_t *total)
{
    pthread_mutex_lock(&scheduler->lock);
    struct job *job = TAILQ_FIRST(&scheduler->progressed);
    if (job) {
        TAILQ_REMOVE(&scheduler->progressed, job, progress_link);
        job->progress_pending = false;
        *done = job->done;
        *total = job->total;
    }
    pthread_mutex_unlock(&scheduler->lock);
    return job;
}

void scheduler_tidy(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    for (int i = 0; i < scheduler->device_count; i++) {
        scheduler->by_device[i].untidy = true;
        device_scheduler_call(&scheduler->by_device[i]);
    }
    pthread_mutex_unlock(&scheduler->lock);
}

struct load scheduler_load(struct scheduler *scheduler, const struct device *device)
{
    const struct device_scheduler *ds = &scheduler->by_device[device->index];
    pthread_mutex_lock(&scheduler->lock);
    const struct load load = {ds->load - ds->running, ds->running};
    pthread_mutex_unlock(&scheduler->lock);
    return load;
}

struct profile *scheduler_profile(struct scheduler *scheduler, const struct device *device)
{
    return &scheduler->profiles[device->index];
}

const struct device *scheduler_find_hung(struct scheduler *scheduler, uint64_t limit_ns)
{
    const struct device *hung = idle_worker_find_hung(&scheduler->idle_worker, limit_ns);
    const struct worker *w;
    pthread_mutex_lock(&scheduler->lock);
    for (int index = 0; index < scheduler->device_count; index++)
        LIST_FOREACH (w, &scheduler->by_device[index].workers, link)
            if (max_u64(queue_stalled_ns(w->queue), queue_stalled_ns(w->stream_queue)) > limit_ns)
                hung = w->ds->device;
    pthread_mutex_unlock(&scheduler->lock);
    return hung;
}

uint64_t scheduler_spin_ns(const struct scheduler *scheduler)
{
    return scheduler->spin_ns;
}
