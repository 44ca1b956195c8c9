/* The loop thread. It owns sockets, connections and names; it never waits and never
 * calls OpenCL. */
#pragma once

#include "daemon/jobs/scheduler.h"
#include "daemon/server/disk_writer.h"
#include "daemon/server/listener.h"
#include "daemon/server/stats.h"

/* What the process gives the server, all of which outlives it. */
struct setting {
    const struct config *config;
    const struct devices *devices;
    struct listener *listener;
    struct state *state; /* locked, unless that was not possible */
    int (*read_config)(void *context, struct config *out, struct gc_error *err); /* on SIGHUP */
    void *context;
};

struct server {
    struct setting setting;
    struct config config; /* as last reloaded */
    const struct devices *devices;
    struct scheduler *scheduler;
    struct store store;
    struct names names;
    struct disk_writer disk_writer;
    TAILQ_HEAD(, request) appends; /* unanswered, in order of arrival */
    struct stats stats;
    LIST_HEAD(, conn) conns;
    uint64_t conn_count, submitted_jobs;  /* the second are with the scheduler */
    uint64_t region_bytes, message_bytes; /* over all connections */
    uint64_t quiet_since_ms, stirred_ns;
    bool draining, device_failed;
    atomic_bool is_awake, has_news; /* the second is the scheduler's */

    uv_loop_t loop;
    uv_poll_t accepting;
    uv_async_t jobs_done;
    uv_idle_t awake;
    uv_signal_t signals[3];
    uv_timer_t tick, watchdog, drain_deadline;
};

/* Serves until it is told to stop, or a device is lost, which is an error. */
int server_run(struct setting setting, struct gc_error *err);

/* Takes no new work, and ends the loop once the requests under way have been answered. */
void server_drain(struct server *server);

/* Keeps the loop from sleeping for a moment, since more is likely to follow. */
void server_stay_awake(struct server *server);

/* For a connection to call as it is freed. */
void server_conn_gone(struct server *server);
