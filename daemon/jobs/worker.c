/* The thread of one command queue. */
#include "daemon/jobs/execute.h"
#include "daemon/jobs/lane.h"

#define PROGRESS_EVERY_NS 50000000
#define TINY_PATIENCE_NS 1000000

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

/* Called with the lock, which it gives up while the job runs. */
static void attempt(struct worker *worker)
{
    struct lane *lane = worker->lane;
    struct scheduler *scheduler = lane->scheduler;
    struct job *job = worker->job;
    if (lane->load > lane->running + 1 && !lane->has_watcher)
        lane_call(lane); /* this worker may have been the watcher */
    lane->starts++;
    lane->running++;
    lane->long_running += job->weight >= LONG;
    const uint64_t started_ns = now_ns();
    if (job->weight == TINY)
        lane->tiny_since_ns = started_ns;
    pthread_mutex_unlock(&scheduler->lock);

    struct run run = {.queue = worker->queue,
                      .feed_queue = worker->feed_queue,
                      .between_steps = between_steps,
                      .context = worker,
                      .step_ns = lane->step_ns};
    if (job->options.await_ceilings)
        caretaker_await(&scheduler->caretaker, lane->device, &job->stop_code);
    if (device_is_lost(lane->device))
        gc_error_set(&job->err, GC_ERR_DEVICE, "%s has failed", lane->device->id);
    else
        execute_job(job, &run, &scheduler->profiles[lane->device->index]);
    if (job->err.code != GC_ERR_TOO_LARGE)
        job_release_memory(job);

    pthread_mutex_lock(&scheduler->lock);
    lane->running--;
    lane->long_running -= job->weight >= LONG;
    if (lane->tiny_since_ns == started_ns)
        lane->tiny_since_ns = 0;
}

/* With the lock. A job that found no room beside others is not too large until it fails alone. It
 * waits for the device to empty, and runs beside short jobs only; then, if need be, beside none. */
static bool requeue(struct lane *lane, struct job *job)
{
    if (job->stop_code)
        return false;
    job_reset(job);
    lane->lone_jobs += job->weight != ALONE;
    job->weight = ALONE;
    job->crowded_out++;
    return fair_queue_push(&lane->waiting, job, &job->err) == 0;
}

/* With the lock. */
static void work_on(struct worker *worker, struct job *job)
{
    struct lane *lane = worker->lane;
    const uint64_t others = lane->running, starts = lane->starts;
    worker->job = job;
    lane->is_taken = job->crowded_out > 1;
    attempt(worker);
    lane->is_taken = false;
    if (job->err.code == GC_ERR_TOO_LARGE) {
        if ((others || lane->starts > starts + 1) && requeue(lane, job))
            return;
        pthread_mutex_unlock(&lane->scheduler->lock);
        job_release_memory(job);
        pthread_mutex_lock(&lane->scheduler->lock);
    }
    lane_finish(lane, job);
}

/* With the lock. Long jobs leave one queue free, so that a short one never waits for them to end.
 * Tiny ones go one at a time: they are all driver calls, which threads only fight over. */
static struct job *next_job(struct lane *lane)
{
    if (lane->is_taken || (lane->lone_jobs && !lane->long_running))
        return lane->running ? NULL : fair_queue_pop(&lane->waiting, ALONE);
    const bool long_too =
        !lane->lone_jobs && lane->long_running < max_u64(lane->scheduler->queues - 1, 1);
    const bool tiny_too = now_ns() - lane->tiny_since_ns > TINY_PATIENCE_NS;
    return fair_queue_pop(&lane->waiting, SHORT | (long_too ? LONG : 0) | (tiny_too ? TINY : 0));
}

/* With the lock. It ends when the worker is called, or at `until_ns` if that is not 0. */
static void sleep_until(struct worker *worker, uint64_t until_ns)
{
    pthread_mutex_t *lock = &worker->lane->scheduler->lock;
    const struct timespec until = {(time_t)(until_ns / 1000000000), (long)(until_ns % 1000000000)};
    worker->is_resting = true;
    LIST_INSERT_HEAD(&worker->lane->resting, worker, link);
    if (until_ns)
        pthread_cond_clockwait(&worker->called, lock, CLOCK_MONOTONIC, &until);
    else
        pthread_cond_wait(&worker->called, lock);
    if (worker->is_resting)
        LIST_REMOVE(worker, link);
}

/* With the lock. Returns once there may be something to do. */
static void rest(struct worker *worker, bool may_spin)
{
    struct lane *lane = worker->lane;
    struct scheduler *scheduler = lane->scheduler;
    const uint64_t patience_ns = lane->tiny_since_ns + TINY_PATIENCE_NS;
    if (patience_ns + TINY_PATIENCE_NS > now_ns() && lane->load > lane->running &&
        !lane->has_watcher) {
        lane->has_watcher = true;
        sleep_until(worker, patience_ns);
        lane->has_watcher = false;
        return;
    }
    if (!may_spin || lane->has_spinner) {
        sleep_until(worker, 0);
        return;
    }
    lane->has_spinner = true;
    pthread_mutex_unlock(&scheduler->lock);
    for (const uint64_t end_ns = now_ns() + scheduler->spin_ns;
         lane->has_spinner && now_ns() < end_ns;)
        continue;
    pthread_mutex_lock(&scheduler->lock);
    lane->has_spinner = false;
}

void *worker_main(void *data)
{
    struct worker *worker = data;
    struct lane *lane = worker->lane;
    struct scheduler *scheduler = lane->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    for (bool has_worked = false; !scheduler->stopping;) {
        struct job *job = next_job(lane);
        if (!job && !lane->untidy) {
            rest(worker, has_worked && scheduler->spin_ns && lane->device->is_gpu);
            has_worked = false;
            continue;
        }
        lane->untidy = false;
        if ((has_worked = job != NULL))
            work_on(worker, job);
        pthread_mutex_unlock(&scheduler->lock);
        if (has_worked)
            scheduler->wake(scheduler->context);
        pool_trim(lane->device);
        store_tidy(scheduler->store);
        pthread_mutex_lock(&scheduler->lock);
    }
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}
