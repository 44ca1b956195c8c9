#include "daemon/server/admit.h"

#include "daemon/jobs/placement.h"
#include "daemon/jobs/result.h"
#include "daemon/server/attach.h"
#include "proto/unpack.h"

static int decode_into(struct request *request, struct gc_error *err)
{
    const msgpack_object *into = request->options.into;
    const char *const *outputs = request->method->outputs;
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

static int prepare_job(struct request *request, struct gc_error *err)
{
    if (decode_into(request, err) < 0)
        return gc_error_prefix(err, "into");
    if (request->method == &gc_method_put) {
        request->into[0].form = GC_NAMED;
        memcpy(request->into[0].name, request->args.put.name, GC_NAME_SIZE);
    }
    struct gc_input inputs[GC_MAX_INPUTS];
    const int count = gc_method_inputs(request->method, &request->args, inputs);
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
    const int count = gc_method_inputs(request->method, &request->args, inputs);
    for (int i = 0; i < count; i++) {
        struct operand *input = &job->inputs[i];
        const struct gc_place *place = &input->wire.place;
        struct array *array;
        if (place->form == GC_NAMED) {
            if (names_find(&conn->server->names, conn->user, place->name, &array, err) < 0)
                return err->code;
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
                           request->method->outputs[i]);
    return 0;
}

static int place_outputs(const struct request *request, struct job *job, struct gc_error *err)
{
    uint64_t inline_bytes = 0;
    for (int i = 0; i < GC_MAX_OUTPUTS; i++) {
        if (place_output(request, job, i, err) < 0)
            return gc_error_prefix(err, "output %s", request->method->outputs[i]);
        if (job->outputs[i].wire.place.form == GC_INLINE)
            inline_bytes += gc_layout_bytes(&job->outputs[i].wire.layout);
    }
    if (inline_bytes > GC_MAX_MESSAGE_BYTES - RESULT_OVERHEAD_BYTES && !job->options.dry_run)
        return gc_fail(err, GC_ERR_TOO_LARGE,
                       "the result takes %s, and a message is at most 64 MiB; use into, with a "
                       "name or a region",
                       gc_size_text(inline_bytes).text);
    return 0;
}

static int start_job(struct request *request, struct gc_pack *reply, struct gc_error *err)
{
    const struct server *server = request->conn->server;
    struct job *job = request->job = malloc(sizeof *job);
    if (!job)
        return gc_fail_memory(err);
    job_init(job, op_for(request->method), &request->args);
    job->id = request->id;
    job->user = request->conn->user;
    job->owner = request;
    job->received_ns = request->received_ns;
    job->options = request->options;
    if (find_inputs(request, job, err) < 0 || job->op->check(&job->plan, err) < 0 ||
        place_outputs(request, job, err) < 0 ||
        placement_choose(job, server->devices, server->scheduler, err) < 0)
        return err->code;
    if (!job->options.dry_run)
        return scheduler_submit(server->scheduler, job, err) < 0 ? err->code : REQUEST_PENDING;
    result_pack(reply, job, NULL);
    return 0;
}

int admit_bind_outputs(struct request *request, struct gc_error *err)
{
    struct named_array bindings[GC_MAX_OUTPUTS];
    int count = 0;
    for (int i = 0; i < GC_MAX_OUTPUTS; i++) {
        const struct operand *output = &request->job->outputs[i];
        if (!output->array)
            continue;
        bindings[count] = (struct named_array){request->conn->user, .array = output->array};
        memcpy(bindings[count++].name, output->wire.place.name, GC_NAME_SIZE);
    }
    return names_bind(&request->conn->server->names, bindings, count, err);
}

const struct handler job_handler = {.prepare = prepare_job, .start = start_job};
