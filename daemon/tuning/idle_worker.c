#include "daemon/tuning/idle_worker.h"

#include "daemon/log.h"

#include <unistd.h>

#define NAP_US 5000
#define NAPS_TO_BEGIN 60  /* idle ones, so that a daemon's first job is not held up */
#define NAPS_TO_YIELD 600 /* busy ones in a row, after which it gives its memory back */
#define NAPS_TO_AWAIT 200 /* busy ones, after which idle_worker_await gives up */

/* Sleeps, and says whether the machine was idle all the while. */
static bool nap(const struct idle_worker *c)
{
    const uint64_t arrivals = c->arrivals;
    const bool was_idle = !c->jobs;
    usleep(NAP_US);
    return was_idle && c->arrivals == arrivals;
}

static bool between_samples(void *idle_worker, struct gc_error *err)
{
    struct idle_worker *c = idle_worker;
    const bool was_alone = c->large_arrivals == c->large_arrivals_seen;
    c->launched_ns = 0;
    if (c->jobs || c->arrivals != c->arrivals_seen)
        for (int busy = 0; !c->stopping && !err->code && !nap(c);)
            if (++busy == NAPS_TO_YIELD)
                gc_error_set(err, GC_ERR_CANCELLED, "the machine is busy");
    if (c->stopping)
        gc_error_set(err, GC_ERR_CANCELLED, "the daemon is stopping");
    c->arrivals_seen = c->arrivals;
    c->large_arrivals_seen = c->large_arrivals;
    c->launched_ns = now_ns();
    return was_alone;
}

static void measure(struct idle_worker *c, struct device *device)
{
    struct gc_error err = {0};
    struct meter meter = {{.device = device, .err = &err}, between_samples, c};
    c->launched_ns = now_ns();
    c->measuring = device;
    if (queue_new(device, &meter.run.queue, &err) == 0)
        ceilings_measure(&c->profiles[device->index].ceilings, &meter);
    queue_free(meter.run.queue);
    c->measuring = NULL;
    if (err.code && err.code != GC_ERR_CANCELLED)
        log_warning("cannot measure %s: %s", device->id, err.message);
    c->may_measure[device->index] = err.code == GC_ERR_CANCELLED;
}

static void *idle_worker_main(void *data)
{
    struct idle_worker *c = data;
    for (int i = 0, idle = 0; i < c->devices->count; i++)
        while (c->may_measure[i] && !c->stopping)
            if (nap(c) && ++idle >= NAPS_TO_BEGIN)
                measure(c, c->devices->list[i]);
    return NULL;
}

int idle_worker_start(struct idle_worker *c, const struct devices *devices,
                      struct profile *profiles, const struct config *config, struct gc_error *err)
{
    *c = (struct idle_worker){devices, profiles};
    for (int i = 0; i < devices->count; i++)
        c->may_measure[i] = config->measure_ceilings && !profiles[i].ceilings.known;
    const int error = pthread_create(&c->thread, NULL, idle_worker_main, c);
    c->started = error == 0;
    return error ? gc_fail(err, GC_ERR_INTERNAL, "cannot start a thread: %s", strerror(error)) : 0;
}

void idle_worker_stop(struct idle_worker *c)
{
    c->stopping = true;
    if (c->started)
        pthread_join(c->thread, NULL);
}

void idle_worker_job_began(struct idle_worker *c, bool is_large)
{
    c->jobs++;
    c->arrivals++;
    c->large_arrivals += is_large;
}

void idle_worker_job_ended(struct idle_worker *c)
{
    c->jobs--;
}

const struct device *idle_worker_find_hung(const struct idle_worker *c, uint64_t limit_ns)
{
    const struct device *device = c->measuring;
    const uint64_t launched_ns = c->launched_ns;
    return launched_ns && launched_ns + limit_ns < now_ns() ? device : NULL;
}

void idle_worker_await(struct idle_worker *c, const struct device *device,
                       const atomic_int *stop_code)
{
    if (!c->may_measure[device->index])
        return;
    idle_worker_job_ended(c);
    for (int busy = 0; c->may_measure[device->index] && !*stop_code && busy < NAPS_TO_AWAIT;)
        busy += !nap(c);
    idle_worker_job_began(c, true);
}
