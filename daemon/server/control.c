#include "daemon/server/control.h"

#include "daemon/server/attach.h"
#include "daemon/store/prepared.h"

#include <assert.h>

static int start_hello(struct request *request, struct gc_pack *reply, struct gc_error *err)
{
    gc_pack_uint(reply, "protocol", GC_PROTOCOL);
    gc_pack_text(reply, "version", GC_VERSION);
    return 0;
}

static void describe_variant(const struct variant *variant, struct gc_pack *reply)
{
    gc_pack_map(reply, NULL);
    gc_pack_text(reply, "name", variant->name);
    gc_pack_text(reply, "help", variant->help);
    gc_pack_map(reply, "knobs");
    for (int i = 0; i < MAX_KNOBS && variant->knobs[i].name; i++) {
        int count = 0;
        while (count < MAX_KNOB_VALUES && variant->knobs[i].values[count])
            count++;
        gc_pack_uints(reply, variant->knobs[i].name, variant->knobs[i].values, count);
    }
    gc_pack_end(reply);
    gc_pack_end(reply);
}

static void describe_method(const struct gc_method *method, struct gc_pack *reply)
{
    const struct op *op = op_for(method);
    gc_pack_map(reply, NULL);
    gc_pack_text(reply, "name", method->name);
    gc_pack_text(reply, "help", method->help);
    gc_pack_list(reply, "arguments");
    gc_fields_describe(method->fields, reply);
    if (method->is_job)
        gc_fields_describe(gc_job_fields, reply);
    gc_pack_end(reply);
    gc_pack_list(reply, "outputs");
    for (const char *const *output = method->outputs; *output; output++)
        gc_pack_text(reply, NULL, *output);
    gc_pack_end(reply);
    gc_pack_list(reply, "variants");
    for (int i = 0; op && op->family->variants[i]; i++)
        describe_variant(op->family->variants[i], reply);
    gc_pack_end(reply);
    gc_pack_end(reply);
}

static int start_describe(struct request *request, struct gc_pack *reply, struct gc_error *err)
{
    gc_pack_list(reply, "methods");
    for (const struct gc_method *const *method = gc_methods; *method; method++)
        describe_method(*method, reply);
    gc_pack_end(reply);
    return 0;
}

static void describe_device(const struct server *server, const struct device *device,
                            struct gc_pack *reply)
{
    const struct pool_usage usage = pool_usage(device);
    const struct load load = scheduler_load(server->scheduler, device);
    const struct profile *profile = scheduler_profile(server->scheduler, device);
    gc_pack_map(reply, NULL);
    gc_pack_text(reply, "id", device->id);
    gc_pack_text(reply, "kind", device->is_gpu ? "gpu" : "cpu");
    gc_pack_text(reply, "name", device->name);
    gc_pack_text(reply, "platform", device->platform);
    gc_pack_text(reply, "driver", device->driver);
    gc_pack_uint(reply, "compute_units", device->compute_units);
    gc_pack_text(reply, "uuid", device->uuid[0] ? device->uuid : NULL);
    gc_pack_bool(reply, "float64", device->has_fp64);
    gc_pack_uint(reply, "memory_bytes", device->memory_bytes);
    gc_pack_uint(reply, "max_array_bytes", device->max_buffer_bytes);
    gc_pack_uint(reply, "budget_bytes", device->budget_bytes);
    gc_pack_uint(reply, "used_bytes", usage.used_bytes);
    gc_pack_uint(reply, "peak_bytes", usage.peak_bytes);
    gc_pack_uint(reply, "jobs", load.waiting + load.running);
    if (profile->ceilings.known) {
        gc_pack_map(reply, "ceilings");
        for (int i = 0; i < CEILING_NAMED_COUNT; i++)
            gc_pack_real(reply, ceiling_names[i], profile->ceilings.values[i]);
        gc_pack_end(reply);
    } else {
        gc_pack_nil(reply, "ceilings");
    }
    checks_pack(&profile->checks, reply);
    gc_pack_end(reply);
}

