#include "client/gcctl/prometheus.h"

#include "proto/util.h"

#include <stdio.h>

/* Labels are the daemon's own words, never a user's, so nothing needs escaping. */
static const struct metric {
    const char *list, *label; /* NULL for a figure of the whole daemon */
    const char *key, *name, *help;
    bool counts;
} metrics[] = {
#define WHOLE NULL, NULL
#define BY_DEVICE "devices", "device"
#define BY_METHOD "methods", "method"
    {WHOLE, "uptime_s", "uptime_seconds", "Time since the daemon started."},
    {WHOLE, "connections", "connections", "Open connections."},
    {WHOLE, "arrays", "arrays", "Resident arrays."},
    {WHOLE, "kept_arrays", "kept_arrays", "Arrays that are also on disk."},
    {WHOLE, "spilled_bytes", "spilled_bytes", "Arrays moved to host memory."},
    {WHOLE, "evictions", "evictions_total", "Times that an array left a device.", true},
    {WHOLE, "eviction_checks", "eviction_checks_total", "Arrays looked at to make room.", true},
    {WHOLE, "region_bytes", "region_bytes", "Attached shared memory."},
    {WHOLE, "message_bytes", "message_bytes", "Requests and replies in hand."},
    {BY_DEVICE, "jobs_waiting", "jobs_waiting", "Jobs in the queue."},
    {BY_DEVICE, "jobs_running", "jobs_running", "Jobs under way."},
    {BY_DEVICE, "budget_bytes", "memory_budget_bytes", "The memory_budget."},
    {BY_DEVICE, "used_bytes", "memory_used_bytes", "Arrays and scratch."},
    {BY_DEVICE, "pooled_bytes", "memory_pooled_bytes", "Freed buffers kept for reuse."},
    {BY_DEVICE, "peak_bytes", "memory_peak_bytes", "The most that has been in use."},
    {BY_DEVICE, "buffer_hits", "buffer_hits_total", "Buffers that came from the pool.", true},
    {BY_DEVICE, "buffer_misses", "buffer_misses_total", "Buffers that were allocated.", true},
    {BY_DEVICE, "program_hits", "program_hits_total", "Programs found in memory.", true},
    {BY_DEVICE, "programs_loaded", "programs_loaded_total", "Programs found on disk.", true},
    {BY_DEVICE, "programs_compiled", "programs_compiled_total", "Programs compiled.", true},
    {BY_METHOD, "errors", "request_errors_total", "Requests that failed.", true},
};

static void print_metric(const struct metric *m, const gc_value *stats)
{
    printf("# HELP gcompute_%s %s\n# TYPE gcompute_%s %s\n", m->name, m->help, m->name,
           m->counts ? "counter" : "gauge");
    if (!m->list) {
        printf("gcompute_%s %.15g\n", m->name, gc_real(gc_get(stats, m->key)));
        return;
    }
    const gc_value *record;
    for (size_t i = 0; (record = gc_at(gc_get(stats, m->list), i)); i++)
        printf("gcompute_%s{%s=\"%s\"} %.15g\n", m->name, m->label,
               gc_text(gc_get(record, m->label)), gc_real(gc_get(record, m->key)));
}

void prometheus_print(const gc_value *stats)
{
    static const char *const quantiles[][2] = {
        {"0.5", "p50_us"}, {"0.9", "p90_us"}, {"0.99", "p99_us"}};
    static const char name[] = "gcompute_request_seconds";
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        print_metric(&metrics[i], stats);
    printf("# HELP %s From a request's arrival to its reply.\n# TYPE %s summary\n", name, name);
    const gc_value *record;
    for (size_t i = 0; (record = gc_at(gc_get(stats, "methods"), i)); i++) {
        const char *method = gc_text(gc_get(record, "method"));
        for (size_t q = 0; q < COUNT_OF(quantiles); q++)
            printf("%s{method=\"%s\",quantile=\"%s\"} %.6g\n", name, method, quantiles[q][0],
                   gc_real(gc_get(record, quantiles[q][1])) / 1e6);
        printf("%s_sum{method=\"%s\"} %.15g\n", name, method,
               gc_real(gc_get(record, "total_us")) / 1e6);
        printf("%s_count{method=\"%s\"} %.15g\n", name, method,
               gc_real(gc_get(record, "requests")));
    }
}
