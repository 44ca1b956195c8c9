/* The thread of one command queue. */
#include "daemon/jobs/batch.h"
#include "daemon/jobs/execute.h"
#include "daemon/jobs/sharing.h"
#include "daemon/log.h"

#define PROGRESS_EVERY_NS 50000000
#define MOST_ADDED_WORKERS 60

/* Called with the lock, which it may give up. A job of many steps has a worker to itself, and is
 * replaced by a new one, so that short jobs keep theirs. */
static void keep_workers_free(struct device_scheduler *ds)
{
    struct scheduler *scheduler = ds->scheduler;
    const uint64_t stepped = min_u64(sharing_running(ds, STEPPED, GC_LOW), MOST_ADDED_WORKERS);
    if (ds->worker_count >= scheduler->queues + stepped)
        return;
    struct gc_error err;
    ds->worker_count++;
    pthread_mutex_unlock(&scheduler->lock);
    const int rc = worker_add(ds, &err);
    if (rc < 0)
        log_warning("%s goes on without another queue: %s", ds->device->id, err.message);
    pthread_mutex_lock(&scheduler->lock);
    ds->worker_count -= rc < 0;
}

static void share_device(struct worker *worker)
{
    struct device_scheduler *ds = worker->ds;
    const uint64_t paused_ns = now_ns(),
                   built_ns = queue_timing(worker->queue)->phase_ns[PHASE_BUILD];
    const uint64_t ran_ns = paused_ns - worker->started_ns;
    pthread_mutex_lock(&ds->scheduler->lock);
    if (sharing_reweigh(worker->job, ran_ns - min_u64(built_ns, ran_ns))) {
        keep_workers_free(ds);
        device_scheduler_call(ds);
    }
    sharing_give_way(ds, worker->job);
    pthread_mutex_unlock(&ds->scheduler->lock);
    worker->checked_ns = now_ns();
    worker->started_ns += worker->checked_ns - paused_ns;
}

static void report_progress(struct scheduler *scheduler, struct job *job, uint64_t done,
                            uint64_t total)
{
    pthread_mutex_lock(&scheduler->lock);
    job->progress_ns = now_ns();
    job->done = done;
    job->total = total;
    if (!job->progress_pending)
        TAILQ_INSERT_TAIL(&scheduler->progressed, job, progress_link);
    job->progress_pending = true;
    pthread_mutex_unlock(&scheduler->lock);
    scheduler->wake(scheduler->context);
}

static int between_steps(void *context, uint64_t done, uint64_t total, struct gc_error *err)
{
    struct worker *worker = context;
    struct job *job = worker->job;
    /* A step may be a little shorter than was asked for. */
    if ((double)(now_ns() - worker->checked_ns) > worker->ds->step_ns / 2)
        share_device(worker);
    if (job->stop_code)
        return job_fail_stopped(job->stop_code, &job->options, err);
    if (job->options.progress && total && now_ns() - job->progress_ns >= PROGRESS_EVERY_NS)
        report_progress(worker->ds->scheduler, job, done, total);
    return 0;
}

/* Called with the lock, which it gives up while the job runs. */
static void attempt(struct worker *worker, struct job *job, struct account *account)
{
    struct device_scheduler *ds = worker->ds;
    struct scheduler *scheduler = ds->scheduler;
    if (ds->load > ds->running && !ds->has_watcher)
        device_scheduler_call(ds); /* this worker may have been the watcher */
    worker->job = job;
    worker->searched = job->inputs[1].array;
    ds->starts++;
    const uint64_t started_ns = now_ns();
    if (job->weight == TINY)
        ds->tiny_since_ns = started_ns;
    if (job->weight & STEPPED)
        keep_workers_free(ds);
    pthread_mutex_unlock(&scheduler->lock);

    struct run run = {.queue = worker->queue,
                      .stream_queue = worker->stream_queue,
                      .between_steps = between_steps,
                      .context = worker,
                      .step_ns = ds->step_ns};
    if (job->options.await_ceilings)
        idle_worker_await(&scheduler->idle_worker, ds->device, &job->stop_code);
    worker->started_ns = worker->checked_ns = now_ns();
    if (device_is_lost(ds->device))
        gc_error_set(&job->err, GC_ERR_DEVICE, "%s has failed", ds->device->id);
    else if (job->err.code == 0)
        execute_job(job, &run, &scheduler->profiles[ds->device->index], account);
    if (job->err.code != GC_ERR_TOO_LARGE && job->owner)
        job_release_memory(job);

    pthread_mutex_lock(&scheduler->lock);
    worker->job = NULL;
    pthread_cond_broadcast(&ds->changed);
    if (ds->tiny_since_ns == started_ns)
        ds->tiny_since_ns = 0;
}

/* With the lock. A job that found no room beside others is not too large until it fails alone. It
 * waits for the device to empty, and runs beside short jobs only; then, if need be, beside none. */
static bool requeue(struct device_scheduler *ds, struct job *job)
{
    if (job->stop_code)
        return false;
    job_reset(job);
    ds->lone_jobs[job->options.priority] += job->weight != ALONE;
    job->weight = ALONE;
    job->crowded_out++;
    return fair_queue_push(&ds->waiting, job, &job->err) == 0;
}

