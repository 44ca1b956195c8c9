#include "daemon/server/admit.h"

#include "daemon/jobs/placement.h"
#include "daemon/jobs/result.h"
#include "daemon/jobs/stage.h"
#include "daemon/server/appends.h"
#include "daemon/server/attach.h"
#include "proto/unpack.h"

static int decode_into(struct request *request, struct gc_error *err)
{
    const msgpack_object *into = request->options.into;
    const struct gc_output_names names = gc_method_outputs(request->method, &request->args);
    const char *const *outputs = names.list;
    for (uint32_t i = 0; into && i < into->via.map.size; i++) {
        if (!outputs[0])
            return gc_fail(err, GC_ERR_INVALID, "%s has no outputs", request->method->name);
        const int index = gc_expect_choice(&into->via.map.ptr[i].key, outputs, err);
        if (index < 0)
            return index;
        if (gc_destination_decode(&into->via.map.ptr[i].val, &request->into[index], err) < 0)
            return gc_error_prefix(err, "%s", outputs[index]);
    }
    return 0;
}

/* The arguments become those of the job that is tried, which may name its device and variant. */
static int decode_benchmark(struct request *request, struct gc_error *err)
{
    request->benchmark = request->args.benchmark;
    const struct gc_method *method = gc_method_find(request->benchmark.method);
    struct gc_job_args inner = {0}, *options = &request->options;
    request->op = op_for(method);
    if (!request->op || !request->op->test || method == &gc_method_get)
        return gc_fail(err, GC_ERR_INVALID,
                       "method: '%s' is not a job with variants, such as reduce",
                       request->benchmark.method);
    memset(&request->args, 0, sizeof request->args);
    if (gc_method_decode(method, request->benchmark.args, &request->args, &inner, err) < 0)
        return gc_error_prefix(err, "args");
    if (inner.into)
        return gc_fail(err, GC_ERR_INVALID, "args: into: %s keeps no outputs",
                       request->method->name);
    if (!options->device[0])
        memcpy(options->device, inner.device, GC_WORD_SIZE);
    if (strcmp(options->variant, "auto") == 0)
        memcpy(options->variant, inner.variant, GC_WORD_SIZE);
    options->knobs = options->knobs ? options->knobs : inner.knobs;
    options->timeout_ms = options->timeout_ms > 0 ? options->timeout_ms : inner.timeout_ms;
    options->await_ceilings = true;
    return 0;
}

static int prepare_job(struct request *request, struct gc_error *err)
{
    request->op = op_for(request->method);
    if (request->method->is_benchmark && decode_benchmark(request, err) < 0)
        return err->code;
    if (decode_into(request, err) < 0)
        return gc_error_prefix(err, "into");
    if (request->method == &gc_method_put) {
        if (request->options.temporary && request->args.put.keep == GC_TRUE)
            return gc_fail(err, GC_ERR_INVALID, "an array cannot be both temporary and kept");
        request->into[0].form = GC_NAMED;
        memcpy(request->into[0].name, request->args.put.name, GC_NAME_SIZE);
    }
    if (request->method == &gc_method_append && appends_join(request, err) < 0)
        return err->code;
    struct gc_input inputs[GC_MAX_INPUTS];
    const int count = gc_method_inputs(request->op->method, &request->args, inputs);
    for (int i = 0; i < count; i++)
        claims_add_place(&request->claims, &inputs[i].array->place, false);
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        claims_add_place(&request->claims, &request->into[i], true);
    return 0;
}

static int find_inputs(struct request *request, struct job *job, struct gc_error *err)
{
    const struct conn *conn = request->conn;
    struct gc_input inputs[GC_MAX_INPUTS];
    const int count = gc_method_inputs(request->op->method, &request->args, inputs);
    for (int i = 0; i < count; i++) {
        struct operand *input = &job->inputs[i];
        const struct gc_place *place = &input->wire.place;
        struct array *array;
        if (place->form == GC_NAMED) {
            if (names_find(&conn->server->names, conn->user, place, &array, err) < 0)
                return gc_error_prefix(err, "%s", inputs[i].name);
            input->array = array_ref(array);
            input->wire.layout = inputs[i].array->layout = array->layout;
        } else if (place->form == GC_IN_REGION &&
                   attach_resolve(conn, place, gc_layout_bytes(&input->wire.layout), &input->region,
                                  err) < 0) {
            return gc_error_prefix(err, "%s", inputs[i].name);
        }
    }
    return 0;
}

