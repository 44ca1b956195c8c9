/* The names in a request of eval: its inputs', and the outputs' that its expression assigns. */
#include "proto/methods.h"
#include "proto/unpack.h"

static const char *const reply_members[] = {"device",  "device_name", "workspace_bytes",
                                            "variant", "warnings",    "counters",
                                            "passes",  "timing",      "roofline"};

static int add_output(char outputs[GC_MAX_OUTPUTS][GC_WORD_SIZE], struct gc_span name,
                      struct gc_error *err)
{
    for (size_t i = 0; i < COUNT_OF(reply_members); i++)
        if (gc_span_is(name, reply_members[i]))
            return gc_fail(err, GC_ERR_INVALID, "every reply has '%s'; use another name",
                           reply_members[i]);
    int slot = 0;
    while (slot < GC_MAX_OUTPUTS && *outputs[slot] && !gc_span_is(name, outputs[slot]))
        slot++;
    if (slot == GC_MAX_OUTPUTS)
        return gc_fail(err, GC_ERR_TOO_LARGE,
                       "there are over %d outputs; a name that begins with _ is not one",
                       GC_MAX_OUTPUTS);
    memcpy(outputs[slot], name.start, name.length);
    return 0;
}

int gc_eval_outputs(struct gc_span expression, char outputs[GC_MAX_OUTPUTS][GC_WORD_SIZE],
                    struct gc_error *err)
{
    AUTO_FREE struct gc_syntax *syntax = NULL;
    if (gc_syntax_parse(expression, &syntax, err) < 0)
        return err->code;
    memset(outputs, 0, GC_MAX_OUTPUTS * sizeof *outputs);
    bool has_bare = false;
    for (const struct gc_syntax_node *s = syntax->statements; s; s = s->next) {
        const struct gc_syntax_node *name = s->child->next;
        if (!name && has_bare)
            gc_error_set(err, GC_ERR_INVALID, "only one expression can be without a name");
        else if (!name)
            has_bare = add_output(outputs, (struct gc_span){"output", 6}, err) == 0;
        for (; name && !err->code; name = name->next)
            if (*name->token.start != '_')
                add_output(outputs, name->token, err);
        if (err->code)
            return gc_syntax_locate(expression, s->token.start, err);
    }
    return **outputs
               ? 0
               : gc_fail(err, GC_ERR_INVALID, "there is no output, since every name begins with _");
}

static int add_number(struct gc_eval_args *args, const char *name, const msgpack_object *value,
                      struct gc_error *err)
{
    if (args->number_count == GC_MAX_NUMBERS)
        return gc_fail(err, GC_ERR_TOO_LARGE, "there are over %d numbers", GC_MAX_NUMBERS);
    struct gc_number *number = &args->numbers[args->number_count++];
    memcpy(number->name, name, GC_WORD_SIZE);
    number->dtype = value->type == MSGPACK_OBJECT_BOOLEAN            ? GC_BOOL
                    : value->type == MSGPACK_OBJECT_NEGATIVE_INTEGER ? GC_INT64
                    : value->type != MSGPACK_OBJECT_POSITIVE_INTEGER ? GC_FLOAT64
                    : value->via.u64 > INT64_MAX                     ? GC_UINT64
                                                                     : GC_INT64;
    number->bits = number->dtype == GC_BOOL ? value->via.boolean : value->via.u64;
    return 0;
}

static int add_input(struct gc_eval_args *args, const char *name, const msgpack_object *value,
                     struct gc_error *err)
{
    if ((value->type >= MSGPACK_OBJECT_BOOLEAN && value->type <= MSGPACK_OBJECT_FLOAT64) ||
        value->type == MSGPACK_OBJECT_FLOAT32)
        return add_number(args, name, value, err);
    if (args->array_count == GC_MAX_INPUTS)
        return gc_fail(err, GC_ERR_TOO_LARGE, "there are over %d arrays", GC_MAX_INPUTS);
    memcpy(args->array_names[args->array_count], name, GC_WORD_SIZE);
    return gc_array_decode(value, &args->arrays[args->array_count++], err);
}

int gc_eval_decode(struct gc_eval_args *args, struct gc_error *err)
{
    for (uint32_t i = 0; args->inputs && i < args->inputs->via.map.size; i++) {
        const msgpack_object_kv *input = &args->inputs->via.map.ptr[i];
        char name[GC_WORD_SIZE] = "";
        if (gc_expect_text(&input->key, name, sizeof name, err) < 0)
            return gc_error_prefix(err, "inputs");
        if (!gc_is_identifier((struct gc_span){name, strlen(name)}))
            return gc_fail(err, GC_ERR_INVALID,
                           "inputs: '%s' is not a name that an expression can use", name);
        if (add_input(args, name, &input->val, err) < 0)
            return gc_error_prefix(err, "inputs: %s", name);
    }
    return gc_eval_outputs(args->expression, args->outputs, err);
}
