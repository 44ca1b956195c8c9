/* What scheduler.c and its workers share. */
#pragma once

#include "daemon/jobs/fair_queue.h"
#include "daemon/tuning/idle_worker.h"

#define TINY_PATIENCE_NS 1000000 /* after which a tiny job no longer holds up the next */

struct worker {
    struct device_scheduler *ds;
    struct queue *queue, *stream_queue;
    struct job *job;      /* NULL unless it is running one */
    const void *searched; /* that job's second input, which it lets go of without the lock */
    uint64_t started_ns, checked_ns; /* the first leaves out the time that the job has given way */
    pthread_t thread;
    pthread_cond_t called;
    LIST_ENTRY(worker) link, resting_link;
    bool is_resting;
};

/* One device's share of the scheduler. */
struct device_scheduler {
    struct scheduler *scheduler;
    struct device *device;
    double step_ns;
    LIST_HEAD(, worker) workers;
    uint64_t worker_count;       /* with those that are being added */
    LIST_HEAD(, worker) resting; /* the latest first: a queue that has been idle is slow to start */
    struct fair_queue waiting;
    uint64_t load, running, starts;
    pthread_cond_t changed;          /* a running job has ended, or been told to stop */
    uint64_t lone_jobs[GC_HIGH + 1]; /* of weight ALONE, waiting or running */
    bool is_taken;                   /* by one that not even short jobs may run beside */
    bool untidy;
    uint64_t tiny_since_ns;  /* when the tiny job under way began, or 0 */
    bool has_watcher;        /* a worker that wakes by itself, in case that job stalls */
    atomic_bool has_spinner; /* a worker is awake for the next job; clearing this hands it over */
};

struct scheduler {
    void (*wake)(void *context);
    void *context;
    struct store *store;
    uint64_t queues, spin_ns;
    struct idle_worker idle_worker;
    struct profile profiles[MAX_DEVICES];
    int device_count;
    pthread_mutex_t lock; /* guards what follows, and each device's from `workers` on */
    bool stopping;
    TAILQ_HEAD(, job) finished, progressed;
    struct device_scheduler by_device[MAX_DEVICES];
};

/* Without the lock: starts another worker, which the caller has counted. */
int worker_add(struct device_scheduler *ds, struct gc_error *err);
void worker_free(struct worker *worker); /* once its thread has ended */

/* With the lock: waits for the condition, or until `until_ns` if that is not 0. */
void device_scheduler_wait(struct device_scheduler *ds, pthread_cond_t *condition,
                           uint64_t until_ns);

/* With the lock: wakes a worker. False if none was asleep. */
bool device_scheduler_call(struct device_scheduler *ds);

/* With the lock: has a worker look for a job; the one that is awake, if there is one. */
void device_scheduler_offer(struct device_scheduler *ds);

/* With the lock: hands a job back to the loop thread, which must then be woken. */
void device_scheduler_finish(struct device_scheduler *ds, struct job *job);
