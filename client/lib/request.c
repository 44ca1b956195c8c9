/* Sending a request, with its large arrays in shared memory, and waiting for its result. */
#include "client/lib/internal.h"

#define SHARED_FROM_BYTES (256 * KIB)

#define EACH_SETTING(s, request)                                                                   \
    struct setting *s = (request)->settings;                                                       \
    (s) < (request)->settings + (request)->setting_count;                                          \
    (s)++

gc_request *gc_request_new(gc_client *client, const char *method)
{
    gc_request *request = client ? calloc(1, sizeof *request) : NULL;
    if (request) {
        request->client = client;
        snprintf(request->method, sizeof request->method, "%s", method);
        gc_error_set(&request->err, GC_ERR_INVALID, "the request has not been sent");
    } else if (client) {
        (void)gc_fail_memory(&client->err);
    }
    return request;
}

static bool is_shared_output(const struct setting *setting)
{
    return setting->borrowed && !setting->data;
}

static void forget_result(gc_request *request)
{
    while (request->fetch_count > 0)
        gc_request_free(request->fetches[--request->fetch_count]);
    if (request->zone)
        msgpack_zone_free(MOVE(request->zone));
}

static void forget_shared_outputs(gc_request *request)
{
    int kept = 0;
    for (EACH_SETTING(setting, request)) {
        if (is_shared_output(setting))
            gc_shared_free(request->client, setting->borrowed);
        else
            request->settings[kept++] = *setting;
    }
    while (request->setting_count > kept)
        request->settings[--request->setting_count] = (struct setting){0};
}

void gc_request_free(gc_request *request)
{
    if (!request)
        return;
    gc_cancel(request);
    client_await(request);
    forget_result(request);
    for (EACH_SETTING(setting, request)) {
        gc_pack_fini(&setting->packed);
        gc_shared_free(request->client, setting->borrowed);
    }
    free(request);
}

void gc_cancel(gc_request *request)
{
    if (request && request->waiting)
        client_tell(request->client, "cancel", "id", request->id);
}

static int pack_array(gc_client *client, struct setting *setting, struct gc_pack *args,
                      bool dry_run)
{
    struct gc_array array = {{GC_INLINE, .data = setting->data}, setting->layout};
    const uint64_t size = gc_layout_bytes(&array.layout);
    const void *shared = setting->data;
    int rc = shared_place(client, shared, &array.place);
    if (rc == 0 && size >= SHARED_FROM_BYTES) {
        if (!setting->borrowed && !(setting->borrowed = gc_shared_alloc(client, size)))
            return client->err.code;
        if (!dry_run)
            memcpy(setting->borrowed, setting->data, size);
        rc = shared_place(client, shared = setting->borrowed, &array.place);
    }
    if (rc > 0 && !dry_run)
        rc = shared_copy(client, shared, size, true);
    gc_pack_map(args, setting->name);
    gc_array_pack(args, &array);
    gc_pack_end(args);
    return rc < 0 ? rc : 0;
}

static int pack_group(gc_request *request, const char *group, struct gc_pack *args, bool dry_run)
{
    int rc = 0, members = 0;
    for (EACH_SETTING(setting, request)) {
        if (rc < 0 || strcmp(setting->group, group) != 0)
            continue;
        if (*group && members++ == 0)
            gc_pack_map(args, group);
        struct gc_place place;
        if (setting->data) {
            rc = pack_array(request->client, setting, args, dry_run);
        } else if (!setting->borrowed) {
            if (!dry_run || strcmp(setting->name, "dry_run") != 0)
                gc_pack_packed(args, setting->name, &setting->packed);
        } else if ((rc = shared_place(request->client, setting->borrowed, &place)) > 0) {
            gc_pack_map(args, setting->name);
            gc_pack_uint(args, "region", place.region);
            gc_pack_end(args);
        }
    }
    if (members)
        gc_pack_end(args);
    return rc < 0 ? rc : 0;
}

static int send_request(gc_request *request, bool dry_run)
{
    static const char *const groups[] = {"", "args", "inputs", "into", "knobs"};
    gc_client *client = request->client;
    if (request->waiting)
        return gc_fail(&client->err, GC_ERR_INVALID, "the request is under way");
    forget_result(request);
    int rc = request->bad_setting.code;
    if (rc < 0)
        client->err = request->bad_setting;
    else
        rc = gc_client_connect(client);

    struct gc_pack args = {0};
    gc_pack_map(&args, NULL);
    for (size_t i = 0; i < COUNT_OF(groups) && rc == 0; i++)
        rc = pack_group(request, groups[i], &args, dry_run);
    if (dry_run)
        gc_pack_bool(&args, "dry_run", true);
    gc_pack_end(&args);
    request->is_forwarded = client->is_forwarded;
    if (rc == 0)
        rc = client_send(client, request, request->method, &args, -1);
    gc_pack_fini(&args);
    if (rc < 0)
        request->err = client->err;
    return rc;
}

