#include "daemon/server/conn.h"

#include "daemon/log.h"
#include "daemon/server/attach.h"
#include "daemon/server/request.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

/* Past any of these, the connection is not read until it has caught up. */
#define MAX_REQUESTS 256
#define MAX_REQUEST_BYTES (128 * MIB)
#define MAX_OUTBOX_BYTES (8 * MIB)

/* A message of up to this size is taken even past the message_limit. */
#define SMALL_BYTES (256 * KIB)

#define PIECES_A_WRITE 64

struct outgoing {
    STAILQ_ENTRY(outgoing) link;
    char *bytes;
    size_t size, sent;
};

static void on_ready(uv_poll_t *poll, int status, int events);

static void drop_outgoing(struct conn *conn)
{
    struct outgoing *first = STAILQ_FIRST(&conn->outbox);
    STAILQ_REMOVE_HEAD(&conn->outbox, link);
    conn->outbox_bytes -= first->size;
    free(first->bytes);
    free(first);
}

static void free_if_done(struct conn *conn)
{
    if (conn->state != CONN_CLOSED || conn->request_count)
        return;
    struct server *server = conn->server;
    server->message_bytes -= conn->charged_bytes;
    attach_release_all(conn);
    disk_writer_drop_temporaries(conn);
    LIST_REMOVE(conn, link);
    free(conn);
    server_conn_gone(server);
}

static void on_closed(uv_handle_t *poll)
{
    struct conn *conn = poll->data;
    close(conn->fd);
    inbox_fini(&conn->inbox);
    while (!STAILQ_EMPTY(&conn->outbox))
        drop_outgoing(conn);
    request_cancel_all(conn);
    conn->state = CONN_CLOSED;
    free_if_done(conn);
}

void conn_close(struct conn *conn)
{
    if (conn->state != CONN_OPEN)
        return;
    conn->state = CONN_CLOSING;
    uv_close((uv_handle_t *)&conn->poll, on_closed);
}

void conn_send(struct conn *conn, struct gc_pack *message)
{
    struct outgoing *outgoing = NULL;
    if (conn->state == CONN_OPEN && !message->failed && (outgoing = malloc(sizeof *outgoing))) {
        *outgoing =
            (struct outgoing){.bytes = MOVE(message->bytes.data), .size = message->bytes.size};
        STAILQ_INSERT_TAIL(&conn->outbox, outgoing, link);
        conn->outbox_bytes += outgoing->size;
    } else {
        conn_close(conn); /* better than leaving the client to wait for ever */
    }
    gc_pack_fini(message);
}

static void write_outbox(struct conn *conn)
{
    while (conn->state == CONN_OPEN && !STAILQ_EMPTY(&conn->outbox)) {
        struct iovec pieces[PIECES_A_WRITE];
        struct msghdr header = {.msg_iov = pieces};
        for (const struct outgoing *next = STAILQ_FIRST(&conn->outbox);
             next && header.msg_iovlen < PIECES_A_WRITE; next = STAILQ_NEXT(next, link))
            pieces[header.msg_iovlen++] =
                (struct iovec){next->bytes + next->sent, next->size - next->sent};
        const ssize_t sent = sendmsg(conn->fd, &header, MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN && errno != EINTR)
            conn_close(conn);
        if (sent < 0)
            return;
        for (size_t left = (size_t)sent; left > 0;) {
            struct outgoing *first = STAILQ_FIRST(&conn->outbox);
            const size_t part = min_u64(left, first->size - first->sent);
            left -= part;
            if ((first->sent += part) == first->size)
                drop_outgoing(conn);
        }
    }
}

static bool has_room(const struct conn *conn)
{
    return conn->state == CONN_OPEN && !conn->server->draining &&
           conn->request_count < MAX_REQUESTS &&
           conn->request_bytes + conn->reserved_bytes < MAX_REQUEST_BYTES &&
           conn->outbox_bytes < MAX_OUTBOX_BYTES;
}

static void update_charge(struct conn *conn)
{
    const uint64_t bytes = conn->inbox.end - conn->inbox.start + conn->request_bytes +
                           conn->reserved_bytes + conn->outbox_bytes;
    conn->server->message_bytes += bytes - conn->charged_bytes;
    conn->charged_bytes = bytes;
}

static int check_limit(struct conn *conn, uint64_t size_bytes, uint64_t more_bytes,
                       struct gc_error *err)
{
    const struct server *server = conn->server;
    update_charge(conn);
    if (size_bytes <= SMALL_BYTES ||
        server->message_bytes + more_bytes <= server->config.message_limit)
        return 0;
    return gc_fail(err, GC_ERR_BUSY,
                   "no room for a message of %s: %s of the message_limit of %s is in use; try "
                   "again later, or use a region",
                   gc_size_text(size_bytes).text, gc_size_text(server->message_bytes).text,
                   gc_size_text(server->config.message_limit).text);
}

