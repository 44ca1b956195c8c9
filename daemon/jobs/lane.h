/* What scheduler.c and its workers share. */
#pragma once

#include "daemon/jobs/caretaker.h"
#include "daemon/jobs/fair_queue.h"

struct worker {
    struct lane *lane;
    struct queue *queue, *feed_queue;
    struct job *job;
    pthread_t thread;
    pthread_cond_t called;
    LIST_ENTRY(worker) link;
    bool started, is_resting;
};

/* One device's share of the scheduler. */
struct lane {
    struct scheduler *scheduler;
    struct device *device;
    double step_ns;
    struct worker *workers;
    LIST_HEAD(, worker) resting; /* the latest first: a queue that has been idle is slow to start */
    struct fair_queue waiting;
    uint64_t load, running, long_running, starts;
    uint64_t lone_jobs; /* of weight ALONE, waiting or running */
    bool is_taken;      /* by one that not even short jobs may run beside */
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
    struct caretaker caretaker;
    struct profile profiles[MAX_DEVICES];
    int lane_count;
    pthread_mutex_t lock; /* guards what follows, and each lane from `resting` on */
    bool stopping;
    TAILQ_HEAD(, job) finished, progressed;
    struct lane lanes[MAX_DEVICES];
};

void *worker_main(void *worker);

/* With the lock: wakes a worker. False if none was asleep. */
bool lane_call(struct lane *lane);

/* With the lock: hands a job back to the loop thread, which must then be woken. */
void lane_finish(struct lane *lane, struct job *job);
