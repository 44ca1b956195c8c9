#include "proto/unpack.h"

#include <inttypes.h>

#define MAX_MAP_KEYS 64 /* bounds the search for duplicates */

static const char *const type_names[] = {
    [MSGPACK_OBJECT_NIL] = "nil",
    [MSGPACK_OBJECT_BOOLEAN] = "a boolean",
    [MSGPACK_OBJECT_POSITIVE_INTEGER] = "an integer",
    [MSGPACK_OBJECT_NEGATIVE_INTEGER] = "an integer",
    [MSGPACK_OBJECT_FLOAT32] = "a float",
    [MSGPACK_OBJECT_FLOAT64] = "a float",
    [MSGPACK_OBJECT_STR] = "a string",
    [MSGPACK_OBJECT_ARRAY] = "a list",
    [MSGPACK_OBJECT_MAP] = "a map",
    [MSGPACK_OBJECT_BIN] = "bytes",
    [MSGPACK_OBJECT_EXT] = "an extension",
};

int gc_fail_type(const msgpack_object *object, const char *expected, struct gc_error *err)
{
    return gc_fail(err, GC_ERR_INVALID, "expected %s, got %s", expected, type_names[object->type]);
}

bool gc_is_text(const msgpack_object *object)
{
    return object->type == MSGPACK_OBJECT_STR || object->type == MSGPACK_OBJECT_BIN;
}

static bool holds(const msgpack_object *object, const char *text, size_t size)
{
    return gc_is_text(object) && object->via.str.size == size &&
           (size == 0 || memcmp(object->via.str.ptr, text, size) == 0);
}

bool gc_text_equals(const msgpack_object *object, const char *text)
{
    return holds(object, text, strlen(text));
}

const msgpack_object *gc_member(const msgpack_object *map, const char *key)
{
    if (!map || map->type != MSGPACK_OBJECT_MAP)
        return NULL;
    for (uint32_t i = 0; i < map->via.map.size; i++) {
        const msgpack_object_kv *pair = &map->via.map.ptr[i];
        if (gc_text_equals(&pair->key, key))
            return pair->val.type == MSGPACK_OBJECT_NIL ? NULL : &pair->val;
    }
    return NULL;
}

int gc_expect_map(const msgpack_object *object, struct gc_error *err)
{
    if (object->type != MSGPACK_OBJECT_MAP)
        return gc_fail_type(object, "a map", err);
    if (object->via.map.size > MAX_MAP_KEYS)
        return gc_fail(err, GC_ERR_INVALID, "a map has at most %d keys", MAX_MAP_KEYS);
    for (uint32_t i = 0; i < object->via.map.size; i++) {
        const msgpack_object *key = &object->via.map.ptr[i].key;
        if (!gc_is_text(key))
            return gc_fail_type(key, "strings as keys", err);
        for (uint32_t j = 0; j < i; j++)
            if (holds(&object->via.map.ptr[j].key, key->via.str.ptr, key->via.str.size))
                return gc_fail(err, GC_ERR_INVALID, "'%.*s' is given twice", GC_QUOTED(key));
    }
    return 0;
}

int gc_expect_int(const msgpack_object *object, int64_t min, int64_t max, int64_t *out,
                  struct gc_error *err)
{
    const bool positive = object->type == MSGPACK_OBJECT_POSITIVE_INTEGER;
    if (!positive && object->type != MSGPACK_OBJECT_NEGATIVE_INTEGER)
        return gc_fail_type(object, "an integer", err);
    if (positive && object->via.u64 > (uint64_t)max)
        return gc_fail(err, GC_ERR_INVALID, "must be at most %" PRId64 ", got %" PRIu64, max,
                       object->via.u64);
    if (object->via.i64 < min)
        return gc_fail(err, GC_ERR_INVALID, "must be at least %" PRId64 ", got %" PRId64, min,
                       object->via.i64);
    *out = object->via.i64;
    return 0;
}

int gc_expect_real(const msgpack_object *object, double *out, struct gc_error *err)
{
    if (object->type == MSGPACK_OBJECT_FLOAT32 || object->type == MSGPACK_OBJECT_FLOAT64)
        *out = object->via.f64;
    else if (object->type == MSGPACK_OBJECT_POSITIVE_INTEGER)
        *out = (double)object->via.u64;
    else if (object->type == MSGPACK_OBJECT_NEGATIVE_INTEGER)
        *out = (double)object->via.i64;
    else
        return gc_fail_type(object, "a number", err);
    return 0;
}

int gc_expect_bool(const msgpack_object *object, bool *out, struct gc_error *err)
{
    if (object->type != MSGPACK_OBJECT_BOOLEAN)
        return gc_fail_type(object, "true or false", err);
    *out = object->via.boolean;
    return 0;
}

int gc_expect_text(const msgpack_object *object, char *out, size_t size, struct gc_error *err)
{
    if (!gc_is_text(object))
        return gc_fail_type(object, "a string", err);
    const size_t length = object->via.str.size;
    if (length >= size)
        return gc_fail(err, GC_ERR_INVALID, "is %zu bytes long; the limit is %zu", length,
                       size - 1);
    if (length && memchr(object->via.str.ptr, 0, length))
        return gc_fail(err, GC_ERR_INVALID, "holds a NUL byte");
    if (length)
        memcpy(out, object->via.str.ptr, length);
    out[length] = 0;
    return 0;
}

int gc_expect_choice(const msgpack_object *object, const char *const *names, struct gc_error *err)
{
    for (int i = 0; names[i]; i++)
        if (gc_text_equals(object, names[i]))
            return i;
    if (gc_is_text(object))
        gc_error_set(err, GC_ERR_INVALID, "'%.*s' is not one of", GC_QUOTED(object));
    else
        gc_error_set(err, GC_ERR_INVALID, "%s is not one of", type_names[object->type]);
    for (int i = 0; names[i]; i++)
        gc_append(err->message, sizeof err->message, "%s %s", i ? "," : "", names[i]);
    return GC_ERR_INVALID;
}
