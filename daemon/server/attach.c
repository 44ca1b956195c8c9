#include "daemon/server/attach.h"

#include <inttypes.h>

struct attachment {
    LIST_ENTRY(attachment) link;
    uint64_t id;
    struct region *region;
    uv_work_t work;
    struct request *request; /* until it is mapped */
    struct gc_error err;
};

static void unmap(uv_work_t *work)
{
    region_unref(((struct attachment *)work->data)->region);
}

static void on_unmapped(uv_work_t *work, int status)
{
    free(work->data);
}

static void release(struct conn *conn, struct attachment *attachment)
{
    LIST_REMOVE(attachment, link);
    conn->attachment_count--;
    conn->server->region_bytes -= attachment->region->size_bytes;
    conn->user->region_bytes -= attachment->region->size_bytes;
    uv_queue_work(&conn->server->loop, &attachment->work, unmap, on_unmapped);
}

void attach_release_all(struct conn *conn)
{
    while (!LIST_EMPTY(&conn->attachments))
        release(conn, LIST_FIRST(&conn->attachments));
}

static void map(uv_work_t *work)
{
    struct attachment *attachment = work->data;
    region_map(attachment->region, &attachment->err);
}

static void on_mapped(uv_work_t *work, int status)
{
    struct attachment *attachment = work->data;
    struct request *request = MOVE(attachment->request);
    const struct gc_error err = attachment->err;
    struct gc_pack reply = {0};
    gc_pack_reply(&reply, request->id);
    gc_pack_uint(&reply, "region", attachment->id);
    gc_pack_reply_end(&reply);
    if (err.code)
        release(request->conn, attachment);
    request_end(request, &reply, &err);
}

static int prepare_attach(struct request *request, struct gc_error *err)
{
    const struct gc_attach_args *args = &request->args.attach;
    if (args->device[0] && (request->fd < 0 || args->size == GC_UNSET))
        return gc_fail(err, GC_ERR_INVALID, "GPU memory needs a descriptor and a size");
    if (!args->device[0] && (request->fd < 0) == (args->size == GC_UNSET))
        return gc_fail(err, GC_ERR_INVALID,
                       "attach needs a memfd, sent as SCM_RIGHTS with the request, or else a size");
    claims_add(&request->claims,
               (struct claim){.region = ++request->conn->last_region_id, .writes = true});
    return 0;
}

/* A memfd costs its sender nothing until it is touched, so it is charged at its declared size. */
static int check_room(const struct conn *conn, const struct region *region, struct gc_error *err)
{
    const struct server *server = conn->server;
    const uint64_t limit = server->config.region_limit == CONFIG_AUTO
                               ? uv_get_total_memory() / 4 * 3
                               : server->config.region_limit;
    if (conn->attachment_count == MAX_REGIONS)
        return gc_fail(err, GC_ERR_TOO_LARGE, "a connection holds at most %d regions; detach one",
                       MAX_REGIONS);
    if (server->region_bytes + region->size_bytes > limit)
        return gc_fail(err, GC_ERR_TOO_LARGE,
                       "a region of %s does not fit: %s of the region_limit of %s is attached",
                       gc_size_text(region->size_bytes).text,
                       gc_size_text(server->region_bytes).text, gc_size_text(limit).text);
    if (conn->user->region_bytes + region->size_bytes > server->config.region_quota)
        return gc_fail(
            err, GC_ERR_TOO_LARGE,
            "a region of %s does not fit: you have attached %s of the region_quota of %s",
            gc_size_text(region->size_bytes).text, gc_size_text(conn->user->region_bytes).text,
            gc_size_text(server->config.region_quota).text);
    return 0;
}

static int find_importer(const struct devices *devices, const struct gc_attach_args *args,
                         struct device **out, struct gc_error *err)
{
    for (int i = 0; i < devices->count; i++) {
        const struct device *device = *out = devices->list[i];
        if (strcmp(device->id, args->device) != 0)
            continue;
        if (!device->uuid[0])
            return gc_fail(err, GC_ERR_UNSUPPORTED, "%s cannot import memory", device->id);
        if ((uint64_t)args->size > device->max_buffer_bytes)
            return gc_fail(err, GC_ERR_TOO_LARGE, "the largest region that %s can hold is %s",
                           device->id, gc_size_text(device->max_buffer_bytes).text);
        return 0;
    }
    return gc_fail(err, GC_ERR_NOT_FOUND, "there is no device '%s'", args->device);
}

static int make_region(struct request *request, struct region **out, struct gc_error *err)
{
    const struct gc_attach_args *args = &request->args.attach;
    struct device *device = NULL;
    const int rc =
        args->device[0] ? find_importer(request->conn->server->devices, args, &device, err) : 0;
    if (rc < 0)
        return rc;
    const int fd = request->fd;
    request->fd = -1;
    return device   ? region_on_device(fd, device, args->size, out, err)
           : fd < 0 ? region_of_size(args->size, out, err)
                    : region_new(fd, out, err);
}

