/* Memory shared with the daemon. Regions are reused, since making and pinning one is slow. */
#include "client/lib/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define MOST_IDLE 8

static void destroy(gc_client *client, struct shared *shared)
{
    if (shared->region)
        client_tell(client, "detach", "region", shared->region);
    LIST_REMOVE(shared, link);
    munmap(shared->base, shared->size_bytes);
    close(shared->fd);
    free(shared);
}

void shared_free_all(gc_client *client)
{
    for (struct shared *shared = LIST_FIRST(&client->shared), *next; shared; shared = next) {
        next = LIST_NEXT(shared, link);
        destroy(client, shared);
    }
}

static struct shared *create(gc_client *client, size_t size_bytes)
{
    struct shared *shared = malloc(sizeof *shared);
    const int fd = memfd_create("gcompute", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *base = MAP_FAILED;
    if (shared && fd >= 0 && ftruncate(fd, (off_t)size_bytes) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        base = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    if (base == MAP_FAILED) {
        gc_error_set(&client->err, GC_ERR_TOO_LARGE, "cannot make %s of shared memory: %s",
                     gc_size_text(size_bytes).text, strerror(errno));
        if (fd >= 0)
            close(fd);
        free(shared);
        return NULL;
    }
    *shared = (struct shared){.fd = fd, .base = base, .size_bytes = size_bytes};
    LIST_INSERT_HEAD(&client->shared, shared, link);
    return shared;
}

void *gc_shared_alloc(gc_client *client, size_t size_bytes)
{
    struct shared *shared, *oldest = NULL;
    int idle = 0;
    LIST_FOREACH (shared, &client->shared, link) {
        if (shared->in_use)
            continue;
        if (shared->size_bytes >= size_bytes && shared->size_bytes / 2 <= size_bytes)
            break;
        oldest = shared;
        idle++;
    }
    if (!shared && idle >= MOST_IDLE)
        destroy(client, oldest);
    if (!shared && !(shared = create(client, max_u64(size_bytes, 1))))
        return NULL;
    shared->in_use = true;
    return shared->base;
}

static struct shared *holding(const gc_client *client, const void *data)
{
    struct shared *shared;
    LIST_FOREACH (shared, &client->shared, link)
        if ((uintptr_t)data - (uintptr_t)shared->base < shared->size_bytes)
            break;
    return shared;
}

void gc_shared_free(gc_client *client, void *memory)
{
    struct shared *shared = holding(client, memory);
    if (shared)
        shared->in_use = false;
}

static int attach(gc_client *client, struct shared *shared)
{
    struct gc_pack args = {0};
    gc_pack_map(&args, NULL);
    if (client->is_forwarded)
        gc_pack_uint(&args, "size", shared->size_bytes);
    gc_request *request =
        client_ask(client, "attach", &args, client->is_forwarded ? -1 : shared->fd);
    shared->region = gc_uint(gc_get(gc_wait(request), "region"));
    gc_request_free(request);
    if (!shared->region && client->err.code == GC_ERR_INVALID && !client->is_forwarded) {
        client->is_forwarded = true;
        return attach(client, shared);
    }
    return shared->region ? 0 : client->err.code;
}

int shared_place(gc_client *client, const void *data, struct gc_place *place)
{
    struct shared *shared = holding(client, data);
    if (!shared)
        return 0;
    if (!shared->region && attach(client, shared) < 0)
        return client->err.code;
    *place = (struct gc_place){GC_IN_REGION, .region = shared->region,
                               .offset = (uint64_t)((const char *)data - shared->base)};
    return 1;
}

int shared_copy(gc_client *client, const void *data, uint64_t size_bytes, bool to_daemon)
{
    const struct shared *shared = holding(client, data);
    if (!shared->region)
        return gc_fail(&client->err, GC_ERR_UNREACHABLE, "the daemon hung up");
    const uint64_t start = (uint64_t)((const char *)data - shared->base);
    const uint64_t end = start + min_u64(size_bytes, shared->size_bytes - start);
    bool is_whole = true;
    for (uint64_t at = start; client->is_forwarded && is_whole && at < end;
         at += GC_MAX_PIECE_BYTES) {
        const uint64_t size = min_u64(end - at, GC_MAX_PIECE_BYTES);
        struct gc_pack args = {0};
        gc_pack_map(&args, NULL);
        gc_pack_uint(&args, "region", shared->region);
        gc_pack_uint(&args, "offset", at);
        if (to_daemon)
            gc_pack_bytes(&args, "data", shared->base + at, size);
        else
            gc_pack_uint(&args, "size", size);
        gc_request *request = client_ask(client, to_daemon ? "write" : "read", &args, -1);
        const gc_value *result = gc_wait(request), *piece = gc_get(result, "data");
        is_whole = result != NULL;
        if (gc_bytes(piece))
            memcpy(shared->base + at, gc_bytes(piece), min_u64(gc_length(piece), size));
        gc_request_free(request);
    }
    return is_whole ? 0 : client->err.code;
}
