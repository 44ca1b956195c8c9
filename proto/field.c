#include "proto/field.h"

#include "proto/unpack.h"

#include <math.h>

typedef int decoder(const struct gc_field *field, const msgpack_object *value, void *out,
                    struct gc_error *err);
static decoder decode_array, decode_name, decode_word, decode_bool, decode_int, decode_real,
    decode_choice, decode_flags, decode_map, decode_text, decode_bytes;

static const struct {
    const char *name;
    decoder *decode;
} types[] = {
    [GC_FIELD_ARRAY] = {"array", decode_array},    [GC_FIELD_NAME] = {"name", decode_name},
    [GC_FIELD_WORD] = {"string", decode_word},     [GC_FIELD_BOOL] = {"boolean", decode_bool},
    [GC_FIELD_INT] = {"integer", decode_int},      [GC_FIELD_REAL] = {"number", decode_real},
    [GC_FIELD_CHOICE] = {"choice", decode_choice}, [GC_FIELD_FLAGS] = {"list", decode_flags},
    [GC_FIELD_MAP] = {"map", decode_map},          [GC_FIELD_TEXT] = {"string", decode_text},
    [GC_FIELD_BYTES] = {"bytes", decode_bytes},
};

static int decode_array(const struct gc_field *field, const msgpack_object *value, void *out,
                        struct gc_error *err)
{
    return gc_array_decode(value, out, err);
}

static int decode_name(const struct gc_field *field, const msgpack_object *value, void *out,
                       struct gc_error *err)
{
    return gc_name_decode(value, out, err);
}

static int decode_word(const struct gc_field *field, const msgpack_object *value, void *out,
                       struct gc_error *err)
{
    return gc_expect_text(value, out, GC_WORD_SIZE, err);
}

static int decode_bool(const struct gc_field *field, const msgpack_object *value, void *out,
                       struct gc_error *err)
{
    if (!field->is_tristate)
        return gc_expect_bool(value, out, err);
    bool given;
    if (gc_expect_bool(value, &given, err) < 0)
        return err->code;
    *(enum gc_tristate *)out = given ? GC_TRUE : GC_FALSE;
    return 0;
}

static int decode_int(const struct gc_field *field, const msgpack_object *value, void *out,
                      struct gc_error *err)
{
    return gc_expect_int(value, field->min, field->max, out, err);
}

static int decode_real(const struct gc_field *field, const msgpack_object *value, void *out,
                       struct gc_error *err)
{
    double *real = out;
    if (gc_expect_real(value, real, err) < 0)
        return err->code;
    if (!isfinite(*real))
        return gc_fail(err, GC_ERR_INVALID, "must be finite, got %g", *real);
    if (*real < 0 && !field->any_sign)
        return gc_fail(err, GC_ERR_INVALID, "must not be negative, got %g", *real);
    return 0;
}

static int decode_choice(const struct gc_field *field, const msgpack_object *value, void *out,
                         struct gc_error *err)
{
    const int index = gc_expect_choice(value, field->names, err);
    *(int64_t *)out = index;
    return index < 0 ? index : 0;
}

/* A lone value is read as a list of one. */
static msgpack_object_array as_list(const msgpack_object *value)
{
    if (value->type == MSGPACK_OBJECT_ARRAY)
        return value->via.array;
    return (msgpack_object_array){.size = 1, .ptr = (msgpack_object *)value};
}

static int decode_flags(const struct gc_field *field, const msgpack_object *value, void *out,
                        struct gc_error *err)
{
    const msgpack_object_array list = as_list(value);
    if (list.size == 0)
        return gc_fail(err, GC_ERR_INVALID, "is empty; name one at least, such as %s",
                       field->names[0]);
    for (uint32_t i = 0; i < list.size; i++) {
        const int index = gc_expect_choice(&list.ptr[i], field->names, err);
        if (index < 0)
            return index;
        *(uint64_t *)out |= UINT64_C(1) << index;
    }
    return 0;
}

static int decode_map(const struct gc_field *field, const msgpack_object *value, void *out,
                      struct gc_error *err)
{
    *(const msgpack_object **)out = value;
    return gc_expect_map(value, err);
}

static int decode_text(const struct gc_field *field, const msgpack_object *value, void *out,
                       struct gc_error *err)
{
    if (value->type != MSGPACK_OBJECT_STR)
        return gc_fail(err, GC_ERR_INVALID, "must be a string");
    *(struct gc_span *)out =
        (struct gc_span){value->via.str.size ? value->via.str.ptr : "", value->via.str.size};
    return 0;
}

static int decode_bytes(const struct gc_field *field, const msgpack_object *value, void *out,
                        struct gc_error *err)
{
    if (value->type != MSGPACK_OBJECT_BIN)
        return gc_fail(err, GC_ERR_INVALID, "must be bytes");
    *(struct gc_span *)out =
        (struct gc_span){value->via.bin.size ? value->via.bin.ptr : "", value->via.bin.size};
    return 0;
}