int gc_send(gc_request *request)
{
    if (request && !request->waiting)
        forget_shared_outputs(request);
    return request && send_request(request, false) == 0 ? 0 : -1;
}

/* An output that was too large for the reply has stayed in the daemon, for this to get and drop. */
static void fetch_spilled(gc_request *request, gc_value *output)
{
    gc_request *get = gc_request_new(request->client, "get"),
               *drop = gc_request_new(request->client, "drop");
    gc_set_text(get, "name", gc_text(gc_get(output, "name")));
    gc_set_text(drop, "name", gc_text(gc_get(output, "name")));
    const gc_value *array = request->err.code ? NULL : gc_get(gc_call(get), "array");
    if (array) {
        output->items = array->items;
        output->length = array->length;
    } else if (!request->err.code) {
        request->err = request->client->err;
    }
    request->fetches[request->fetch_count++] = get;
    gc_call(drop);
    gc_request_free(drop);
}

const gc_value *gc_wait(gc_request *request)
{
    if (!request)
        return NULL;
    client_await(request);
    const size_t members = request->err.code ? 0 : gc_length(&request->result);
    for (size_t i = 0; i < members && request->fetch_count < GC_MAX_OUTPUTS; i++)
        if (gc_int(gc_get(gc_at(&request->result, i), "spilled")))
            fetch_spilled(request, &request->result.items[i]);
    if (request->err.code) {
        request->client->err = request->err;
        return NULL;
    }
    /* An output that came through shared memory reads like any other. */
    for (EACH_SETTING(setting, request)) {
        gc_value *output = (gc_value *)gc_get(&request->result, setting->name);
        if (!is_shared_output(setting) || gc_type_of(output) != GC_MAP || gc_get(output, "data"))
            continue;
        if (request->is_forwarded && shared_copy(request->client, setting->borrowed,
                                                 gc_layout_bytes(&setting->layout), false) < 0)
            return NULL;
        output->items[output->length++] =
            (gc_value){GC_BYTES, .length = gc_layout_bytes(&setting->layout), .key = "data",
                       .bytes = setting->borrowed};
    }
    return &request->result;
}

/* Asks for the outputs' shapes, and points the large ones at shared memory. Returns how many,
 * or -1 with the client's error set. */
static int share_large_outputs(gc_request *request)
{
    const gc_value *shapes = send_request(request, true) == 0 ? gc_wait(request) : NULL;
    int count = shapes ? 0 : -1;
    for (size_t i = 0; i < gc_length(shapes); i++) {
        const gc_value *output = gc_at(shapes, i), *shape = gc_get(output, "shape");
        const char *dtype = gc_text(gc_get(output, "dtype"));
        struct gc_layout layout = {.ndim = (int)min_u64(gc_length(shape), GC_MAX_DIMS)};
        while (dtype && layout.dtype < GC_FLOAT64 &&
               strcmp(dtype, gc_dtype_names[layout.dtype]) != 0)
            layout.dtype++;
        for (int axis = 0; axis < layout.ndim; axis++)
            layout.shape[axis] = gc_uint(gc_at(shape, (size_t)axis));
        if (gc_get(output, "name") || gc_layout_bytes(&layout) < SHARED_FROM_BYTES)
            continue;
        void *memory = gc_shared_alloc(request->client, gc_layout_bytes(&layout));
        struct setting *setting = memory ? request_setting(request, "into", output->key) : NULL;
        if (!setting)
            return -1;
        setting->layout = layout;
        setting->borrowed = memory;
        count++;
    }
    return count;
}

const gc_value *gc_call(gc_request *request)
{
    const gc_value *result = gc_send(request) == 0 ? gc_wait(request) : NULL;
    if (result || !request || request->err.code != GC_ERR_TOO_LARGE)
        return result;
    /* It may only have been too large for a message, which is refused before any work. */
    const struct gc_error refusal = request->err;
    const int shared = share_large_outputs(request);
    if (shared > 0)
        return send_request(request, false) == 0 ? gc_wait(request) : NULL;
    if (shared == 0 || request->client->err.code != GC_ERR_TOO_LARGE)
        request->client->err = refusal;
    request->err = request->client->err;
    return NULL;
}
