/* A message's way from the socket to a plan: framing, unpacking, decoding and the op's check. */
#include "daemon/runtime/op.h"
#include "proto/frame.h"
#include "proto/unpack.h"
#include "tests/fuzz/fuzz.h"

static void decode(const char *name, const msgpack_object *map)
{
    const struct gc_method *method = gc_method_find(name);
    union gc_args args;
    struct gc_job_args options = {0};
    struct gc_error err;
    memset(&args, 0, sizeof args);
    if (!method || gc_method_decode(method, map, &args, &options, &err) < 0)
        return;
    if (method->is_benchmark)
        decode(args.benchmark.method, args.benchmark.args);
    for (uint32_t i = 0; options.into && i < options.into->via.map.size; i++)
        gc_destination_decode(&options.into->via.map.ptr[i].val, &(struct gc_place){0}, &err);

    struct gc_input inputs[GC_MAX_INPUTS];
    for (int i = gc_method_inputs(method, &args, inputs); i-- > 0;)
        if (inputs[i].array->place.form == GC_INLINE)
            touch(&inputs[i].array->layout, inputs[i].array->place.data);
    const struct op *op = op_for(method);
    uint64_t knobs[MAX_KNOBS];
    if (op && op->check(&(struct plan){op, &args}, &err) == 0 && op->family->variants[0])
        variant_knobs(op->family->variants[0], options.knobs, knobs, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct gc_frame frame = {0};
    struct gc_error err;
    int rc = gc_frame_scan(&frame, data, size / 2, GC_MAX_REQUEST_OBJECTS, &err);
    if (rc == 0)
        rc = gc_frame_scan(&frame, data, size, GC_MAX_REQUEST_OBJECTS, &err);
    msgpack_unpacked message;
    msgpack_unpacked_init(&message);
    size_t used = 0;
    char name[GC_NAME_SIZE];
    if (rc == 1 &&
        msgpack_unpack_next(&message, (const char *)data, size, &used) == MSGPACK_UNPACK_SUCCESS) {
        const msgpack_object *parts = message.data.via.array.ptr;
        if (used != frame.size)
            abort();
        if (message.data.type == MSGPACK_OBJECT_ARRAY && message.data.via.array.size == 4 &&
            gc_expect_text(&parts[2], name, sizeof name, &err) == 0 &&
            parts[3].type == MSGPACK_OBJECT_ARRAY && parts[3].via.array.size == 1)
            decode(name, parts[3].via.array.ptr);
    }
    msgpack_unpacked_destroy(&message);
    return 0;
}