static int decode_per_column(const struct gc_field *field, const msgpack_object *value, void *out,
                             struct gc_error *err)
{
    struct gc_per_column *numbers = out;
    const msgpack_object_array list = as_list(value);
    if (list.size == 0 || list.size > GC_MAX_PER_COLUMN)
        return gc_fail(err, GC_ERR_INVALID,
                       "takes one value, or one for each of up to %d columns, not %u",
                       GC_MAX_PER_COLUMN, list.size);
    for (uint32_t column = 0; column < list.size; column++)
        if (decode_real(field, &list.ptr[column], &numbers->values[column], err) < 0)
            return list.size > 1 ? gc_error_prefix(err, "column %u", column) : err->code;
    numbers->count = list.size;
    return 0;
}

static int decode_or_list(const struct gc_field *field, const msgpack_object *value, char *out,
                          struct gc_error *err)
{
    struct gc_integers *several = (struct gc_integers *)(out + sizeof(int64_t));
    const msgpack_object_array list = as_list(value);
    if (list.size == 1)
        return decode_int(field, list.ptr, out, err);
    if (list.size == 0 || list.size > GC_MAX_DIMS)
        return gc_fail(err, GC_ERR_INVALID, "takes from 1 to %d values, not %u", GC_MAX_DIMS,
                       list.size);
    *(int64_t *)out = GC_UNSET;
    for (; several->count < list.size; several->count++)
        if (decode_int(field, &list.ptr[several->count], &several->values[several->count], err) < 0)
            return err->code;
    return 0;
}

static int decode(const struct gc_field *field, const msgpack_object *value, char *out,
                  struct gc_error *err)
{
    if (field->or_list)
        return decode_or_list(field, value, out, err);
    if (field->per_column)
        return decode_per_column(field, value, out, err);
    if (!field->per_axis)
        return types[field->type].decode(field, value, out, err);
    const msgpack_object_array list = as_list(value);
    if (list.size != 1 && list.size != 3)
        return gc_fail(err, GC_ERR_INVALID, "takes one value or three, not %u", list.size);
    for (size_t axis = 0; axis < 3; axis++)
        if (types[field->type].decode(field, &list.ptr[axis % list.size],
                                      out + axis * sizeof(int64_t), err) < 0)
            return list.size == 3 ? gc_error_prefix(err, "axis %zu", axis) : err->code;
    return 0;
}

static msgpack_object default_of(const struct gc_field *field)
{
    const char *text = field->initial;
    if (field->type == GC_FIELD_INT)
        return (msgpack_object){MSGPACK_OBJECT_POSITIVE_INTEGER, {.u64 = strtoull(text, NULL, 10)}};
    if (field->type == GC_FIELD_REAL)
        return (msgpack_object){MSGPACK_OBJECT_FLOAT64, {.f64 = strtod(text, NULL)}};
    return *GC_TEXT_OBJECT(text, strlen(text));
}

int gc_fields_decode(const struct gc_field *fields, const msgpack_object *map, void *out,
                     struct gc_error *err)
{
    for (const struct gc_field *field = fields; field->name; field++) {
        char *slot = (char *)out + field->offset;
        const msgpack_object *given = gc_member(map, field->name);
        if (given || field->initial) {
            const msgpack_object initial = given ? *given : default_of(field);
            if (decode(field, given ? given : &initial, slot, err) < 0)
                return gc_error_prefix(err, "%s", field->name);
        } else if (field->required) {
            return gc_fail(err, GC_ERR_INVALID, "%s is missing: %s", field->name, field->help);
        } else if (field->type == GC_FIELD_INT) {
            *(int64_t *)slot = GC_UNSET;
        }
    }
    return 0;
}

const struct gc_field *gc_field_find(const struct gc_field *fields, const msgpack_object *name)
{
    for (const struct gc_field *field = fields; field->name; field++)
        if (gc_text_equals(name, field->name))
            return field;
    return NULL;
}

void gc_fields_describe(const struct gc_field *fields, struct gc_pack *pack)
{
    for (const struct gc_field *field = fields; field->name; field++) {
        gc_pack_map(pack, NULL);
        gc_pack_text(pack, "name", field->name);
        gc_pack_text(pack, "type", types[field->type].name);
        gc_pack_bool(pack, "required", field->required);
        gc_pack_bool(pack, "per_axis", field->per_axis);
        gc_pack_bool(pack, "per_column", field->per_column);
        gc_pack_text(pack, "default", field->initial);
        gc_pack_text(pack, "help", field->help);
        if (field->names) {
            gc_pack_list(pack, "choices");
            for (const char *const *name = field->names; *name; name++)
                gc_pack_text(pack, NULL, *name);
            gc_pack_end(pack);
        }
        gc_pack_end(pack);
    }
}