static int place_output(const struct request *request, struct job *job, int index,
                        struct gc_error *err)
{
    struct operand *output = &job->outputs[index];
    struct gc_place *place = &output->wire.place;
    output->wire = (struct gc_array){request->into[index], job->plan.outputs[index].layout};
    if (!job->plan.outputs[index].made)
        return place->form ? gc_fail(err, GC_ERR_INVALID, "this request does not make it") : 0;
    if (gc_layout_check(&output->wire.layout, err) < 0)
        return err->code;
    if (place->form == GC_ABSENT)
        place->form = GC_INLINE;
    if (place->form == GC_IN_REGION && job->plan.outputs[index].is_sized_later)
        return gc_fail(err, GC_ERR_INVALID,
                       "its size is not known beforehand, so it cannot go to a region");
    if (place->form == GC_IN_REGION &&
        attach_resolve(request->conn, place, gc_layout_bytes(&output->wire.layout), &output->region,
                       err) < 0)
        return err->code;
    if (output->region && !output->region->writable)
        return gc_fail(err, GC_ERR_INVALID, "its region is read-only");
    for (int i = 0; i < index; i++)
        if (operands_overlap(output, &job->outputs[i]) ||
            (place->form == GC_NAMED && strcmp(place->name, job->outputs[i].wire.place.name) == 0))
            return gc_fail(err, GC_ERR_INVALID, "it goes where %s goes too",
                           gc_method_outputs(request->op->method, &request->args).list[i]);
    return 0;
}

/* Those that the user has no room for stay inline. */
static void spill_outputs(const struct request *request, struct job *job)
{
    for (int i = 0; i < GC_MAX_OUTPUTS; i++) {
        const struct operand before = job->outputs[i];
        stage_spill(&job->outputs[i]);
        if (job->outputs[i].is_spilled && disk_writer_check(request, &(struct gc_error){0}) < 0)
            job->outputs[i] = before;
    }
}

static int place_outputs(struct request *request, struct job *job, struct gc_error *err)
{
    uint64_t inline_bytes = 0;
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        if (place_output(request, job, i, err) < 0)
            return gc_error_prefix(err, "output %s",
                                   gc_method_outputs(request->op->method, &request->args).list[i]);
    if (job->options.spill && !job->options.dry_run && !job->method->is_benchmark)
        spill_outputs(request, job);
    for (int i = 0; i < GC_MAX_OUTPUTS; i++) {
        if (job->outputs[i].wire.place.form == GC_INLINE)
            inline_bytes += job->plan.outputs[i].is_sized_later
                                ? MOST_UNPLANNED_BYTES
                                : gc_layout_bytes(&job->outputs[i].wire.layout);
    }
    if (job->method->is_benchmark && inline_bytes == 0)
        return gc_fail(err, GC_ERR_INVALID,
                       "the job's outputs are empty, so there is nothing to time");
    if (job->options.dry_run || job->method->is_benchmark)
        return 0;
    if (inline_bytes > GC_MAX_MESSAGE_BYTES - RESULT_OVERHEAD_BYTES)
        return gc_fail(err, GC_ERR_TOO_LARGE,
                       "the result takes %s, and a message is at most 64 MiB; use into, with a "
                       "name or a region",
                       gc_size_text(inline_bytes).text);
    if (conn_reserve(request->conn, inline_bytes, err) < 0)
        return err->code;
    request->reply_bytes = inline_bytes;
    return 0;
}

static int start_job(struct request *request, struct gc_pack *reply, struct gc_error *err)
{
    struct server *server = request->conn->server;
    struct job *job = request->job = malloc(sizeof *job);
    if (!job)
        return gc_fail_memory(err);
    job_init(job, request->op, &request->args);
    job->id = request->id;
    job->user = request->conn->user->id;
    job->owner = request;
    job->received_ns = request->received_ns;
    job->method = request->method;
    job->benchmark = request->benchmark;
    job->store = &server->store;
    job->options = request->options;
    if (find_inputs(request, job, err) < 0)
        return err->code;
    if (request->is_append && !job->options.dry_run)
        request->extended = array_ref(job->inputs[0].array);
    if (job->op->check(&job->plan, err) < 0 || place_outputs(request, job, err) < 0 ||
        placement_choose(job, server->devices, server->scheduler, err) < 0 ||
        disk_writer_check(request, err) < 0)
        return err->code;
    if (!job->options.dry_run) {
        if (scheduler_submit(server->scheduler, job, server->config.max_jobs, err) < 0)
            return err->code;
        server->submitted_jobs++;
        return REQUEST_PENDING;
    }
    result_pack(reply, job, &scheduler_profile(server->scheduler, job->device)->ceilings, NULL);
    return 0;
}

const struct handler job_handler = {.prepare = prepare_job, .start = start_job};
