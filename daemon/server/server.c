#include "daemon/server/server.h"

#include "daemon/log.h"
#include "daemon/server/request.h"

#include <errno.h>
#include <unistd.h>

#define TICK_MS 250
#define DRAIN_MS 30000

static void on_acceptable(uv_poll_t *handle, int status, int events)
{
    struct server *server = handle->loop->data;
    while (server->conn_count < server->config->max_connections) {
        const int fd = accept4(server->listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            conn_open(server, fd);
        } else if (errno == EAGAIN) {
            return;
        } else if (errno != ECONNABORTED && errno != EINTR) {
            log_warning("cannot accept a connection: %s", strerror(errno));
            break;
        }
    }
    /* Out of room or descriptors: newcomers wait in the backlog until the next tick. */
    uv_poll_stop(handle);
}

static void on_tick(uv_timer_t *timer)
{
    struct server *server = timer->loop->data;
    uv_poll_start(&server->accepting, UV_READABLE, on_acceptable);
    const uint64_t idle_ms = server->config->idle_exit_s * 1000;
    if (idle_ms && server->conn_count == 0 && server->names.count == 0 &&
        uv_now(&server->loop) - server->quiet_since_ms >= idle_ms) {
        log_info("idle, and holding no arrays");
        server_drain(server);
    }
}

static void on_jobs_done(uv_async_t *handle)
{
    struct server *server = handle->loop->data;
    uint64_t done, total;
    for (struct job *job; (job = scheduler_progress(server->scheduler, &done, &total));)
        request_report_progress(job->owner, done, total);
    for (struct job *job; (job = scheduler_collect(server->scheduler));) {
        if (device_is_lost(job->device) && !server->device_failed) {
            log_error("%s is lost: %s", job->device->id, job->err.message);
            server->device_failed = true;
            server_drain(server);
        }
        request_job_done(job->owner);
    }
}

static void wake_loop(void *server)
{
    uv_async_send(&((struct server *)server)->jobs_done);
}

static void close_connections(uv_timer_t *timer)
{
    const struct server *server = timer->loop->data;
    struct conn *conn;
    LIST_FOREACH (conn, &server->conns, link)
        conn_close(conn);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct server *server = handle->loop->data;
    if (server->draining) /* asked twice: cancel what is left */
        close_connections(&server->drain_deadline);
    server_drain(server);
}

void server_drain(struct server *server)
{
    if (server->draining)
        return;
    log_info("stopping");
    server->draining = true;
    uv_timer_stop(&server->tick);
    uv_poll_stop(&server->accepting);
    listener_close(server->listener);
    uv_timer_start(&server->drain_deadline, close_connections, DRAIN_MS, 0);
    struct conn *conn;
    LIST_FOREACH (conn, &server->conns, link)
        conn_flush(conn);
    if (server->conn_count == 0)
        uv_stop(&server->loop);
}

void server_conn_gone(struct server *server)
{
    server->quiet_since_ms = uv_now(&server->loop);
    if (--server->conn_count == 0 && server->draining)
        uv_stop(&server->loop);
}

static int start_handles(struct server *server)
{
    static const int signals[] = {SIGTERM, SIGINT};
    uv_loop_t *loop = &server->loop;
    uv_timer_init(loop, &server->tick);
    uv_timer_init(loop, &server->drain_deadline);
    int rc = uv_async_init(loop, &server->jobs_done, on_jobs_done);
    for (size_t i = 0; i < COUNT_OF(signals) && rc == 0; i++)
        if ((rc = uv_signal_init(loop, &server->signals[i])) == 0)
            rc = uv_signal_start(&server->signals[i], on_signal, signals[i]);
    if (rc == 0)
        rc = uv_poll_init(loop, &server->accepting, server->listener->fd);
    return rc < 0 ? rc : uv_timer_start(&server->tick, on_tick, 0, TICK_MS);
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

int server_run(const struct config *config, const struct devices *devices,
               struct listener *listener, struct gc_error *err)
{
    struct server server = {.config = config, .devices = devices, .listener = listener};
    int rc = uv_loop_init(&server.loop);
    if (rc < 0)
        return gc_fail(err, GC_ERR_INTERNAL, "cannot make an event loop: %s", uv_strerror(rc));
    server.loop.data = &server;
    server.quiet_since_ms = uv_now(&server.loop);

    if ((rc = start_handles(&server)) < 0)
        rc = gc_fail(err, GC_ERR_INTERNAL, "cannot start the event loop: %s", uv_strerror(rc));
    else if ((rc = scheduler_new(devices, config, wake_loop, &server, &server.scheduler, err)) == 0)
        uv_run(&server.loop, UV_RUN_DEFAULT);

    scheduler_free(server.scheduler);
    uv_walk(&server.loop, close_handle, NULL);
    uv_run(&server.loop, UV_RUN_DEFAULT);
    uv_loop_close(&server.loop);
    names_fini(&server.names);
    if (rc == 0 && server.device_failed)
        return gc_fail(err, GC_ERR_DEVICE, "a device was lost; only a new process can use it");
    return rc;
}
