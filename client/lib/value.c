#include "client/lib/internal.h"

#include <math.h>

static const char *copy_bytes(const char *bytes, size_t size, msgpack_zone *zone)
{
    char *copy = msgpack_zone_malloc(zone, round_up(size + 1, sizeof(double)));
    if (copy && size)
        memcpy(copy, bytes, size);
    if (copy)
        copy[size] = 0;
    return copy;
}

static bool copy_items(struct gc_value *out, const msgpack_object *object, msgpack_zone *zone)
{
    const bool is_map = object->type == MSGPACK_OBJECT_MAP;
    out->type = is_map ? GC_MAP : GC_LIST;
    out->length = is_map ? object->via.map.size : object->via.array.size;
    out->items = msgpack_zone_malloc(zone, (out->length + 1) * sizeof *out);
    for (size_t i = 0; out->items && i < out->length; i++) {
        struct gc_value key = {0};
        if ((is_map && !value_copy(&key, &object->via.map.ptr[i].key, zone)) ||
            !value_copy(&out->items[i],
                        is_map ? &object->via.map.ptr[i].val : &object->via.array.ptr[i], zone))
            return false;
        out->items[i].key = key.type == GC_TEXT ? key.bytes : "";
    }
    return out->items != NULL;
}

bool value_copy(struct gc_value *out, const msgpack_object *object, msgpack_zone *zone)
{
    switch (object->type) {
    case MSGPACK_OBJECT_BOOLEAN:
        *out = (struct gc_value){GC_BOOLEAN, .bits = object->via.boolean};
        return true;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        *out = (struct gc_value){GC_INTEGER, object->type == MSGPACK_OBJECT_NEGATIVE_INTEGER,
                                 .bits = object->via.u64};
        return true;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        *out = (struct gc_value){GC_REAL, .real = object->via.f64};
        return true;
    case MSGPACK_OBJECT_STR:
    case MSGPACK_OBJECT_BIN:
        *out = (struct gc_value){
            object->type == MSGPACK_OBJECT_STR ? GC_TEXT : GC_BYTES, .length = object->via.str.size,
            .bytes = copy_bytes(object->via.str.ptr, object->via.str.size, zone)};
        return out->bytes != NULL;
    case MSGPACK_OBJECT_ARRAY:
    case MSGPACK_OBJECT_MAP:
        return copy_items(out, object, zone);
    default:
        *out = (struct gc_value){GC_NIL};
        return true;
    }
}

enum gc_type gc_type_of(const gc_value *value)
{
    return value ? value->type : GC_NIL;
}

const gc_value *gc_get(const gc_value *map, const char *path)
{
    const size_t length = strcspn(path, ".");
    for (size_t i = 0; gc_type_of(map) == GC_MAP && i < map->length; i++) {
        const gc_value *member = &map->items[i];
        if (strncmp(member->key, path, length) == 0 && member->key[length] == 0)
            return path[length] ? gc_get(member, path + length + 1) : member;
    }
    return NULL;
}

size_t gc_length(const gc_value *value)
{
    return gc_type_of(value) >= GC_TEXT ? value->length : 0;
}

const gc_value *gc_at(const gc_value *list_or_map, size_t index)
{
    return gc_type_of(list_or_map) >= GC_LIST && index < list_or_map->length
               ? &list_or_map->items[index]
               : NULL;
}

const char *gc_key_at(const gc_value *map, size_t index)
{
    return gc_type_of(map) == GC_MAP && index < map->length ? map->items[index].key : NULL;
}

uint64_t gc_uint(const gc_value *value)
{
    const enum gc_type type = gc_type_of(value);
    return (type == GC_INTEGER || type == GC_BOOLEAN) && !value->negative ? value->bits : 0;
}

int64_t gc_int(const gc_value *value)
{
    return (int64_t)(value && value->negative ? value->bits : min_u64(gc_uint(value), INT64_MAX));
}

double gc_real(const gc_value *value)
{
    if (gc_type_of(value) == GC_INTEGER)
        return value->negative ? (double)gc_int(value) : (double)value->bits;
    return gc_type_of(value) == GC_REAL ? value->real : NAN;
}

const char *gc_text(const gc_value *value)
{
    return gc_type_of(value) == GC_TEXT ? value->bytes : NULL;
}

const void *gc_bytes(const gc_value *value)
{
    return gc_type_of(value) == GC_BYTES ? value->bytes : NULL;
}
