/* The connection: finding the daemon, sending messages, and handing replies to their requests. */
#include "client/lib/internal.h"
#include "proto/discovery.h"
#include "proto/frame.h"
#include "proto/unpack.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <unistd.h>

#define READ_BYTES (128 * KIB)

/* Sleeping and waking cost as much as a small job. So with cores to spare, a lone request is polled
 * for this long, if the one before it took no longer. */
#define SPIN_NS 2000000 /* for a reply, if the last came as soon */
#define FEWEST_CORES_TO_SPIN 8

gc_client *gc_client_new(const char *socket_path)
{
    gc_client *client = calloc(1, sizeof *client);
    const char *named = socket_path ? socket_path : getenv("GCOMPUTE_SOCKET");
    if (!client || (named && *named && !(client->path = strdup(named)))) {
        free(client);
        return NULL;
    }
    cpu_set_t cores;
    client->may_spin = sched_getaffinity(0, sizeof cores, &cores) == 0 &&
                       CPU_COUNT(&cores) >= FEWEST_CORES_TO_SPIN;
    client->fd = -1;
    return client;
}

const char *gc_error_code(const gc_client *client)
{
    return gc_code_name(client ? client->err.code : GC_ERR_INTERNAL);
}

const char *gc_error_message(const gc_client *client)
{
    return client ? client->err.message : "out of host memory";
}

static void settle(gc_request *request)
{
    LIST_REMOVE(request, link);
    request->waiting = false;
}

static int disconnect(gc_client *client, const char *reason)
{
    gc_error_set(&client->err, GC_ERR_UNREACHABLE, "%s", reason);
    if (client->fd >= 0) {
        close(client->fd);
        msgpack_unpacker_destroy(&client->unpacker);
    }
    client->fd = -1;
    client->parting.code = 0;
    client->is_forwarded = false;
    while (!LIST_EMPTY(&client->waiting)) {
        LIST_FIRST(&client->waiting)->err = client->err;
        settle(LIST_FIRST(&client->waiting));
    }
    struct shared *shared;
    LIST_FOREACH (shared, &client->shared, link)
        shared->region = 0;
    return GC_ERR_UNREACHABLE;
}

void gc_client_free(gc_client *client)
{
    if (!client)
        return;
    disconnect(client, "closed");
    shared_free_all(client);
    free(client->path);
    free(client);
}

static int open_connection(gc_client *client)
{
    struct gc_error *err = &client->err;
    const int fd = client->path ? gc_connect(client->path, err) : gc_discover(err);
    if (fd == GC_ERR_NOT_FOUND)
        err->code = GC_ERR_UNREACHABLE;
    if (fd < 0)
        return err->code;
    if (!msgpack_unpacker_init(&client->unpacker, READ_BYTES)) {
        close(fd);
        return gc_fail_memory(err);
    }
    client->fd = fd;
    return 0;
}

static bool read_error(const msgpack_object *error, struct gc_error *err)
{
    char code[GC_WORD_SIZE];
    if (error->type != MSGPACK_OBJECT_ARRAY || error->via.array.size != 2 ||
        gc_expect_text(&error->via.array.ptr[0], code, sizeof code, err) < 0 ||
        gc_expect_text(&error->via.array.ptr[1], err->message, sizeof err->message, err) < 0)
        return false;
    err->code = gc_code_from_name(code);
    return true;
}

static void take_reply(gc_request *request, const msgpack_object *error,
                       const msgpack_object *result)
{
    struct gc_error *err = &request->err;
    settle(request);
    if (read_error(error, err))
        request->client->in_doubt |= err->code == GC_ERR_TOO_LARGE || err->code == GC_ERR_BUSY;
    else if (result->type != MSGPACK_OBJECT_MAP)
        gc_error_set(err, GC_ERR_INTERNAL, "the reply is not one of gcomputed's");
    else if (!(request->zone = msgpack_zone_new(4 * KIB)) ||
             !value_copy(&request->result, result, request->zone))
        (void)gc_fail_memory(err);
}

static uint64_t number_in(const msgpack_object *object)
{
    return object && object->type == MSGPACK_OBJECT_POSITIVE_INTEGER ? object->via.u64 : 0;
}

static void take_message(gc_client *client, const msgpack_object *message)
{
    const uint32_t count = message->type == MSGPACK_OBJECT_ARRAY ? message->via.array.size : 0;
    const msgpack_object *parts = message->via.array.ptr, *report = NULL;
    if (count == 3 && gc_text_equals(&parts[1], "progress") &&
        parts[2].type == MSGPACK_OBJECT_ARRAY && parts[2].via.array.size == 1)
        report = parts[2].via.array.ptr;
    const uint64_t id = number_in(count == 4 ? &parts[1] : gc_member(report, "id"));
    gc_request *request;
    LIST_FOREACH (request, &client->waiting, link)
        if (request->id == id)
            break;
    if (request && count == 4)
        take_reply(request, &parts[2], &parts[3]);
    else if (id == 0 && count == 4 && read_error(&parts[2], &client->parting))
        (void)gc_error_prefix(&client->parting, "the daemon hung up");
    else if (request && request->on_progress)
        request->on_progress(request->progress_context, number_in(gc_member(report, "done")),
                             number_in(gc_member(report, "total")));
}

