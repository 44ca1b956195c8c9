#include "daemon/jobs/scheduler.h"

#include "daemon/jobs/lane.h"
#include "daemon/jobs/stage.h"

#include <inttypes.h>
#include <sched.h>

#define GPU_STEP_US 4000
#define CPU_STEP_US 40000
#define TINY_NS 5000
#define SPIN_US 200
#define FEWEST_CORES_TO_SPIN 8

bool lane_call(struct lane *lane)
{
    struct worker *worker = LIST_FIRST(&lane->resting);
    if (!worker)
        return false;
    LIST_REMOVE(worker, link);
    worker->is_resting = false;
    pthread_cond_signal(&worker->called);
    return true;
}

void lane_finish(struct lane *lane, struct job *job)
{
    lane->load--;
    if (job->weight == ALONE) {
        lane->lone_jobs--;
        lane_call(lane);
    }
    caretaker_job_ended(&lane->scheduler->caretaker);
    TAILQ_INSERT_TAIL(&lane->scheduler->finished, job, link);
}

static int lane_start(struct scheduler *scheduler, struct device *device,
                      const struct config *config, struct gc_error *err)
{
    const uint64_t usual_step_us = device->is_gpu ? GPU_STEP_US : CPU_STEP_US;
    struct profile *profile = &scheduler->profiles[scheduler->lane_count];
    struct lane *lane = &scheduler->lanes[scheduler->lane_count++];
    *lane = (struct lane){
        .scheduler = scheduler,
        .device = device,
        .step_ns = 1e3 * (double)(config->step_us == CONFIG_AUTO ? usual_step_us : config->step_us),
        .workers = calloc(scheduler->queues, sizeof *lane->workers),
    };
    fair_queue_init(&lane->waiting);
    trust_init(&profile->trust);
    ceilings_init(&profile->ceilings, device, config->cache_dir);
    if (tuning_init(&profile->tuning, device, config->state_dir, err) < 0)
        return err->code;
    if (!lane->workers)
        return gc_fail_memory(err);
    for (struct worker *worker = lane->workers; worker < lane->workers + scheduler->queues;
         worker++) {
        *worker = (struct worker){lane, .called = PTHREAD_COND_INITIALIZER};
        if (queue_new(device, &worker->queue, err) < 0 ||
            queue_new(device, &worker->feed_queue, err) < 0)
            return err->code;
        const int error = pthread_create(&worker->thread, NULL, worker_main, worker);
        if (error)
            return gc_fail(err, GC_ERR_INTERNAL, "cannot start a thread: %s", strerror(error));
        worker->started = true;
    }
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
        rc = lane_start(scheduler, devices->list[i], config, err);
    if (rc == 0 && (rc = caretaker_start(&scheduler->caretaker, devices, scheduler->profiles,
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
    caretaker_stop(&scheduler->caretaker);
    pthread_mutex_lock(&scheduler->lock);
    scheduler->stopping = true;
    for (int index = 0; index < scheduler->lane_count; index++)
        while (lane_call(&scheduler->lanes[index]))
            continue;
    pthread_mutex_unlock(&scheduler->lock);
    for (int index = 0; index < scheduler->lane_count; index++) {
        struct lane *lane = &scheduler->lanes[index];
        for (uint64_t i = 0; lane->workers && i < scheduler->queues; i++) {
            if (lane->workers[i].started)
                pthread_join(lane->workers[i].thread, NULL);
            queue_free(lane->workers[i].queue);
            queue_free(lane->workers[i].feed_queue);
        }
        free(lane->workers);
        trust_fini(&scheduler->profiles[index].trust);
        tuning_fini(&scheduler->profiles[index].tuning);
    }
    free(scheduler);
}

int scheduler_submit(struct scheduler *scheduler, struct job *job, uint64_t max_jobs,
                     struct gc_error *err)
{
    struct lane *lane = &scheduler->lanes[job->device->index];
    const double cost_ns =
        estimate_ns(job->device, job->plan.bytes, job->plan.flops) + stage_estimate_ns(job);
    job->weight = job->plan.repeats || job->method->is_trial || cost_ns > lane->step_ns ? LONG
                  : job->device->is_gpu && cost_ns < TINY_NS                            ? TINY
                                                                                        : SHORT;
    pthread_mutex_lock(&scheduler->lock);
    const int rc =
        lane->load < max_jobs
            ? fair_queue_push(&lane->waiting, job, err)
            : gc_fail(err, GC_ERR_BUSY, "%s has %" PRIu64 " jobs already; try again later",
                      job->device->id, lane->load);
    if (rc == 0) {
        lane->load++;
        caretaker_job_began(&scheduler->caretaker);
    }
    const bool is_in_hand = job->weight == TINY && lane->tiny_since_ns && lane->has_watcher;
    if (!is_in_hand && !atomic_exchange(&lane->has_spinner, false))
        lane_call(lane);
    pthread_mutex_unlock(&scheduler->lock);
    return rc;
}

void scheduler_stop(struct scheduler *scheduler, struct job *job, int code)
{
    struct lane *lane = &scheduler->lanes[job->device->index];
    pthread_mutex_lock(&scheduler->lock);
    if (!job->stop_code)
        job->stop_code = code;
    if (job->turn) {
        fair_queue_remove(&lane->waiting, job);
        job_fail_stopped(code, &job->options, &job->err);
        lane_finish(lane, job);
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
    for (int i = 0; i < scheduler->lane_count; i++) {
        scheduler->lanes[i].untidy = true;
        lane_call(&scheduler->lanes[i]);
    }
    pthread_mutex_unlock(&scheduler->lock);
}

struct load scheduler_load(struct scheduler *scheduler, const struct device *device)
{
    const struct lane *lane = &scheduler->lanes[device->index];
    pthread_mutex_lock(&scheduler->lock);
    const struct load load = {lane->load - lane->running, lane->running};
    pthread_mutex_unlock(&scheduler->lock);
    return load;
}

const struct profile *scheduler_profile(const struct scheduler *scheduler,
                                        const struct device *device)
{
    return &scheduler->profiles[device->index];
}

const struct device *scheduler_find_hung(const struct scheduler *scheduler, uint64_t limit_ns)
{
    for (const struct lane *lane = scheduler->lanes;
         lane < scheduler->lanes + scheduler->lane_count; lane++)
        for (const struct worker *w = lane->workers; w < lane->workers + scheduler->queues; w++)
            if (max_u64(queue_stalled_ns(w->queue), queue_stalled_ns(w->feed_queue)) > limit_ns)
                return lane->device;
    return caretaker_find_hung(&scheduler->caretaker, limit_ns);
}

uint64_t scheduler_spin_ns(const struct scheduler *scheduler)
{
    return scheduler->spin_ns;
}
