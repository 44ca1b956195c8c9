#include "daemon/jobs/scheduler.h"

#include "daemon/jobs/execute.h"
#include "daemon/jobs/fair_queue.h"

#include <inttypes.h>

#define PROGRESS_EVERY_NS 50000000
#define GPU_STEP_US 4000
#define CPU_STEP_US 40000

struct worker {
    struct lane *lane;
    struct queue *queue;
    struct job *job;
    pthread_t thread;
    bool started;
};

/* One device's share of the scheduler. */
struct lane {
    struct scheduler *scheduler;
    struct device *device;
    struct trust trust;
    double step_ns;
    struct worker *workers;
    pthread_cond_t work;
    struct fair_queue waiting;
    uint64_t load, long_running;
    bool untidy;
};

struct scheduler {
    void (*wake)(void *context);
    void *context;
    uint64_t queues, max_jobs;
    int lane_count;
    pthread_mutex_t lock; /* guards what follows, and each lane from `work` on */
    bool stopping;
    TAILQ_HEAD(, job) finished, progressed;
    struct lane lanes[MAX_DEVICES];
};

static int between_steps(void *context, uint64_t done, uint64_t total, struct gc_error *err)
{
    const struct worker *worker = context;
    struct scheduler *scheduler = worker->lane->scheduler;
    struct job *job = worker->job;
    if (job->stop_code)
        return job_fail_stopped(job->stop_code, &job->options, err);
    if (!job->options.progress || total == 0 || now_ns() - job->progress_ns < PROGRESS_EVERY_NS)
        return 0;

    pthread_mutex_lock(&scheduler->lock);
    job->progress_ns = now_ns();
    job->done = done;
    job->total = total;
    if (!job->progress_pending)
        TAILQ_INSERT_TAIL(&scheduler->progressed, job, progress_link);
    job->progress_pending = true;
    pthread_mutex_unlock(&scheduler->lock);
    scheduler->wake(scheduler->context);
    return 0;
}

static void work_on(struct worker *worker)
{
    struct lane *lane = worker->lane;
    struct run run = {.queue = worker->queue,
                      .between_steps = between_steps,
                      .context = worker,
                      .step_ns = lane->step_ns};
    if (device_is_lost(lane->device))
        gc_error_set(&worker->job->err, GC_ERR_DEVICE, "%s has failed", lane->device->id);
    else
        execute_job(worker->job, &run, &lane->trust);
}

/* Called with the lock. */
static void finish(struct lane *lane, struct job *job)
{
    lane->load--;
    TAILQ_INSERT_TAIL(&lane->scheduler->finished, job, link);
}