static void receive(gc_client *client, int flags)
{
    msgpack_unpacker *unpacker = &client->unpacker;
    if (!msgpack_unpacker_reserve_buffer(unpacker, READ_BYTES / 4)) {
        disconnect(client, "out of host memory");
        return;
    }
    const ssize_t got = recv(client->fd, msgpack_unpacker_buffer(unpacker),
                             msgpack_unpacker_buffer_capacity(unpacker), flags);
    if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN))
        disconnect(client, client->parting.code ? client->parting.message : "the daemon hung up");
    if (got <= 0)
        return;
    msgpack_unpacker_buffer_consumed(unpacker, (size_t)got);
    msgpack_unpacked message;
    msgpack_unpacked_init(&message);
    msgpack_unpack_return status;
    while ((status = msgpack_unpacker_next(unpacker, &message)) == MSGPACK_UNPACK_SUCCESS)
        take_message(client, &message.data);
    msgpack_unpacked_destroy(&message);
    if (status != MSGPACK_UNPACK_CONTINUE)
        disconnect(client, "what answered on the socket is not gcomputed");
}

void client_await(gc_request *request)
{
    gc_client *client = request->client;
    if (!request->waiting)
        return;
    const uint64_t spin_until_ns = now_ns() + SPIN_NS;
    const bool spins =
        client->was_quick && LIST_FIRST(&client->waiting) == request && !LIST_NEXT(request, link);
    while (request->waiting)
        receive(client, spins && now_ns() < spin_until_ns ? MSG_DONTWAIT : 0);
    client->was_quick = client->may_spin && now_ns() < spin_until_ns;
}

int gc_client_connect(gc_client *client)
{
    /* The daemon hangs up after it refuses a message for its size; only a round trip can tell. */
    if (client->in_doubt) {
        client->in_doubt = false;
        gc_request_free(client_ask(client, "hello", NULL, -1));
    }
    /* A daemon that has restarted since the last request is noticed before anything is sent. */
    struct pollfd state = {client->fd, POLLIN};
    while (client->fd >= 0 && LIST_EMPTY(&client->waiting) && poll(&state, 1, 0) > 0)
        receive(client, 0);
    return client->fd >= 0 || open_connection(client) == 0 ? 0 : -1;
}

static int send_bytes(gc_client *client, const char *bytes, size_t size, int fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
    struct iovec rest = {(char *)bytes, size};
    struct msghdr header = {.msg_iov = &rest, .msg_iovlen = 1};
    if (fd >= 0) {
        header.msg_control = control;
        header.msg_controllen = sizeof control;
        *CMSG_FIRSTHDR(&header) = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(CMSG_FIRSTHDR(&header)), &fd, sizeof fd);
    }
    while (rest.iov_len && client->fd >= 0) {
        const ssize_t sent = sendmsg(client->fd, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
        struct pollfd state = {client->fd, POLLIN | POLLOUT};
        if (sent > 0) {
            rest = (struct iovec){(char *)rest.iov_base + sent, rest.iov_len - (size_t)sent};
            header.msg_controllen = 0;
        } else if (errno == EPIPE || errno == ECONNRESET) {
            while (client->fd >= 0)
                receive(client, 0); /* what the daemon said before it hung up */
        } else if (errno != EAGAIN && errno != EINTR) {
            disconnect(client, "the daemon hung up");
        } else if (poll(&state, 1, -1) > 0 && (state.revents & POLLIN)) {
            receive(client, 0); /* the daemon stops reading from a client that does not read */
        }
    }
    return client->fd >= 0 ? 0 : GC_ERR_UNREACHABLE;
}

int client_send(gc_client *client, gc_request *request, const char *method,
                const struct gc_pack *args, int fd)
{
    if (client->fd < 0)
        return disconnect(client, "the daemon hung up");
    struct gc_pack message = {0};
    gc_pack_list(&message, NULL);
    gc_pack_uint(&message, NULL, GC_REQUEST);
    gc_pack_uint(&message, NULL, ++client->last_id);
    gc_pack_text(&message, NULL, method);
    gc_pack_list(&message, NULL);
    gc_pack_packed(&message, NULL, args);
    gc_pack_end(&message);
    gc_pack_end(&message);
    if (request && !message.failed) {
        request->id = client->last_id;
        request->waiting = true;
        request->err.code = 0;
        LIST_INSERT_HEAD(&client->waiting, request, link);
    }
    const int rc = message.failed ? gc_fail_memory(&client->err)
                                  : send_bytes(client, message.bytes.data, message.bytes.size, fd);
    gc_pack_fini(&message);
    /* A message that was refused halfway has its reply. */
    return rc == GC_ERR_UNREACHABLE && request && request->err.code != rc ? 0 : rc;
}

gc_request *client_ask(gc_client *client, const char *method, struct gc_pack *args, int fd)
{
    struct gc_pack none = {0};
    if (!args)
        gc_pack_map(args = &none, NULL);
    gc_pack_end(args);
    gc_request *request = gc_request_new(client, method);
    if (request && client_send(client, request, method, args, fd) == 0)
        client_await(request);
    else if (request)
        request->err = client->err;
    gc_pack_fini(args);
    return request;
}

void client_tell(gc_client *client, const char *method, const char *key, uint64_t value)
{
    struct gc_pack args = {0};
    gc_pack_map(&args, NULL);
    gc_pack_uint(&args, key, value);
    gc_pack_end(&args);
    client_send(client, NULL, method, &args, -1);
    gc_pack_fini(&args);
}
