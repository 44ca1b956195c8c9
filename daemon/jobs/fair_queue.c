#include "daemon/jobs/fair_queue.h"

/* One user's jobs of one priority and weight, in order of arrival. Never empty. */
struct turn {
    TAILQ_HEAD(, job) jobs;
    TAILQ_ENTRY(turn) link;
};

void fair_queue_init(struct fair_queue *queue)
{
    TAILQ_INIT(&queue->turns);
}

static bool alike(const struct job *a, const struct job *b)
{
    return a->user == b->user && a->options.priority == b->options.priority &&
           a->weight == b->weight;
}

int fair_queue_push(struct fair_queue *queue, struct job *job, struct gc_error *err)
{
    struct turn *turn;
    TAILQ_FOREACH (turn, &queue->turns, link)
        if (alike(TAILQ_FIRST(&turn->jobs), job))
            break;
    if (!turn) {
        if (!(turn = malloc(sizeof *turn)))
            return gc_fail_memory(err);
        TAILQ_INIT(&turn->jobs);
        TAILQ_INSERT_TAIL(&queue->turns, turn, link);
    }
    TAILQ_INSERT_TAIL(&turn->jobs, job, link);
    job->turn = turn;
    return 0;
}

void fair_queue_remove(struct fair_queue *queue, struct job *job)
{
    struct turn *turn = MOVE(job->turn);
    TAILQ_REMOVE(&turn->jobs, job, link);
    if (TAILQ_EMPTY(&turn->jobs)) {
        TAILQ_REMOVE(&queue->turns, turn, link);
        free(turn);
    }
}

void fair_queue_offer(struct fair_queue *queue, enum gc_priority priority,
                      bool (*take)(void *context, struct job *job), void *context)
{
    for (struct turn *turn = TAILQ_FIRST(&queue->turns), *next_turn; turn; turn = next_turn) {
        next_turn = TAILQ_NEXT(turn, link);
        for (struct job *job = TAILQ_FIRST(&turn->jobs), *next;
             job && job->options.priority == priority; job = next) {
            next = TAILQ_NEXT(job, link);
            if (take(context, job))
                fair_queue_remove(queue, job);
        }
    }
}

struct job *fair_queue_peek(const struct fair_queue *queue, const unsigned weights[GC_HIGH + 1])
{
    struct job *best = NULL;
    struct turn *turn;
    TAILQ_FOREACH (turn, &queue->turns, link) {
        struct job *job = TAILQ_FIRST(&turn->jobs);
        if ((weights[job->options.priority] & job->weight) &&
            (!best || job->options.priority > best->options.priority))
            best = job;
    }
    return best;
}

struct job *fair_queue_pop(struct fair_queue *queue, const unsigned weights[GC_HIGH + 1])
{
    struct job *best = fair_queue_peek(queue, weights);
    if (best) {
        TAILQ_REMOVE(&queue->turns, best->turn, link);
        TAILQ_INSERT_TAIL(&queue->turns, best->turn, link);
        fair_queue_remove(queue, best);
    }
    return best;
}
