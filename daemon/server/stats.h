/* What the daemon has done since it started. Loop thread only. */
#pragma once

#include "proto/methods.h"

/* Latencies are counted in buckets, eight to each doubling from a microsecond on. */
#define STATS_BUCKETS 320

struct stats {
    uint64_t started_ns;
    struct method_stats {
        uint64_t requests, errors, total_ns, longest_ns;
        uint64_t buckets[STATS_BUCKETS];
    } methods[GC_METHOD_COUNT];
};

struct request;

void stats_record(struct stats *stats, const struct gc_method *method, uint64_t latency_ns,
                  bool failed);

/* As a handler's `start`. */
int stats_reply(struct request *request, struct gc_pack *reply, struct gc_error *err);
