#include "daemon/server/keeper.h"

#include "daemon/server/request.h"

#define MAX_KEPT 16384 /* each is a mapping, and Linux allows a process 65530 */

static void start_first(struct server *server);

void keeper_init(struct server *server)
{
    STAILQ_INIT(&server->keeper.line);
    kept_open(&server->keeper.kept, server->config.state_dir, &server->store, &server->names);
}

static const struct named_array *own(const struct request *request, const char *name)
{
    return names_lookup(&request->conn->server->names, request->conn->user, name);
}

static bool is_put(const struct request *request)
{
    return request->method == &gc_method_put;
}

static uint64_t user_quota(const struct server *server)
{
    if (server->config.user_quota != CONFIG_AUTO)
        return server->config.user_quota;
    uint64_t bytes = server->store.spill_limit_bytes;
    for (int i = 0; i < server->devices->count; i++)
        bytes += server->devices->list[i]->budget_bytes / 2; /* the rest is for jobs to work in */
    return bytes;
}

static int check_keeping(const struct request *request, struct gc_error *err)
{
    const struct server *server = request->conn->server;
    if (server->keeper.kept.obstacle.code)
        return gc_fail(err, GC_ERR_UNSUPPORTED, "arrays cannot be kept: %s",
                       server->keeper.kept.obstacle.message);
    const struct named_array *replaced = own(request, request->args.put.name);
    if (!(replaced && replaced->keep) && server->names.kept_count >= MAX_KEPT)
        return gc_fail(err, GC_ERR_TOO_LARGE, "the daemon keeps at most %d arrays; drop some",
                       MAX_KEPT);
    return 0;
}

int keeper_check(const struct request *request, struct gc_error *err)
{
    const struct server *server = request->conn->server;
    const uint64_t held_bytes = request->conn->user->array_bytes;
    uint64_t added_bytes = 0, freed_bytes = 0, added_names = 0;
    if (is_put(request) && request->args.put.keep && check_keeping(request, err) < 0)
        return err->code;
    for (int i = 0; i < GC_MAX_OUTPUTS; i++) {
        const struct gc_array *output = &request->job->outputs[i].wire;
        if (output->place.form != GC_NAMED)
            continue;
        const struct named_array *old = own(request, output->place.name);
        if (old && (old->keep || old->shared) && !is_put(request))
            return gc_fail(err, GC_ERR_DENIED, "'%s' is %s, so only put replaces it", old->name,
                           old->keep ? "kept" : "shared");
        added_bytes += gc_layout_bytes(&output->layout);
        freed_bytes += old ? gc_layout_bytes(&old->array->layout) : 0;
        added_names += !old;
    }
    if (added_bytes > freed_bytes && held_bytes + added_bytes - freed_bytes > user_quota(server))
        return gc_fail(err, GC_ERR_TOO_LARGE,
                       "%s more does not fit: you hold %s of the user_quota of %s; drop arrays",
                       gc_size_text(added_bytes - freed_bytes).text, gc_size_text(held_bytes).text,
                       gc_size_text(user_quota(server)).text);
    if (server->names.count + added_names > MAX_NAMES)
        return gc_fail(err, GC_ERR_TOO_LARGE, "the daemon holds at most %d arrays; drop some",
                       MAX_NAMES);
    return 0;
}

static struct named_array binding_of(const struct request *request, int output)
{
    const struct operand *operand = &request->job->outputs[output];
    struct named_array binding = {request->conn->user, .array = operand->array,
                                  .keep = is_put(request) && request->args.put.keep,
                                  .shared = is_put(request) && request->args.put.shared};
    memcpy(binding.name, operand->wire.place.name, GC_NAME_SIZE);
    return binding;
}

/* On libuv's thread pool. */
static void change_disk(uv_work_t *work)
{
    struct keeper *keeper = work->data;
    const struct named_array *entry = &keeper->entry;
    if (entry->shared)
        user_look_up(entry->owner->id, keeper->login);
    if (keeper->err.code == 0 && entry->keep)
        kept_write(&keeper->kept, entry, keeper->was_kept, &keeper->err);
    else if (keeper->err.code == 0 && keeper->was_kept)
        kept_remove(&keeper->kept, entry, &keeper->err);
}

static void on_disk_changed(uv_work_t *work, int status)
{
    struct server *server = work->loop->data;
    struct keeper *keeper = &server->keeper;
    struct request *request = STAILQ_FIRST(&keeper->line);
    struct gc_error err = keeper->err;
    struct gc_pack dropped = {0};
    memcpy(keeper->entry.owner->login, keeper->login, GC_LOGIN_SIZE);
    if (err.code == 0 && request->job) {
        names_bind(&server->names, &keeper->entry, 1, &err);
    } else if (err.code == 0 &&
               names_drop(&server->names, keeper->entry.owner, keeper->entry.name, &err) == 0) {
        gc_pack_reply(&dropped, request->id);
        gc_pack_reply_end(&dropped);
    }
    scheduler_tidy(server->scheduler);
    STAILQ_REMOVE_HEAD(&keeper->line, keeper_link);
    start_first(server);
    request_end(request, request->job ? &request->job->reply : &dropped, &err);
}

static void start_first(struct server *server)
{
    struct keeper *keeper = &server->keeper;
    const struct request *request = STAILQ_FIRST(&keeper->line);
    if (!request)
        return;
    keeper->err.code = 0;
    if (request->job) {
        keeper->entry = binding_of(request, 0);
        keeper_check(request, &keeper->err);
    } else {
        keeper->entry = (struct named_array){request->conn->user};
        memcpy(keeper->entry.name, request->args.drop.name, GC_NAME_SIZE);
    }
    const struct named_array *old = own(request, keeper->entry.name);
    keeper->was_kept = old && old->keep;
    memcpy(keeper->login, keeper->entry.owner->login, GC_LOGIN_SIZE);
    keeper->work.data = keeper;
    uv_queue_work(&server->loop, &keeper->work, change_disk, on_disk_changed);
}

static void join_line(struct request *request)
{
    struct server *server = request->conn->server;
    request->past_stopping = true;
    STAILQ_INSERT_TAIL(&server->keeper.line, request, keeper_link);
    if (STAILQ_FIRST(&server->keeper.line) == request)
        start_first(server);
}

void keeper_bind(struct request *request)
{
    struct server *server = request->conn->server;
    struct job *job = request->job;
    struct named_array bindings[GC_MAX_OUTPUTS];
    int count = 0;
    for (int i = 0; i < GC_MAX_OUTPUTS && job->err.code == 0; i++)
        if (job->outputs[i].array)
            bindings[count++] = binding_of(request, i);
    const struct named_array *old = count ? own(request, bindings->name) : NULL;
    if (count && is_put(request) && (bindings->keep || bindings->shared || (old && old->keep))) {
        join_line(request);
        return;
    }
    if (count && keeper_check(request, &job->err) == 0)
        names_bind(&server->names, bindings, count, &job->err);
    request_end(request, &job->reply, &job->err);
}

int keeper_drop(struct request *request, struct gc_pack *reply, struct gc_error *err)
{
    struct server *server = request->conn->server;
    const struct named_array *entry = own(request, request->args.drop.name);
    if (entry && entry->keep) {
        join_line(request);
        return REQUEST_PENDING;
    }
    const int rc = names_drop(&server->names, request->conn->user, request->args.drop.name, err);
    scheduler_tidy(server->scheduler);
    return rc;
}