static int start_devices(struct request *request, struct gc_pack *reply, struct gc_error *err)
{
    const struct server *server = request->conn->server;
    gc_pack_list(reply, "devices");
    for (int i = 0; i < server->devices->count; i++)
        describe_device(server, server->devices->list[i], reply);
    gc_pack_end(reply);
    return 0;
}

static int prepare_list(struct request *request, struct gc_error *err)
{
    claims_add(&request->claims, (struct claim){.name = ""});
    return 0;
}

struct listing {
    const struct conn *conn;
    struct gc_pack *reply;
};

static void list_array(const struct named_array *entry, void *context)
{
    const struct listing *listing = context;
    const struct devices *devices = listing->conn->server->devices;
    struct gc_pack *reply = listing->reply;
    const bool is_own = entry->owner == listing->conn->user;
    char name[GC_LOGIN_SIZE + GC_NAME_SIZE];
    snprintf(name, sizeof name, "%s%s%s", is_own ? "" : entry->owner->login, is_own ? "" : ":",
             entry->name);
    int at = 0;
    while (at < devices->count && !array_is_on(entry->array, devices->list[at]))
        at++;
    gc_pack_map(reply, NULL);
    gc_pack_text(reply, "name", name);
    gc_layout_pack(reply, &entry->array->layout);
    gc_pack_uint(reply, "bytes", gc_layout_bytes(&entry->array->layout));
    gc_pack_uint(reply, "prepared_bytes", prepared_bytes(entry->array));
    gc_pack_text(reply, "device", at < devices->count ? devices->list[at]->id : "host");
    gc_pack_bool(reply, "keep", entry->keep);
    gc_pack_bool(reply, "shared", entry->shared);
    gc_pack_bool(reply, "temporary", entry->temporaries != NULL);
    gc_pack_end(reply);
}

static int start_list(struct request *request, struct gc_pack *reply, struct gc_error *err)
{
    const struct conn *conn = request->conn;
    gc_pack_list(reply, "arrays");
    names_visit(&conn->server->names, conn->user, list_array, &(struct listing){conn, reply});
    gc_pack_end(reply);
    return 0;
}

static int prepare_drop(struct request *request, struct gc_error *err)
{
    claims_add(&request->claims, (struct claim){.name = request->args.drop.name, .writes = true});
    return 0;
}

static int start_cancel(struct request *request, struct gc_pack *reply, struct gc_error *err)
{
    struct request *target;
    TAILQ_FOREACH (target, &request->conn->requests, link)
        if (target != request && target->id == (uint64_t)request->args.cancel.id)
            break;
    /* No error for one that has ended: its reply and this request may have crossed. */
    gc_pack_bool(reply, "found", target && request_stop(target, GC_ERR_CANCELLED));
    return 0;
}

static int start_shutdown(struct request *request, struct gc_pack *reply, struct gc_error *err)
{
    server_drain(request->conn->server);
    return 0;
}

static const struct handler *const handlers[] = {
    &(const struct handler){&gc_method_hello, NULL, start_hello},
    &(const struct handler){&gc_method_describe, NULL, start_describe},
    &(const struct handler){&gc_method_devices, NULL, start_devices},
    &(const struct handler){&gc_method_list, prepare_list, start_list},
    &(const struct handler){&gc_method_drop, prepare_drop, disk_writer_drop},
    &(const struct handler){&gc_method_stats, NULL, stats_reply},
    &(const struct handler){&gc_method_cancel, NULL, start_cancel},
    &(const struct handler){&gc_method_shutdown, NULL, start_shutdown},
    &attach_handler,
    &detach_handler,
    &write_handler,
    &read_handler,
};

const struct handler *control_handler(const struct gc_method *method)
{
    size_t i = 0;
    while (i < COUNT_OF(handlers) && handlers[i]->method != method)
        i++;
    assert(i < COUNT_OF(handlers));
    return handlers[i];
}
