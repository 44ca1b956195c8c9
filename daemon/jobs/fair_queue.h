/* The jobs that wait for one device. The highest priority goes first; within it, users take turns.
 * The caller locks. */
#pragma once

#include "daemon/jobs/job.h"

struct fair_queue {
    TAILQ_HEAD(, turn) turns;
};

void fair_queue_init(struct fair_queue *queue);
int fair_queue_push(struct fair_queue *queue, struct job *job, struct gc_error *err);
void fair_queue_remove(struct fair_queue *queue, struct job *job);

/* NULL if no job of any of these weights is waiting. */
struct job *fair_queue_pop(struct fair_queue *queue, unsigned weights);
