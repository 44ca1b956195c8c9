#include "daemon/server/stats.h"

#include "daemon/server/request.h"

#include <math.h>

#define BUCKETS_A_DOUBLING 8

void stats_record(struct stats *stats, const struct gc_method *method, uint64_t latency_ns,
                  bool failed)
{
    struct method_stats *m = stats->methods;
    while (gc_methods[m - stats->methods] != method)
        m++;
    m->requests++;
    m->errors += failed;
    m->total_ns += latency_ns;
    m->longest_ns = max_u64(m->longest_ns, latency_ns);
    const double bucket = ceil(BUCKETS_A_DOUBLING * log2(fmax((double)latency_ns / 1e3, 1)));
    m->buckets[min_u64((uint64_t)bucket, STATS_BUCKETS - 1)]++;
}

/* The top of the bucket that holds it. */
static double percentile_us(const struct method_stats *m, double fraction)
{
    int bucket = 0;
    for (uint64_t seen = m->buckets[0]; (double)seen < fraction * (double)m->requests;)
        seen += m->buckets[++bucket];
    return fmin(exp2((double)bucket / BUCKETS_A_DOUBLING), (double)m->longest_ns / 1e3);
}

static void pack_method(const char *name, const struct method_stats *m, struct gc_pack *reply)
{
    gc_pack_map(reply, NULL);
    gc_pack_text(reply, "method", name);
    gc_pack_uint(reply, "requests", m->requests);
    gc_pack_uint(reply, "errors", m->errors);
    gc_pack_real(reply, "p50_us", percentile_us(m, 0.5));
    gc_pack_real(reply, "p90_us", percentile_us(m, 0.9));
    gc_pack_real(reply, "p99_us", percentile_us(m, 0.99));
    gc_pack_real(reply, "max_us", (double)m->longest_ns / 1e3);
    gc_pack_real(reply, "total_us", (double)m->total_ns / 1e3);
    gc_pack_end(reply);
}

static void pack_device(const struct server *server, const struct device *device,
                        struct gc_pack *reply)
{
    const struct load load = scheduler_load(server->scheduler, device);
    const struct pool_usage pool = pool_usage(device);
    const struct program_counts programs = device_program_counts(device);
    gc_pack_map(reply, NULL);
    gc_pack_text(reply, "device", device->id);
    gc_pack_uint(reply, "jobs_waiting", load.waiting);
    gc_pack_uint(reply, "jobs_running", load.running);
    gc_pack_uint(reply, "budget_bytes", device->budget_bytes);
    gc_pack_uint(reply, "used_bytes", pool.used_bytes);
    gc_pack_uint(reply, "pooled_bytes", pool.idle_bytes);
    gc_pack_uint(reply, "peak_bytes", pool.peak_bytes);
    gc_pack_uint(reply, "buffer_hits", pool.hits);
    gc_pack_uint(reply, "buffer_misses", pool.misses);
    gc_pack_uint(reply, "program_hits", programs.hits);
    gc_pack_uint(reply, "programs_loaded", programs.loaded);
    gc_pack_uint(reply, "programs_compiled", programs.compiled);
    gc_pack_end(reply);
}

int stats_reply(struct request *request, struct gc_pack *reply, struct gc_error *err)
{
    const struct server *server = request->conn->server;
    gc_pack_real(reply, "uptime_s", (double)(now_ns() - server->stats.started_ns) / 1e9);
    gc_pack_uint(reply, "connections", server->conn_count);
    gc_pack_uint(reply, "arrays", server->names.count);
    gc_pack_uint(reply, "kept_arrays", server->names.kept_count);
    gc_pack_uint(reply, "spilled_bytes", server->store.spilled_bytes);
    gc_pack_uint(reply, "evictions", server->store.evictions);
    gc_pack_uint(reply, "eviction_checks", server->store.eviction_checks);
    gc_pack_uint(reply, "region_bytes", server->region_bytes);
    gc_pack_uint(reply, "message_bytes", server->message_bytes);
    gc_pack_list(reply, "devices");
    for (int i = 0; i < server->devices->count; i++)
        pack_device(server, server->devices->list[i], reply);
    gc_pack_end(reply);
    gc_pack_list(reply, "methods");
    for (int i = 0; i < GC_METHOD_COUNT; i++)
        if (server->stats.methods[i].requests)
            pack_method(gc_methods[i]->name, &server->stats.methods[i], reply);
    gc_pack_end(reply);
    return 0;
}
