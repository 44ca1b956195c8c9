#include "daemon/server/server.h"

#include "daemon/log.h"
#include "daemon/server/request.h"
#include "daemon/service.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define TICK_MS 250
#define DRAIN_MS 30000
#define SPINS_FOR_A_JOB 10

static void on_acceptable(uv_poll_t *handle, int status, int events)
{
    struct server *server = handle->loop->data;
    while (server->conn_count < server->config.max_connections) {
        const int fd =
            accept4(server->setting.listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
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

/* Nothing can take a thread back from a driver, so the clients are told and the process ends. */
static void abandon(struct server *server, const struct device *device)
{
    struct gc_error err;
    gc_error_set(&err, GC_ERR_DEVICE,
                 "%s has not answered for %" PRIu64
                 " s, its hang_timeout_s; the daemon exits, to be restarted",
                 device->id, server->config.hang_timeout_s);
    log_error("%s", err.message);
    listener_stop(server->setting.listener);
    struct conn *conn;
    LIST_FOREACH (conn, &server->conns, link)
        request_abandon_all(conn, &err);
    _exit(EXIT_FAILURE);
}

static void on_tick(uv_timer_t *timer)
{
    struct server *server = timer->loop->data;
    const uint64_t limit_ns = server->config.hang_timeout_s * 1000000000;
    const struct device *hung = limit_ns ? scheduler_find_hung(server->scheduler, limit_ns) : NULL;
    if (hung)
        abandon(server, hung);
    if (server->draining)
        return;
    uv_poll_start(&server->accepting, UV_READABLE, on_acceptable);
    const uint64_t idle_ms = server->config.idle_exit_s * 1000;
    if (idle_ms && server->conn_count == 0 && server->names.count == server->names.kept_count &&
        uv_now(&server->loop) - server->quiet_since_ms >= idle_ms) {
        log_info("idle, and holding no arrays that would be lost");
        server_drain(server);
    }
}

static void collect_jobs(struct server *server)
{
    struct conn *corked = NULL;
    uint64_t done, total;
    server->has_news = false;
    for (struct job *job; (job = scheduler_progress(server->scheduler, &done, &total));)
        request_report_progress(job->owner, done, total);
    for (struct job *job; (job = scheduler_collect(server->scheduler));) {
        server->submitted_jobs--;
        if (device_is_lost(job->device) && !server->device_failed) {
            log_error("%s is lost: %s", job->device->id, job->err.message);
            server->device_failed = true;
            server_drain(server);
        }
        struct conn *conn = ((struct request *)job->owner)->conn;
        conn->is_corked = true;
        if (conn != corked)
            conn_uncork(corked);
        corked = conn;
        disk_writer_bind(job->owner);
    }
    conn_uncork(corked);
    server_stay_awake(server);
}

static void on_jobs_done(uv_async_t *handle)
{
    collect_jobs(handle->loop->data);
}

/* Waking takes as long as a tenth of a short job, so it stays up longer for one that is under way.
 */
static void on_awake(uv_idle_t *handle)
{
    struct server *server = handle->loop->data;
    const uint64_t patience_ns =
        scheduler_spin_ns(server->scheduler) * (server->submitted_jobs ? SPINS_FOR_A_JOB : 1);
    if (now_ns() - server->stirred_ns > patience_ns) {
        uv_idle_stop(handle);
        server->is_awake = false; /* before the last look, so that no news falls between */
    }
    if (server->has_news)
        collect_jobs(server);
}

void server_stay_awake(struct server *server)
{
    const uint64_t spin_ns = scheduler_spin_ns(server->scheduler);
    server->stirred_ns = now_ns();
    server->is_awake = spin_ns > 0;
    if (spin_ns)
        uv_idle_start(&server->awake, on_awake);
}

static void on_watchdog(uv_timer_t *timer)
{
    service_notify("WATCHDOG=1");
}

static void wake_loop(void *context)
{
    struct server *server = context;
    server->has_news = true;
    if (!server->is_awake)
        uv_async_send(&server->jobs_done);
}

static void close_connections(uv_timer_t *timer)
{
    const struct server *server = timer->loop->data;
    struct conn *conn;
    LIST_FOREACH (conn, &server->conns, link)
        conn_close(conn);
}

static void reload(struct server *server)
{
    struct config fresh;
    struct gc_error err;
    if (server->setting.read_config(server->setting.context, &fresh, &err) < 0) {
        log_error("keeping the old config: %s", err.message);
        return;
    }
    config_update(&server->config, &fresh);
    log_info("reloaded the config");
    log_set_level(server->config.log_level);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct server *server = handle->loop->data;
    if (number == SIGHUP) {
        reload(server);
        return;
    }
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
    service_notify("STOPPING=1");
    uv_poll_stop(&server->accepting);
    listener_stop(server->setting.listener);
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

static const int signals[] = {SIGTERM, SIGINT, SIGHUP};

static int start_handles(struct server *server)
{
    uv_loop_t *loop = &server->loop;
    uv_timer_init(loop, &server->tick);
    uv_timer_init(loop, &server->drain_deadline);
    uv_timer_init(loop, &server->watchdog);
    uv_idle_init(loop, &server->awake);
    const uint64_t watchdog_ms = service_watchdog_ms();
    if (watchdog_ms)
        uv_timer_start(&server->watchdog, on_watchdog, 0, watchdog_ms);
    int rc = uv_async_init(loop, &server->jobs_done, on_jobs_done);
    for (size_t i = 0; i < COUNT_OF(signals) && rc == 0; i++)
        if ((rc = uv_signal_init(loop, &server->signals[i])) == 0)
            rc = uv_signal_start(&server->signals[i], on_signal, signals[i]);
    if (rc == 0)
        rc = uv_poll_init(loop, &server->accepting, server->setting.listener->fd);
    return rc < 0 ? rc : uv_timer_start(&server->tick, on_tick, 0, TICK_MS);
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

int server_run(struct setting setting, struct gc_error *err)
{
    const struct config *config = setting.config;
    AUTO_FREE struct server *server = calloc(1, sizeof *server);
    if (!server)
        return gc_fail_memory(err);
    server->setting = setting;
    server->config = *config;
    server->devices = setting.devices;
    int rc = uv_loop_init(&server->loop);
    if (rc < 0)
        return gc_fail(err, GC_ERR_INTERNAL, "cannot make an event loop: %s", uv_strerror(rc));
    server->loop.data = server;
    server->stats.started_ns = now_ns();
    store_init(&server->store, setting.devices,
               config->spill_limit == CONFIG_AUTO ? uv_get_total_memory() / 4
                                                  : config->spill_limit);
    TAILQ_INIT(&server->appends);
    disk_writer_init(server);

    if ((rc = start_handles(server)) < 0) {
        rc = gc_fail(err, GC_ERR_INTERNAL, "cannot start the event loop: %s", uv_strerror(rc));
    } else if ((rc = scheduler_new(setting.devices, config, &server->store, wake_loop, server,
                                   &server->scheduler, err)) == 0) {
        log_info("listening on %s", setting.listener->address.sun_path);
        service_notify("READY=1");
        uv_update_time(&server->loop);
        server->quiet_since_ms = uv_now(&server->loop);
        uv_run(&server->loop, UV_RUN_DEFAULT);
    }

    /* A successor may be waiting for the kept arrays, and saving programs takes a while. */
    state_unlock(setting.state);
    if (rc == 0)
        listener_close(setting.listener);
    scheduler_free(server->scheduler);
    uv_walk(&server->loop, close_handle, NULL);
    for (size_t i = 0; i < COUNT_OF(signals); i++) /* libuv has just made them fatal again */
        signal(signals[i], SIG_IGN);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    uv_loop_close(&server->loop);
    names_fini(&server->names);
    store_tidy(&server->store);
    if (rc == 0 && server->device_failed)
        return gc_fail(err, GC_ERR_DEVICE, "a device was lost; only a new process can use it");
    return rc;
}
