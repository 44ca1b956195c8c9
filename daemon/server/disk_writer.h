/* Changes to names. Those that touch the disk wait in one line, and take effect as each is done, so
 * the names and the files always agree. Loop thread only. */
#pragma once

#include "daemon/store/kept.h"
#include "daemon/store/state.h"

#include <uv.h>

struct conn;
struct server;
struct request;

struct disk_writer {
    bool has_folder;             /* it is locked, and its arrays are bound */
    struct names loaded;         /* those of a folder that is being taken over */
    STAILQ_HEAD(, request) line; /* the first is under way */
    uv_work_t work;
    struct named_array entry; /* what the first binds, with a reference; or else drops */
    struct kept_change change;
    char login[GC_LOGIN_SIZE];
    struct gc_error err;
};

/* Loads the kept arrays, so it waits. */
void disk_writer_init(struct server *server);

/* Whether the request's job may bind its outputs, as things stand. */
int disk_writer_check(const struct request *request, struct gc_error *err);

/* Gives a finished job's resident outputs their names, all or none, and ends the request. */
void disk_writer_bind(struct request *request);

/* For a connection that has closed, once its last request has ended. */
void disk_writer_drop_temporaries(struct conn *conn);

/* As a handler's `start`. */
int disk_writer_drop(struct request *request, struct gc_pack *reply, struct gc_error *err);