static int start_attach(struct request *request, struct gc_pack *reply, struct gc_error *err)
{
    struct conn *conn = request->conn;
    AUTO_FREE struct attachment *attachment = calloc(1, sizeof *attachment);
    if (!attachment)
        return gc_fail_memory(err);
    if (make_region(request, &attachment->region, err) < 0)
        return err->code;
    if (check_room(conn, attachment->region, err) < 0) {
        region_unref(attachment->region);
        return err->code;
    }
    attachment->id = request->claims.list[0].region;
    attachment->request = request;
    attachment->work.data = attachment;
    LIST_INSERT_HEAD(&conn->attachments, attachment, link);
    conn->attachment_count++;
    conn->server->region_bytes += attachment->region->size_bytes;
    conn->user->region_bytes += attachment->region->size_bytes;
    uv_queue_work(&conn->server->loop, &MOVE(attachment)->work, map, on_mapped);
    return REQUEST_PENDING;
}

static struct attachment *find(const struct conn *conn, uint64_t id, struct gc_error *err)
{
    struct attachment *attachment;
    LIST_FOREACH (attachment, &conn->attachments, link)
        if (attachment->id == id && !attachment->request)
            return attachment;
    gc_error_set(err, GC_ERR_NOT_FOUND, "this connection has no region %" PRIu64, id);
    return NULL;
}

static int claim_region(struct request *request, struct gc_error *err)
{
    claims_add(&request->claims, (struct claim){.region = request->args.region.region,
                                                .writes = request->method != &gc_method_read});
    return 0;
}

static int start_detach(struct request *request, struct gc_pack *reply, struct gc_error *err)
{
    struct attachment *attachment = find(request->conn, request->args.region.region, err);
    if (!attachment)
        return err->code;
    release(request->conn, attachment);
    return 0;
}

static int find_bytes(const struct conn *conn, const struct gc_place *place, uint64_t size_bytes,
                      struct region **out, struct gc_error *err)
{
    const struct attachment *attachment = find(conn, place->region, err);
    if (!attachment)
        return GC_ERR_NOT_FOUND;
    const uint64_t region_bytes = attachment->region->size_bytes;
    if (place->offset > region_bytes || size_bytes > region_bytes - place->offset)
        return gc_fail(err, GC_ERR_INVALID,
                       "%" PRIu64 " bytes at offset %" PRIu64 " run past the end of region %" PRIu64
                       ", which has %" PRIu64,
                       size_bytes, place->offset, place->region, region_bytes);
    *out = attachment->region;
    return 0;
}

int attach_resolve(const struct conn *conn, const struct gc_place *place, uint64_t size_bytes,
                   struct region **out, struct gc_error *err)
{
    if (find_bytes(conn, place, size_bytes, out, err) < 0)
        return err->code;
    region_ref(*out);
    return 0;
}

/* A piece is short enough to be copied on the loop thread. */
static int start_copy(struct request *request, struct gc_pack *reply, struct gc_error *err)
{
    const struct gc_region_args *args = &request->args.region;
    const bool writes = request->method == &gc_method_write;
    const uint64_t size_bytes = writes ? args->data.length : (uint64_t)args->size;
    const struct gc_place place = {GC_IN_REGION, .region = args->region, .offset = args->offset};
    struct region *region;
    if (size_bytes > GC_MAX_PIECE_BYTES)
        return gc_fail(err, GC_ERR_INVALID, "data has %s, and a piece is at most %s",
                       gc_size_text(size_bytes).text, gc_size_text(GC_MAX_PIECE_BYTES).text);
    if (find_bytes(request->conn, &place, size_bytes, &region, err) < 0)
        return err->code;
    if (region->device)
        return gc_fail(err, GC_ERR_INVALID, "the region is GPU memory; use put or get");
    if (writes && !region->writable)
        return gc_fail(err, GC_ERR_INVALID, "the region is read-only");
    if (writes) {
        memcpy(region->base + place.offset, args->data.start, size_bytes);
        return 0;
    }
    if (conn_reserve(request->conn, size_bytes, err) < 0)
        return err->code;
    request->reply_bytes = size_bytes;
    gc_pack_bytes(reply, "data", region->base + place.offset, size_bytes);
    return 0;
}

const struct handler attach_handler = {&gc_method_attach, prepare_attach, start_attach};
const struct handler detach_handler = {&gc_method_detach, claim_region, start_detach};
const struct handler write_handler = {&gc_method_write, claim_region, start_copy};
const struct handler read_handler = {&gc_method_read, claim_region, start_copy};
