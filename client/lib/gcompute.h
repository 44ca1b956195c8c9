/* libgcompute: the C client of gcomputed.
 *
 * Handles are opaque, and arguments and results go by name, so a program built against this header
 * works with every later library and daemon. The library never prints and never exits. A client,
 * with its requests, belongs to one thread at a time. */
#ifndef GCOMPUTE_H
#define GCOMPUTE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct gc_client gc_client;
typedef struct gc_request gc_request;
typedef struct gc_value gc_value;

/* ---- Clients ---- */

/* With a NULL path: GCOMPUTE_SOCKET, else the system's daemon, else the user's own. It connects at
 * its first request, and again after losing the connection. NULL only when out of memory. */
gc_client *gc_client_new(const char *socket_path);

/* Connects now. Returns 0, or -1 with the error set. With no socket named, it waits some seconds
 * for a daemon that is there and does not answer. */
int gc_client_connect(gc_client *client);

/* Accepts NULL. Free its requests first; its shared memory goes with it. */
void gc_client_free(gc_client *client);

/* The last failure: one of the protocol's codes, such as "invalid", or "unreachable". */
const char *gc_error_code(const gc_client *client);
const char *gc_error_message(const gc_client *client);

/* Memory that the daemon reads where it is. Any other large array is copied to such memory. Over a
 * forwarded socket it is sent with each request. */
void *gc_shared_alloc(gc_client *client, size_t size_bytes);
void gc_shared_free(gc_client *client, void *memory);

/* ---- Requests ---- */

/* The calls below accept a NULL request, and a setter that fails makes the request fail; so only
 * the outcome needs checking. Setting an argument again replaces it. For compare and tune, name the
 * job's own arguments as "args.input"; and those of eval's expression as "inputs.u". */
gc_request *gc_request_new(gc_client *client, const char *method);
void gc_request_free(gc_request *request); /* cancels it, and waits, if it is under way */

void gc_set_bool(gc_request *request, const char *name, bool value);
void gc_set_int(gc_request *request, const char *name, int64_t value);
void gc_set_real(gc_request *request, const char *name, double value);
void gc_set_text(gc_request *request, const char *name, const char *value); /* or an array's name */
void gc_set_ints(gc_request *request, const char *name, const int64_t *values, size_t count);
void gc_set_reals(gc_request *request, const char *name, const double *values, size_t count);
void gc_set_texts(gc_request *request, const char *name, const char *const *values, size_t count);

/* A row-major array; dtype is NumPy's name, such as "float32". Leave `data` alone until
 * the reply. */
void gc_set_array(gc_request *request, const char *name, const char *dtype, int ndim,
                  const int64_t *shape, const void *data);
/* These two describe an array that has been set. */
void gc_set_column_major(gc_request *request, const char *name);
void gc_set_grid(gc_request *request, const char *name, const int64_t grid[3]);

/* Leaves an output resident under a name. */
void gc_set_into(gc_request *request, const char *output, const char *array_name);
void gc_set_knob(gc_request *request, const char *knob, int64_t value);

/* The callback runs inside gc_wait or gc_call, and must not call the library. */
void gc_set_progress(gc_request *request,
                     void (*callback)(void *context, uint64_t done, uint64_t total), void *context);

/* Sends and waits. Returns the result, or NULL with the client's error set. The result lasts until
 * the request is sent again or freed. Outputs of any size come back. */
const gc_value *gc_call(gc_request *request);

/* The two halves of gc_call, for pipelining. Here outputs over 64 MiB need gc_set_into. */
int gc_send(gc_request *request);
const gc_value *gc_wait(gc_request *request);

/* Asks the daemon to stop a request that was sent. Its reply still comes. */
void gc_cancel(gc_request *request);

/* ---- Results ---- */

/* All of these accept NULL, and give NULL, 0 or NaN for a value of another type. */
enum gc_type { GC_NIL, GC_BOOLEAN, GC_INTEGER, GC_REAL, GC_TEXT, GC_BYTES, GC_LIST, GC_MAP };
enum gc_type gc_type_of(const gc_value *value);

/* A member of a map, or of maps within it: "timing.kernel_us". An array is a map with "dtype",
 * "shape" and "data". An output of shape [] is a plain number: gc_real(gc_get(result, "mean")). */
const gc_value *gc_get(const gc_value *map, const char *path);

/* The items of a list, the members of a map, or the bytes of text and of data. */
size_t gc_length(const gc_value *value);
const gc_value *gc_at(const gc_value *list_or_map, size_t index);
const char *gc_key_at(const gc_value *map, size_t index);

int64_t gc_int(const gc_value *value); /* a boolean is 0 or 1; past INT64_MAX it saturates */
uint64_t gc_uint(const gc_value *value);
double gc_real(const gc_value *value); /* converts an integer */
const char *gc_text(const gc_value *value);
const void *gc_bytes(const gc_value *value); /* aligned for any dtype */

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
