#include "daemon/runtime/step_times.h"

#include "proto/util.h"

#include <math.h>

/* One step may have had nothing to do, so it can make the next only this much longer. */
#define MOST_GROWTH 16

void step_times_init(struct step_times *times)
{
    *times = (struct step_times){PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
}

static struct step_time *entry_for(struct step_times *times, uint64_t key)
{
    struct step_time *entry = &times->entries[key % COUNT_OF(times->entries)];
    if (entry->key != key)
        *entry = (struct step_time){key};
    return entry;
}

struct step_time step_times_find(struct step_times *times, uint64_t key)
{
    pthread_mutex_lock(&times->lock);
    const struct step_time found = *entry_for(times, key);
    pthread_mutex_unlock(&times->lock);
    return found;
}

void step_times_add(struct step_times *times, const struct timed_step *step)
{
    /* Some drivers give no times. */
    const double took_ns =
        step->took_ns ? (double)step->took_ns : UNTIMED_SLOWNESS * step->estimate_ns;
    pthread_mutex_lock(&times->lock);
    struct step_time *entry = entry_for(times, step->key);
    entry->slowness = fmax(took_ns / step->estimate_ns, entry->slowness / MOST_GROWTH);
    entry->granule_ns = step->is_one_granule ? took_ns : fmin(entry->granule_ns, took_ns);
    pthread_mutex_unlock(&times->lock);
}
