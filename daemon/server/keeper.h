/* Changes to names. Those that touch the disk wait in one line, and take effect as each is done, so
 * the names and the files always agree. Loop thread only. */
#pragma once

#include "daemon/store/kept.h"

#include <uv.h>

struct server;
struct request;

struct keeper {
    struct kept kept;
    STAILQ_HEAD(, request) line; /* the first is under way */
    uv_work_t work;
    struct named_array entry; /* what the first binds; with no array, what it drops */
    bool was_kept;
    char login[GC_LOGIN_SIZE];
    struct gc_error err;
};

/* Loads the kept arrays, so it waits. */
void keeper_init(struct server *server);

/* Whether the request's job may bind its outputs, as things stand. */
int keeper_check(const struct request *request, struct gc_error *err);

/* Gives a finished job's resident outputs their names, all or none, and ends the request. */
void keeper_bind(struct request *request);

/* As a handler's `start`. */
int keeper_drop(struct request *request, struct gc_pack *reply, struct gc_error *err);
