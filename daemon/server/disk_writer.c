#include "daemon/server/disk_writer.h"

#include "daemon/log.h"
#include "daemon/server/request.h"

#define MAX_KEPT 16384 /* each is a mapping, and Linux allows a process 65530 */

static void start_first(struct server *server);

void disk_writer_init(struct server *server)
{
    STAILQ_INIT(&server->disk_writer.line);
    server->disk_writer.has_folder = state_is_locked(server->setting.state);
    if (server->disk_writer.has_folder)
        kept_load(&server->setting.state->arrays, &server->store, &server->names);
}

static const struct named_array *own(const struct request *request, const char *name)
{
    return names_lookup(&request->conn->server->names, request->conn->user, name);
}

static bool is_put(const struct request *request)
{
    return request->method == &gc_method_put;
}

/* Whether the array that the request binds is to be kept, as things stand. */
static bool keeps(const struct request *request)
{
    if (!is_put(request) && !request->is_append)
        return false;
    if (is_put(request) && request->args.put.keep != GC_NOT_GIVEN)
        return request->args.put.keep == GC_TRUE;
    const struct named_array *old = own(request, request->into[0].name);
    return old && old->keep;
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
    const struct named_array *replaced = own(request, request->into[0].name);
    if (!(replaced && replaced->keep) && server->names.kept_count >= MAX_KEPT)
        return gc_fail(err, GC_ERR_TOO_LARGE, "the daemon keeps at most %d arrays; drop some",
                       MAX_KEPT);
    return 0;
}

/* The name of an append must still have the array that it added to. */
static int check_extended(const struct request *request, struct gc_error *err)
{
    const struct named_array *now = request->extended ? own(request, request->into[0].name) : NULL;
    if (!request->extended || (now && now->array == request->extended))
        return 0;
    return gc_fail(err, now ? GC_ERR_BUSY : GC_ERR_NOT_FOUND,
                   "'%s' was %s during the append, which added nothing", request->into[0].name,
                   now ? "replaced" : "dropped");
}

int disk_writer_check(const struct request *request, struct gc_error *err)
{
    const struct server *server = request->conn->server;
    const uint64_t held_bytes = request->conn->user->array_bytes;
    uint64_t added_bytes = 0, freed_bytes = 0, added_names = 0;
    bool spills = false;
    if (check_extended(request, err) < 0 || (keeps(request) && check_keeping(request, err) < 0))
        return err->code;
    for (int i = 0; i < GC_MAX_OUTPUTS; i++) {
        const struct gc_array *output = &request->job->outputs[i].wire;
        if (output->place.form != GC_NAMED)
            continue;
        const struct named_array *old = own(request, output->place.name);
        if (old && (old->keep || old->shared) && !is_put(request) && !request->is_append)
            return gc_fail(err, GC_ERR_DENIED, "'%s' is %s, so only put replaces it", old->name,
                           old->keep ? "kept" : "shared");
        if (old && old->keep && request->options.temporary)
            return gc_fail(err, GC_ERR_DENIED, "'%s' is kept, so no temporary array replaces it",
                           old->name);
        added_bytes += gc_layout_bytes(&output->layout);
        freed_bytes += old ? gc_layout_bytes(&old->array->layout) : 0;
        added_names += !old;
        spills |= request->job->outputs[i].is_spilled;
    }
    if (added_bytes > freed_bytes && held_bytes + added_bytes - freed_bytes > user_quota(server))
        return gc_fail(
            err, GC_ERR_TOO_LARGE,
            "%s more does not fit: you hold %s of the user_quota of %s; drop arrays%s",
            gc_size_text(added_bytes - freed_bytes).text, gc_size_text(held_bytes).text,
            gc_size_text(user_quota(server)).text,
            spills ? ", or ask for less: the answer is held as arrays until it is fetched" : "");
    if (server->names.count + added_names > MAX_NAMES)
        return gc_fail(err, GC_ERR_TOO_LARGE, "the daemon holds at most %d arrays; drop some",
                       MAX_NAMES);
    return 0;
}

static struct named_array binding_of(const struct request *request, int output)
{
    const struct operand *operand = &request->job->outputs[output];
    struct named_array binding = {request->conn->user, .array = operand->array,
                                  .keep = keeps(request),
                                  .shared = is_put(request) && request->args.put.shared};
    const struct named_array *old =
        request->is_append ? own(request, operand->wire.place.name) : NULL;
    if (old) {
        binding.shared = old->shared;
        binding.temporaries = old->temporaries;
    }
    if (request->options.temporary || operand->is_spilled)
        binding.temporaries = &request->conn->temporaries;
    memcpy(binding.name, operand->wire.place.name, GC_NAME_SIZE);
    return binding;
}

/* On libuv's thread pool. */
static void change_disk(uv_work_t *work)
{
    struct server *server = work->data;
    struct disk_writer *disk_writer = &server->disk_writer;
    struct state *state = server->setting.state;
    struct named_array *entry = &disk_writer->entry;
    if (disk_writer->err.code)
        return;
    if (entry->shared)
        user_look_up(entry->owner->id, disk_writer->login);
    if (entry->keep) {
        state_announce(state); /* if the folder was taken over, now that its arrays are bound */
        kept_write(&state->arrays, entry, disk_writer->change, &disk_writer->err);
    } else if (disk_writer->change.replaces) {
        kept_remove(&state->arrays, entry, &disk_writer->err);
    }
}