static void *worker_main(void *data)
{
    struct worker *worker = data;
    struct lane *lane = worker->lane;
    struct scheduler *scheduler = lane->scheduler;
    /* Long jobs leave one queue free, so that a short one never waits for them to end. */
    const uint64_t most_long = max_u64(scheduler->queues - 1, 1);

    pthread_mutex_lock(&scheduler->lock);
    while (!scheduler->stopping) {
        struct job *job = fair_queue_pop(&lane->waiting, lane->long_running < most_long);
        if (!job && !lane->untidy) {
            pthread_cond_wait(&lane->work, &scheduler->lock);
            continue;
        }
        lane->untidy = false;
        if (job) {
            lane->long_running += job->is_long;
            pthread_mutex_unlock(&scheduler->lock);
            worker->job = job;
            work_on(worker);
            pthread_mutex_lock(&scheduler->lock);
            lane->long_running -= job->is_long;
            finish(lane, job);
        }
        pthread_mutex_unlock(&scheduler->lock);
        if (job)
            scheduler->wake(scheduler->context);
        pool_trim(lane->device);
        pthread_mutex_lock(&scheduler->lock);
    }
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

static int lane_start(struct scheduler *scheduler, struct device *device,
                      const struct config *config, struct gc_error *err)
{
    const uint64_t usual_step_us = device->is_gpu ? GPU_STEP_US : CPU_STEP_US;
    struct lane *lane = &scheduler->lanes[scheduler->lane_count++];
    *lane = (struct lane){
        .scheduler = scheduler,
        .device = device,
        .step_ns = 1e3 * (double)(config->step_us == CONFIG_AUTO ? usual_step_us : config->step_us),
        .workers = calloc(scheduler->queues, sizeof *lane->workers),
        .work = PTHREAD_COND_INITIALIZER,
    };
    trust_init(&lane->trust);
    fair_queue_init(&lane->waiting);
    if (!lane->workers)
        return gc_fail_memory(err);
    for (struct worker *worker = lane->workers; worker < lane->workers + scheduler->queues;
         worker++) {
        worker->lane = lane;
        if (queue_new(device, &worker->queue, err) < 0)
            return err->code;
        const int error = pthread_create(&worker->thread, NULL, worker_main, worker);
        if (error)
            return gc_fail(err, GC_ERR_INTERNAL, "cannot start a thread: %s", strerror(error));
        worker->started = true;
    }
    return 0;
}

int scheduler_new(const struct devices *devices, const struct config *config,
                  void (*wake)(void *context), void *context, struct scheduler **out,
                  struct gc_error *err)
{
    struct scheduler *scheduler = malloc(sizeof *scheduler);
    if (!scheduler)
        return gc_fail_memory(err);
    *scheduler = (struct scheduler){wake, context, config->queues, config->max_jobs,
                                    .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&scheduler->finished);
    TAILQ_INIT(&scheduler->progressed);
    for (int i = 0; i < devices->count; i++)
        if (lane_start(scheduler, devices->list[i], config, err) < 0) {
            scheduler_free(scheduler);
            return err->code;
        }
    *out = scheduler;
    return 0;
}

void scheduler_free(struct scheduler *scheduler)
{
    if (!scheduler)
        return;
    pthread_mutex_lock(&scheduler->lock);
    scheduler->stopping = true;
    pthread_mutex_unlock(&scheduler->lock);
    for (struct lane *lane = scheduler->lanes; lane < scheduler->lanes + scheduler->lane_count;
         lane++) {
        pthread_cond_broadcast(&lane->work);
        for (uint64_t i = 0; lane->workers && i < scheduler->queues; i++) {
            if (lane->workers[i].started)
                pthread_join(lane->workers[i].thread, NULL);
            queue_free(lane->workers[i].queue);
        }
        free(lane->workers);
        trust_fini(&lane->trust);
    }
    free(scheduler);
}

int scheduler_submit(struct scheduler *scheduler, struct job *job, struct gc_error *err)
{
    struct lane *lane = &scheduler->lanes[job->device->index];
    job->is_long = job->plan.repeats ||
                   estimate_ns(job->device, job->plan.bytes, job->plan.flops) > lane->step_ns;
    pthread_mutex_lock(&scheduler->lock);
    const int rc =
        lane->load < scheduler->max_jobs
            ? fair_queue_push(&lane->waiting, job, err)
            : gc_fail(err, GC_ERR_BUSY, "%s has %" PRIu64 " jobs already; try again later",
                      job->device->id, lane->load);
    lane->load += rc == 0;
    pthread_mutex_unlock(&scheduler->lock);
    pthread_cond_signal(&lane->work);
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
        finish(lane, job);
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
        pthread_cond_signal(&scheduler->lanes[i].work);
    }
    pthread_mutex_unlock(&scheduler->lock);
}

uint64_t scheduler_load(struct scheduler *scheduler, const struct device *device)
{
    pthread_mutex_lock(&scheduler->lock);
    const uint64_t load = scheduler->lanes[device->index].load;
    pthread_mutex_unlock(&scheduler->lock);
    return load;
}

const struct trust *scheduler_trust(const struct scheduler *scheduler, const struct device *device)
{
    return &scheduler->lanes[device->index].trust;
}
