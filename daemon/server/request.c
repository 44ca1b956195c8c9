#include "daemon/server/request.h"

#include "daemon/server/admit.h"
#include "daemon/server/appends.h"
#include "daemon/server/control.h"
#include "proto/unpack.h"

#include <unistd.h>

static void request_free(struct request *request)
{
    if (request->deadline)
        uv_close((uv_handle_t *)request->deadline, (uv_close_cb)free);
    if (request->job)
        job_fini(request->job);
    if (request->fd >= 0)
        close(request->fd);
    msgpack_unpacked_destroy(&request->unpacked);
    free(request->job);
    free(request->message);
    free(request);
}

static void answer(struct request *request, struct gc_pack *reply, const struct gc_error *err)
{
    struct conn *conn = request->conn;
    if (err && err->code)
        gc_pack_failure(reply, request->id, err);
    if (request->method)
        stats_record(&conn->server->stats, request->method, now_ns() - request->received_ns,
                     err && err->code);
    conn_send(conn, reply);
    TAILQ_REMOVE(&conn->requests, request, link);
    conn->request_count--;
    conn->request_bytes -= request->message_bytes;
    conn->reserved_bytes -= request->reply_bytes;
    conn->blocked_count -= request->blocked;
    appends_leave(request);
    request_free(request);
}

static void start(struct request *request)
{
    struct gc_pack reply = {0};
    struct gc_error err;
    err.code = 0;
    gc_pack_reply(&reply, request->id);
    const int rc = request->handler->start(request, &reply, &err);
    gc_pack_reply_end(&reply);
    if (rc == REQUEST_PENDING)
        gc_pack_fini(&reply);
    else
        answer(request, &reply, &err);
}

static bool must_wait(const struct request *request)
{
    for (const struct request *earlier = request;
         request->claims.count && (earlier = TAILQ_PREV(earlier, request_list, link));)
        if (claims_conflict(&earlier->claims, &request->claims))
            return true;
    return appends_must_wait(request);
}

/* A blocked request has claims, so it is never a `cancel`, and starting it ends no other. */
void request_start_unblocked(struct conn *conn)
{
    conn->is_held_back = false;
    for (struct request *request = TAILQ_FIRST(&conn->requests), *next;
         request && conn->blocked_count && conn->state == CONN_OPEN; request = next) {
        next = TAILQ_NEXT(request, link);
        if (request->blocked && !must_wait(request)) {
            if ((conn->is_held_back = conn_owes_too_much(conn)))
                return;
            request->blocked = false;
            conn->blocked_count--;
            start(request);
        }
    }
}

static struct conn *next_to_append(const struct server *server)
{
    const struct request *request;
    TAILQ_FOREACH (request, &server->appends, append_link)
        if (request->blocked && request->conn->state == CONN_OPEN &&
            !conn_owes_too_much(request->conn) && !must_wait(request))
            return request->conn;
    return NULL;
}

void request_end(struct request *request, struct gc_pack *reply, const struct gc_error *err)
{
    struct conn *conn = request->conn;
    const bool was_append = request->is_append;
    answer(request, reply, err);
    for (struct conn *next; was_append && (next = next_to_append(conn->server));) {
        request_start_unblocked(next);
        if (next != conn)
            conn_resume(next);
    }
    request_start_unblocked(conn);
    conn_resume(conn);
}

void request_report_progress(struct request *request, uint64_t done, uint64_t total)
{
    if (request->conn->outbox_bytes) /* a client that is behind gets later news instead */
        return;
    struct gc_pack note = {0};
    gc_pack_list(&note, NULL);
    gc_pack_uint(&note, NULL, GC_NOTIFICATION);
    gc_pack_text(&note, NULL, "progress");
    gc_pack_list(&note, NULL);
    gc_pack_map(&note, NULL);
    gc_pack_uint(&note, "id", request->id);
    gc_pack_uint(&note, "done", done);
    gc_pack_uint(&note, "total", total);
    while (note.depth)
        gc_pack_end(&note);
    conn_send(request->conn, &note);
    conn_flush(request->conn);
}

bool request_stop(struct request *request, int code)
{
    struct conn *conn = request->conn;
    if (request->past_stopping)
        return false;
    if (request->job) {
        scheduler_stop(conn->server->scheduler, request->job, code);
        return true;
    }
    if (!request->blocked)
        return false;
    struct gc_error err;
    job_fail_stopped(code, &request->options, &err);
    answer(request, &(struct gc_pack){0}, &err);
    request_start_unblocked(conn);
    return true;
}

