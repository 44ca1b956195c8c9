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

/* Offers each job of that priority to `take`, and removes those that it takes. */
void fair_queue_offer(struct fair_queue *queue, enum gc_priority priority,
                      bool (*take)(void *context, struct job *job), void *context);

/* `weights` has a set for each priority. NULL if no job that is in its set is waiting. */
struct job *fair_queue_pop(struct fair_queue *queue, const unsigned weights[GC_HIGH + 1]);
struct job *fair_queue_peek(const struct fair_queue *queue, const unsigned weights[GC_HIGH + 1]);
#define ANY_PRIORITY(weights) ((const unsigned[]){weights, weights, weights})