/* What is still to come of a message counts too, since one read may bring all of it. */
static int check_announced(struct conn *conn, struct gc_error *err)
{
    const uint64_t size_bytes = conn->inbox.frame.size, here = conn->inbox.end - conn->inbox.start;
    return check_limit(conn, size_bytes, size_bytes - min_u64(here, size_bytes), err);
}

bool conn_owes_too_much(const struct conn *conn)
{
    return conn->reserved_bytes + conn->outbox_bytes >= MAX_REQUEST_BYTES;
}

int conn_reserve(struct conn *conn, uint64_t size_bytes, struct gc_error *err)
{
    const int rc = check_limit(conn, size_bytes, size_bytes, err);
    conn->reserved_bytes += rc == 0 ? size_bytes : 0;
    return rc;
}

void conn_flush(struct conn *conn)
{
    /* A write here may make room for what is waiting, which only a callback goes back to. */
    const bool was_full = conn->outbox_bytes >= MAX_OUTBOX_BYTES;
    write_outbox(conn);
    update_charge(conn);
    const bool unsent = was_full || !STAILQ_EMPTY(&conn->outbox);
    if ((conn->input_ended || conn->server->draining) && conn->request_count == 0 && !unsent)
        conn_close(conn);
    const int events = (has_room(conn) && !conn->input_ended ? UV_READABLE : 0) |
                       (unsent ? UV_WRITABLE : 0) | (conn->peer_finished ? 0 : UV_DISCONNECT);
    if (conn->state == CONN_OPEN && events != conn->watched_events)
        uv_poll_start(&conn->poll, conn->watched_events = events, on_ready);
}

/* The stream cannot be followed any further, so it ends here. The client gets the reason at once,
 * and the connection closes when its earlier requests have their replies. */
static void refuse_stream(struct conn *conn, uint64_t id, const struct gc_error *err)
{
    log_debug("closing a connection of user %u: %s", conn->user->id, err->message);
    struct gc_pack reply = {0};
    gc_pack_failure(&reply, id, err);
    conn_send(conn, &reply);
    inbox_fini(&conn->inbox);
    conn->input_ended = true;
}

static void take_messages(struct conn *conn)
{
    struct gc_error err;
    write_outbox(conn);
    if (conn->is_held_back)
        request_start_unblocked(conn);
    while (has_room(conn)) {
        char *message;
        size_t size;
        const int rc = inbox_take(&conn->inbox, &message, &size, &err);
        if (rc == 0 && check_announced(conn, &err) == 0)
            break;
        if (rc <= 0)
            refuse_stream(conn, inbox_broken_id(&conn->inbox), &err);
        else if (request_receive(conn, message, size, &err) < 0)
            refuse_stream(conn, 0, &err);
        if (conn->outbox_bytes >= MAX_OUTBOX_BYTES)
            write_outbox(conn);
    }
    conn_flush(conn);
}

void conn_resume(struct conn *conn)
{
    if (conn->is_corked)
        return;
    take_messages(conn);
    free_if_done(conn);
}

void conn_uncork(struct conn *conn)
{
    if (!conn)
        return;
    conn->is_corked = false;
    conn_resume(conn);
}

/* A peer that has only shut down its sending side still wants its replies. */
static bool peer_has_gone(const struct conn *conn)
{
    struct pollfd state = {.fd = conn->fd};
    return poll(&state, 1, 0) > 0 && (state.revents & (POLLHUP | POLLERR));
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct conn *conn = poll->data;
    conn->peer_finished |= (events & UV_DISCONNECT) != 0;
    if (status < 0 || (conn->peer_finished && peer_has_gone(conn))) {
        conn_close(conn);
        return;
    }
    if ((events & UV_READABLE) && has_room(conn)) {
        struct gc_error err;
        const int rc = inbox_fill(&conn->inbox, conn->fd, &err);
        conn->input_ended |= rc == 0;
        if (rc < 0)
            refuse_stream(conn, 0, &err);
    }
    server_stay_awake(conn->server);
    take_messages(conn);
}

void conn_open(struct server *server, int fd)
{
    struct ucred peer;
    struct conn *conn = calloc(1, sizeof *conn);
    if (!conn || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 ||
        !(conn->user = users_get(&server->names.users, peer.uid)) ||
        uv_poll_init(&server->loop, &conn->poll, fd) < 0) {
        log_warning("cannot set up a connection: %s", strerror(errno));
        free(conn);
        close(fd);
        return;
    }
    /* So that a large reply waits for its reader less often. The system caps it. */
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){MIB}, sizeof(int));
    conn->server = server;
    conn->fd = fd;
    conn->poll.data = conn;
    TAILQ_INIT(&conn->requests);
    STAILQ_INIT(&conn->outbox);
    LIST_INSERT_HEAD(&server->conns, conn, link);
    server->conn_count++;
    conn_flush(conn);
}
