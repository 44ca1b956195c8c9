/* One client's connection. It is freed once it is closed and its last request has ended. */
#pragma once

#include "daemon/server/inbox.h"
#include "daemon/server/server.h"

#define MAX_REGIONS 256

struct conn {
    struct server *server;
    LIST_ENTRY(conn) link;
    struct user *user;

    TAILQ_HEAD(request_list, request) requests; /* unanswered, in order of arrival */
    uint64_t request_count, request_bytes, reserved_bytes, blocked_count;
    bool is_held_back; /* a blocked request could start, once the client has read more */
    LIST_HEAD(, attachment) attachments;
    uint64_t attachment_count, last_region_id;
    struct temporaries temporaries;

    int fd, watched_events;
    uv_poll_t poll;
    struct inbox inbox;
    STAILQ_HEAD(, outgoing) outbox;
    uint64_t outbox_bytes, charged_bytes; /* the second is its part of the server's message_bytes */
    bool peer_finished; /* it will send no more, though some of what it sent may be unread */
    bool input_ended;
    bool is_corked; /* more replies are on their way, so conn_resume waits for conn_uncork */
    enum { CONN_OPEN, CONN_CLOSING, CONN_CLOSED } state;
};

/* Takes the descriptor. */
void conn_open(struct server *server, int fd);

/* Queues a whole message, taking its bytes. Does nothing once the client has gone. */
void conn_send(struct conn *conn, struct gc_pack *message);

/* Writes what it can, and watches the socket for whatever can happen next. */
void conn_flush(struct conn *conn);

/* Goes on after a request has ended outside the connection's own callback. It may free `conn`. */
void conn_resume(struct conn *conn);
void conn_uncork(struct conn *conn); /* likewise; accepts NULL */

/* Cancels its requests. The rest happens later, so the caller may go on using `conn`. */
void conn_close(struct conn *conn);

/* Sets room aside for a reply; `busy` if it is large and the daemon's messages take too much. */
int conn_reserve(struct conn *conn, uint64_t size_bytes, struct gc_error *err);

/* Whether its replies, unread or still to come, have reached the limit for a connection. */
bool conn_owes_too_much(const struct conn *conn);