/* With the lock. One member's data may be why the batch failed, so then each runs alone. */
static void work_on_batch(struct worker *worker, struct batch *batch)
{
    struct device_scheduler *ds = worker->ds;
    struct account account;
    attempt(worker, &batch->job, &account);
    batch_close(batch);
    const bool has_failed = batch->job.err.code != 0;
    if (ds->load > ds->running)
        device_scheduler_offer(ds); /* for the next pass, while this one's replies are made */
    pthread_mutex_unlock(&ds->scheduler->lock);
    if (!has_failed)
        batch_deliver(batch, &ds->scheduler->profiles[ds->device->index].ceilings, &account);
    job_release_memory(&batch->job);
    pthread_mutex_lock(&ds->scheduler->lock);
    ds->running -= batch->live_count;
    for (int i = 0; i < batch->count; i++) {
        struct job *job = batch->members[i].job;
        if (!job)
            continue;
        job->runs_alone = true;
        if (has_failed && job->stop_code)
            job_fail_stopped(job->stop_code, &job->options, &job->err);
        if (!has_failed || job->stop_code || fair_queue_push(&ds->waiting, job, &job->err) < 0)
            device_scheduler_finish(ds, job);
    }
    batch_free(batch);
}

/* With the lock. */
static void work_on(struct worker *worker, struct job *job)
{
    struct device_scheduler *ds = worker->ds;
    struct batch *batch = batch_gather(ds, job);
    if (batch) {
        work_on_batch(worker, batch);
        return;
    }
    struct account account;
    const uint64_t others = ds->running, starts = ds->starts;
    ds->is_taken = job->crowded_out > 1;
    ds->running++;
    attempt(worker, job, &account);
    ds->running--;
    ds->is_taken = false;
    if (job->err.code == GC_ERR_TOO_LARGE) {
        if ((others || ds->starts > starts + 1) && requeue(ds, job))
            return;
        pthread_mutex_unlock(&ds->scheduler->lock);
        job_release_memory(job);
        pthread_mutex_lock(&ds->scheduler->lock);
    }
    device_scheduler_finish(ds, job);
}

/* With the lock. It ends when the worker is called, or at `until_ns` if that is not 0. */
static void sleep_until(struct worker *worker, uint64_t until_ns)
{
    worker->is_resting = true;
    LIST_INSERT_HEAD(&worker->ds->resting, worker, resting_link);
    device_scheduler_wait(worker->ds, &worker->called, until_ns);
    if (worker->is_resting)
        LIST_REMOVE(worker, resting_link);
}

/* With the lock. Returns once there may be something to do. */
static void rest(struct worker *worker, bool may_spin)
{
    struct device_scheduler *ds = worker->ds;
    struct scheduler *scheduler = ds->scheduler;
    const uint64_t patience_ns = ds->tiny_since_ns + TINY_PATIENCE_NS;
    if (patience_ns + TINY_PATIENCE_NS > now_ns() && ds->load > ds->running && !ds->has_watcher) {
        ds->has_watcher = true;
        sleep_until(worker, patience_ns);
        ds->has_watcher = false;
        return;
    }
    if (!may_spin || ds->has_spinner) {
        sleep_until(worker, 0);
        return;
    }
    ds->has_spinner = true;
    pthread_mutex_unlock(&scheduler->lock);
    for (const uint64_t end_ns = now_ns() + scheduler->spin_ns;
         ds->has_spinner && now_ns() < end_ns;)
        continue;
    pthread_mutex_lock(&scheduler->lock);
    ds->has_spinner = false;
}

static void *worker_main(void *data)
{
    struct worker *worker = data;
    struct device_scheduler *ds = worker->ds;
    struct scheduler *scheduler = ds->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    for (bool has_worked = false; !scheduler->stopping;) {
        struct job *job = sharing_next(ds);
        if (!job && !ds->untidy) {
            rest(worker, has_worked && scheduler->spin_ns && ds->device->is_gpu);
            has_worked = false;
            continue;
        }
        ds->untidy = false;
        if ((has_worked = job != NULL))
            work_on(worker, job);
        pthread_mutex_unlock(&scheduler->lock);
        if (has_worked)
            scheduler->wake(scheduler->context);
        pool_trim(ds->device);
        store_tidy(scheduler->store);
        pthread_mutex_lock(&scheduler->lock);
    }
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

void worker_free(struct worker *worker)
{
    queue_free(worker->queue);
    queue_free(worker->stream_queue);
    free(worker);
}

int worker_add(struct device_scheduler *ds, struct gc_error *err)
{
    struct worker *worker = malloc(sizeof *worker);
    if (!worker)
        return gc_fail_memory(err);
    *worker = (struct worker){ds, .called = PTHREAD_COND_INITIALIZER};
    int rc = queue_new(ds->device, &worker->queue, err);
    if (rc == 0 && (rc = queue_new(ds->device, &worker->stream_queue, err)) == 0) {
        pthread_mutex_lock(&ds->scheduler->lock);
        const int error = pthread_create(&worker->thread, NULL, worker_main, worker);
        if (error)
            rc = gc_fail(err, GC_ERR_INTERNAL, "cannot start a thread: %s", strerror(error));
        else
            LIST_INSERT_HEAD(&ds->workers, worker, link);
        pthread_mutex_unlock(&ds->scheduler->lock);
    }
    if (rc < 0)
        worker_free(worker);
    return rc;
}
