#include "daemon/jobs/caretaker.h"

#include "daemon/log.h"

#include <math.h>
#include <unistd.h>

#define NAP_US 20000
#define QUIET_NS 300000000
#define PATIENCE_NS 1000000000 /* with other jobs, in caretaker_await */
#define SAVING_AT_EXIT_NS UINT64_C(10000000000)

static bool is_disturbed(const struct caretaker *c)
{
    return c->stopping || c->jobs || c->arrivals != c->arrivals_seen;
}

static int between_launches(void *caretaker, uint64_t done, uint64_t total, struct gc_error *err)
{
    ((struct caretaker *)caretaker)->launched_ns = now_ns();
    return is_disturbed(caretaker) ? gc_fail(err, GC_ERR_CANCELLED, "a job came") : 0;
}

static void measure(struct caretaker *c, struct device *device)
{
    struct gc_error err = {0};
    struct run run = {.device = device,
                      .err = &err,
                      .between_steps = between_launches,
                      .context = c,
                      .step_ns = INFINITY};
    c->launched_ns = now_ns();
    c->measuring = device;
    if (queue_new(device, &run.queue, &err) == 0)
        ceilings_measure(&c->profiles[device->index].ceilings, &run);
    queue_free(run.queue);
    c->measuring = NULL;
    if (err.code && err.code != GC_ERR_CANCELLED)
        log_warning("cannot measure %s: %s", device->id, err.message);
    c->may_measure[device->index] = err.code == GC_ERR_CANCELLED;
}

/* Returns false if there was nothing to do. */
static bool save_a_program(const struct caretaker *c)
{
    for (int i = 0; i < c->devices->count; i++)
        if (!device_is_lost(c->devices->list[i]) && device_save_program(c->devices->list[i]))
            return true;
    return false;
}

static void *caretaker_main(void *data)
{
    struct caretaker *c = data;
    for (uint64_t quiet_since_ns = now_ns(); !c->stopping; usleep(NAP_US)) {
        if (is_disturbed(c)) {
            c->arrivals_seen = c->arrivals;
            quiet_since_ns = now_ns();
        }
        if (now_ns() - quiet_since_ns < QUIET_NS)
            continue;
        for (int i = 0; i < c->devices->count && !is_disturbed(c); i++)
            if (c->may_measure[i])
                measure(c, c->devices->list[i]);
        while (!is_disturbed(c) && save_a_program(c))
            continue;
    }
    return NULL;
}

int caretaker_start(struct caretaker *c, const struct devices *devices, struct profile *profiles,
                    const struct config *config, struct gc_error *err)
{
    *c = (struct caretaker){devices, profiles};
    for (int i = 0; i < devices->count; i++)
        c->may_measure[i] = config->measure_ceilings && !profiles[i].ceilings.known;
    const int error = pthread_create(&c->thread, NULL, caretaker_main, c);
    c->started = error == 0;
    return error ? gc_fail(err, GC_ERR_INTERNAL, "cannot start a thread: %s", strerror(error)) : 0;
}

void caretaker_stop(struct caretaker *c)
{
    if (!c->started)
        return;
    c->stopping = true;
    pthread_join(c->thread, NULL);
    for (const uint64_t end_ns = now_ns() + SAVING_AT_EXIT_NS;
         now_ns() < end_ns && save_a_program(c);)
        continue;
}

void caretaker_job_began(struct caretaker *c)
{
    c->jobs++;
    c->arrivals++;
}

void caretaker_job_ended(struct caretaker *c)
{
    c->jobs--;
}

const struct device *caretaker_find_hung(const struct caretaker *c, uint64_t limit_ns)
{
    const struct device *device = c->measuring;
    return c->launched_ns + limit_ns < now_ns() ? device : NULL;
}

void caretaker_await(struct caretaker *c, const struct device *device, const atomic_int *stop_code)
{
    if (!c->may_measure[device->index])
        return;
    caretaker_job_ended(c);
    for (uint64_t busy_ns = 0, seen = c->arrivals;
         c->may_measure[device->index] && !*stop_code && busy_ns < PATIENCE_NS; usleep(NAP_US)) {
        busy_ns += c->arrivals != seen ? QUIET_NS : c->jobs ? NAP_US * 1000 : 0;
        seen = c->arrivals;
    }
    caretaker_job_began(c);
}