static void end_first(struct server *server, struct gc_pack *reply, const struct gc_error *err)
{
    struct request *request = STAILQ_FIRST(&server->disk_writer.line);
    STAILQ_REMOVE_HEAD(&server->disk_writer.line, disk_writer_link);
    start_first(server);
    request_end(request, reply, err);
    scheduler_tidy(server->scheduler);
}

static void on_disk_changed(uv_work_t *work, int status)
{
    struct server *server = work->loop->data;
    struct disk_writer *disk_writer = &server->disk_writer;
    struct request *request = STAILQ_FIRST(&disk_writer->line);
    struct gc_error err = disk_writer->err;
    struct gc_pack dropped = {0};
    memcpy(disk_writer->entry.owner->login, disk_writer->login, GC_LOGIN_SIZE);
    if (err.code == 0 && request->job) {
        if (check_extended(request, &err) == 0)
            names_bind(&server->names, &disk_writer->entry, 1, &err);
    } else if (err.code == 0 && names_drop(&server->names, disk_writer->entry.owner,
                                           disk_writer->entry.name, &err) == 0) {
        gc_pack_reply(&dropped, request->id);
        gc_pack_reply_end(&dropped);
    }
    array_unref(MOVE(disk_writer->entry.array));
    end_first(server, request->job ? &request->job->reply : &dropped, &err);
}

/* On libuv's thread pool. Whatever kept the folder from this daemon at its start may have gone. */
static void take_folder(uv_work_t *work)
{
    struct server *server = work->data;
    if (state_lock(server->setting.state, &server->disk_writer.err) == 0)
        kept_load(&server->setting.state->arrays, &server->store, &server->disk_writer.loaded);
}

static void on_folder_taken(uv_work_t *work, int status)
{
    struct server *server = work->data;
    struct disk_writer *disk_writer = &server->disk_writer;
    struct gc_error err = disk_writer->err;
    if (err.code == 0 && names_merge(&server->names, &disk_writer->loaded, &err) < 0) {
        gc_error_prefix(&err, "this daemon cannot take over %s", server->config.state_dir);
        state_unlock(server->setting.state);
    }
    names_fini(&disk_writer->loaded);
    disk_writer->has_folder = err.code == 0;
    if (disk_writer->has_folder) {
        log_info("took over %s", server->config.state_dir);
        start_first(server);
        return;
    }
    err.code = GC_ERR_UNSUPPORTED;
    gc_error_prefix(&err, "arrays cannot be kept");
    end_first(server, &STAILQ_FIRST(&disk_writer->line)->job->reply, &err);
}

static void start_first(struct server *server)
{
    struct disk_writer *disk_writer = &server->disk_writer;
    const struct request *request = STAILQ_FIRST(&disk_writer->line);
    if (!request)
        return;
    disk_writer->err.code = 0;
    disk_writer->work.data = server;
    if (keeps(request) && !disk_writer->has_folder) {
        uv_queue_work(&server->loop, &disk_writer->work, take_folder, on_folder_taken);
        return;
    }
    if (request->job) {
        disk_writer->entry = binding_of(request, 0);
        array_ref(disk_writer->entry.array);
        disk_writer_check(request, &disk_writer->err);
    } else {
        disk_writer->entry = (struct named_array){request->conn->user};
        memcpy(disk_writer->entry.name, request->args.drop.name, GC_NAME_SIZE);
    }
    const struct named_array *old = own(request, disk_writer->entry.name);
    disk_writer->change = (struct kept_change){old && old->keep, request->extended};
    memcpy(disk_writer->login, disk_writer->entry.owner->login, GC_LOGIN_SIZE);
    uv_queue_work(&server->loop, &disk_writer->work, change_disk, on_disk_changed);
}

static void join_line(struct request *request)
{
    struct server *server = request->conn->server;
    request->past_stopping = true;
    STAILQ_INSERT_TAIL(&server->disk_writer.line, request, disk_writer_link);
    if (STAILQ_FIRST(&server->disk_writer.line) == request)
        start_first(server);
}

void disk_writer_bind(struct request *request)
{
    struct server *server = request->conn->server;
    struct job *job = request->job;
    struct named_array bindings[GC_MAX_OUTPUTS];
    int count = 0;
    for (int i = 0; i < GC_MAX_OUTPUTS && job->err.code == 0; i++)
        if (job->outputs[i].array)
            bindings[count++] = binding_of(request, i);
    const struct named_array *old = count ? own(request, bindings->name) : NULL;
    if (count &&
        (bindings->keep || (is_put(request) && (bindings->shared || (old && old->keep))))) {
        join_line(request);
        return;
    }
    if (count && disk_writer_check(request, &job->err) == 0)
        names_bind(&server->names, bindings, count, &job->err);
    request_end(request, &job->reply, &job->err);
}

void disk_writer_drop_temporaries(struct conn *conn)
{
    if (LIST_EMPTY(&conn->temporaries))
        return;
    names_drop_temporaries(&conn->server->names, &conn->temporaries);
    scheduler_tidy(conn->server->scheduler);
}

int disk_writer_drop(struct request *request, struct gc_pack *reply, struct gc_error *err)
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
