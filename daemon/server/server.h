/* The loop thread. It owns sockets, connections and names; it never waits and never calls OpenCL.
 */
#pragma once

#include "daemon/jobs/scheduler.h"
#include "daemon/server/listener.h"
#include "daemon/store/names.h"

#include <uv.h>

struct server {
    const struct config *config;
    const struct devices *devices;
    struct listener *listener;
    struct scheduler *scheduler;
    struct names names;
    LIST_HEAD(, conn) conns;
    uint64_t conn_count;
    uint64_t region_bytes; /* attached, over all connections */
    uint64_t quiet_since_ms;
    bool draining, device_failed;

    uv_loop_t loop;
    uv_poll_t accepting;
    uv_async_t jobs_done;
    uv_signal_t signals[2];
    uv_timer_t tick, drain_deadline;
};

/* Serves until it is told to stop, or a device is lost, which is an error. */
int server_run(const struct config *config, const struct devices *devices,
               struct listener *listener, struct gc_error *err);

/* Takes no new work, and ends the loop once the requests under way have been answered. */
void server_drain(struct server *server);

/* For a connection to call as it is freed. */
void server_conn_gone(struct server *server);