void request_cancel_all(struct conn *conn)
{
    for (struct request *request = TAILQ_FIRST(&conn->requests), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        request_stop(request, GC_ERR_CANCELLED);
    }
}

void request_abandon_all(struct conn *conn, const struct gc_error *err)
{
    const struct request *request;
    TAILQ_FOREACH (request, &conn->requests, link) {
        struct gc_pack reply = {0};
        gc_pack_failure(&reply, request->id, err);
        conn_send(conn, &reply);
    }
    conn_flush(conn);
}

static void on_deadline(uv_timer_t *timer)
{
    struct request *request = timer->data;
    struct conn *conn = request->conn;
    request_stop(request, GC_ERR_TIMEOUT);
    conn_resume(conn);
}

static int set_deadline(struct request *request, struct gc_error *err)
{
    if (request->options.timeout_ms <= 0)
        return 0;
    if (!(request->deadline = malloc(sizeof *request->deadline)))
        return gc_fail_memory(err);
    uv_timer_init(&request->conn->server->loop, request->deadline);
    request->deadline->data = request;
    return uv_timer_start(request->deadline, on_deadline, request->options.timeout_ms, 0);
}

static int decode(struct request *request, const msgpack_object *name, const msgpack_object *params,
                  struct gc_error *err)
{
    char text[GC_NAME_SIZE];
    if (gc_expect_text(name, text, sizeof text, err) < 0)
        return gc_error_prefix(err, "the method's name");
    if (!(request->method = gc_method_find(text)))
        return gc_fail(err, GC_ERR_NOT_FOUND, "there is no method '%s'; describe lists them", text);
    /* Before anything can fail, so that later descriptors still match their requests. */
    if (request->method == &gc_method_attach)
        request->fd = inbox_take_fd(&request->conn->inbox);
    if (request->method->for_operators && !user_is_operator(request->conn->user))
        return gc_fail(err, GC_ERR_DENIED, "%s is for root and the daemon's own user", text);
    if (params->type != MSGPACK_OBJECT_ARRAY || params->via.array.size > 1)
        return gc_fail(err, GC_ERR_INVALID, "the parameters must be a list of one map, [{...}]");
    if (gc_method_decode(request->method, params->via.array.size ? params->via.array.ptr : NULL,
                         &request->args, &request->options, err) < 0)
        return err->code;
    request->handler = request->method->is_job ? &job_handler : control_handler(request->method);
    if (request->handler->prepare && request->handler->prepare(request, err) < 0)
        return err->code;
    return set_deadline(request, err);
}

/* Returns the parts of a request, or NULL with no error for a notification, which is ignored. */
static const msgpack_object *open_envelope(struct request *request, struct gc_error *err)
{
    const msgpack_object *whole = &request->unpacked.data;
    if (msgpack_unpack_next(&request->unpacked, request->message, request->message_bytes, NULL) !=
        MSGPACK_UNPACK_SUCCESS) {
        gc_error_set(err, GC_ERR_INVALID, "the message is nested more than 32 deep");
        return NULL;
    }
    const uint32_t count = whole->type == MSGPACK_OBJECT_ARRAY ? whole->via.array.size : 0;
    const msgpack_object *parts = whole->via.array.ptr;
    const bool typed = count >= 3 && parts[0].type == MSGPACK_OBJECT_POSITIVE_INTEGER;
    if (typed && count == 4 && parts[0].via.u64 == GC_REQUEST &&
        parts[1].type == MSGPACK_OBJECT_POSITIVE_INTEGER)
        return parts;
    if (!typed || count != 3 || parts[0].via.u64 != GC_NOTIFICATION)
        gc_error_set(err, GC_ERR_INVALID, "expected a request, [0, id, method, [arguments]]");
    return NULL;
}

int request_receive(struct conn *conn, char *message, size_t size, struct gc_error *err)
{
    struct request *request = malloc(sizeof *request);
    if (!request) {
        free(message);
        return gc_fail_memory(err);
    }
    *request = (struct request){
        .conn = conn, .received_ns = now_ns(), .message = message, .message_bytes = size, .fd = -1};
    err->code = 0;
    const msgpack_object *parts = open_envelope(request, err);
    if (!parts) {
        request_free(request);
        return err->code;
    }

    request->id = parts[1].via.u64;
    TAILQ_INSERT_TAIL(&conn->requests, request, link);
    conn->request_count++;
    conn->request_bytes += size;
    if (decode(request, &parts[2], &parts[3], err) < 0)
        answer(request, &(struct gc_pack){0}, err);
    else if ((request->blocked = must_wait(request)))
        conn->blocked_count++;
    else
        start(request);
    return 0;
}
