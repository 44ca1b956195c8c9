/* A request, from its message to its reply. Loop thread only. */
#pragma once

#include "daemon/server/claims.h"
#include "daemon/server/conn.h"

struct request {
    struct conn *conn;
    TAILQ_ENTRY(request) link;
    STAILQ_ENTRY(request) disk_writer_link;
    uint64_t id, received_ns;
    char *message;
    size_t message_bytes, reply_bytes; /* the second is set aside for inline outputs */
    msgpack_unpacked unpacked;

    const struct gc_method *method;
    const struct handler *handler;
    const struct op *op;
    union gc_args args; /* of a benchmark, those of the job that it tries */
    struct gc_benchmark_args benchmark;
    struct gc_job_args options;
    struct gc_place into[GC_MAX_OUTPUTS];
    struct claims claims;
    int fd; /* that came with an attach, or -1 */

    bool blocked;       /* behind an earlier request with a conflicting claim */
    bool past_stopping; /* it has joined the disk writer's line */
    bool is_append;     /* and so it is in the server's list of them */
    TAILQ_ENTRY(request) append_link;
    struct array *extended; /* once an append has started, the array that it adds to */
    uv_timer_t *deadline;
    struct job *job;
};

enum { REQUEST_PENDING = 1 };

/* How the server treats a method. */
struct handler {
    const struct gc_method *method;
    /* On arrival, if not NULL: adds the request's claims. */
    int (*prepare)(struct request *request, struct gc_error *err);
    /* In its turn: returns 0 with the result's members added to `reply`, or a negative code, or
     * REQUEST_PENDING, to call request_end later. */
    int (*start)(struct request *request, struct gc_pack *reply, struct gc_error *err);
};

/* Takes the message. Fails only if it is not MessagePack-RPC; a bad request gets its own reply. */
int request_receive(struct conn *conn, char *message, size_t size, struct gc_error *err);

/* Sends the error if there is one and otherwise the reply, frees the request, and lets the
 * connection go on, which may free that too. */
void request_end(struct request *request, struct gc_pack *reply, const struct gc_error *err);

void request_start_unblocked(struct conn *conn);
void request_report_progress(struct request *request, uint64_t done, uint64_t total);

/* Stops a job or a blocked request. False for any other, and for one that is past stopping. */
bool request_stop(struct request *request, int code);
void request_cancel_all(struct conn *conn);

/* Sends the error for each request, and frees nothing: the process is about to end. */
void request_abandon_all(struct conn *conn, const struct gc_error *err);
