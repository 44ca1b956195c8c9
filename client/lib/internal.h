/* What the files of the library share. */
#pragma once

#include "client/lib/gcompute.h"
#include "proto/methods.h"

#include <sys/queue.h>

#define MAX_SETTINGS 72

struct gc_value {
    enum gc_type type;
    bool negative;
    size_t length;
    const char *key; /* in a map */
    union {
        uint64_t bits;
        double real;
        const void *bytes;
        struct gc_value *items; /* a map has room for one more, an array's data */
    };
};

/* Copies a message's object into `zone`. False when out of memory. */
bool value_copy(struct gc_value *out, const msgpack_object *object, msgpack_zone *zone);

/* A memfd, mapped. */
struct shared {
    LIST_ENTRY(shared) link;
    int fd;
    char *base;
    size_t size_bytes;
    uint64_t region; /* 0 until it is attached on this connection */
    bool in_use;
};

struct gc_client {
    char *path; /* NULL to look in the usual places */
    int fd;
    bool may_spin, was_quick;
    bool is_forwarded; /* descriptors do not arrive, so the daemon has a copy of each region */
    bool in_doubt;     /* a reply had a code that the daemon may hang up after */
    uint64_t last_id;
    msgpack_unpacker unpacker; /* while connected */
    LIST_HEAD(, gc_request) waiting;
    LIST_HEAD(, shared) shared;
    struct gc_error err;
    struct gc_error parting; /* why the daemon will hang up, when no request is to blame */
};

/* One member of the arguments, or of `args`, `into` or `knobs`. */
struct setting {
    const char *group; /* "" for an argument */
    char name[GC_WORD_SIZE];
    struct gc_pack packed; /* empty for an array, and for an output in shared memory */
    struct gc_layout layout;
    const void *data;
    void *borrowed; /* shared memory that holds a copy of the data, or receives the output */
};

struct gc_request {
    gc_client *client;
    char method[GC_WORD_SIZE];
    int setting_count;
    struct setting settings[MAX_SETTINGS];
    struct gc_error bad_setting;
    void (*on_progress)(void *context, uint64_t done, uint64_t total);
    void *progress_context;

    LIST_ENTRY(gc_request) link;
    uint64_t id;
    bool waiting, is_forwarded;
    struct gc_error err;
    msgpack_zone *zone; /* holds the result */
    struct gc_value result;
    int fetch_count;
    gc_request
        *fetches[GC_MAX_OUTPUTS]; /* of the outputs that spilled, which the result refers to */
};

/* Finds or adds a setting, emptied. NULL if the request has failed. */
struct setting *request_setting(gc_request *request, const char *group, const char *name);

/* Sends [0, id, method, [args]], with a descriptor unless `fd` is -1. The reply goes to `request`,
 * or nowhere if that is NULL. Failures go to the client's error. */
int client_send(gc_client *client, gc_request *request, const char *method,
                const struct gc_pack *args, int fd);

/* Sends a request on the connection as it is, and waits. `args` is an open map, which it takes, or
 * NULL. The caller reads the outcome with gc_wait, and frees the request. */
gc_request *client_ask(gc_client *client, const char *method, struct gc_pack *args, int fd);

/* Sends a request with one integer argument, whose reply nobody waits for. */
void client_tell(gc_client *client, const char *method, const char *key, uint64_t value);

/* Reads until the request has its reply or its error. */
void client_await(gc_request *request);

/* Where the daemon finds `data`. Returns 1 if it is in shared memory, 0 if not, or a code. */
int shared_place(gc_client *client, const void *data, struct gc_place *place);

/* Over a forwarded socket, copies that much from a place to the daemon, or else back. */
int shared_copy(gc_client *client, const void *data, uint64_t size_bytes, bool to_daemon);
void shared_free_all(gc_client *client);
