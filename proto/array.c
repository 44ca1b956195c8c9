#include "proto/array.h"

#include "proto/unpack.h"

#include <inttypes.h>

#define NAME_START "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

bool gc_is_login(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!text[i] || !strchr(NAME_START ".-@$", text[i]))
            return false;
    return length > 0 && length < GC_LOGIN_SIZE;
}

/* The length of the `user` of user:name, or 0. */
static uint32_t login_length(const msgpack_object *text)
{
    const msgpack_object_str whole = text->via.str;
    const char *colon = gc_is_text(text) && whole.size ? memchr(whole.ptr, ':', whole.size) : NULL;
    const uint32_t length = colon ? (uint32_t)(colon - whole.ptr) : 0;
    return gc_is_login(whole.ptr, length) ? length : 0;
}

int gc_name_decode(const msgpack_object *object, char name[GC_NAME_SIZE], struct gc_error *err)
{
    if (login_length(object))
        return gc_fail(err, GC_ERR_DENIED,
                       "'%.*s' is read-only; name an array of your own, with no 'user:'",
                       GC_QUOTED(object));
    const int rc = gc_expect_text(object, name, GC_NAME_SIZE, err);
    if (rc < 0)
        return rc;
    if (strspn(name, NAME_START) == 0 || name[strspn(name, NAME_START ".-")] != 0)
        return gc_fail(err, GC_ERR_INVALID,
                       "'%s' is not a name: use letters, digits, '_', and after the first "
                       "character '.' and '-'",
                       name);
    return 0;
}

static int expect_keys(const msgpack_object *map, const char *const *keys, struct gc_error *err)
{
    int rc = gc_expect_map(map, err);
    for (uint32_t i = 0; rc >= 0 && i < map->via.map.size; i++)
        rc = gc_expect_choice(&map->via.map.ptr[i].key, keys, err);
    return rc < 0 ? rc : 0;
}

/* Returns how many sizes there are, or a negative code. */
static int decode_sizes(const msgpack_object *list, uint64_t *sizes, uint32_t most,
                        struct gc_error *err)
{
    if (list->type != MSGPACK_OBJECT_ARRAY)
        return gc_fail_type(list, "a list of sizes", err);
    if (list->via.array.size > most)
        return gc_fail(err, GC_ERR_INVALID, "has %u axes; the limit is %u", list->via.array.size,
                       most);
    for (uint32_t i = 0; i < list->via.array.size; i++) {
        int64_t size;
        if (gc_expect_int(&list->via.array.ptr[i], 0, INT64_MAX, &size, err) < 0)
            return err->code;
        sizes[i] = (uint64_t)size;
    }
    return (int)list->via.array.size;
}

int gc_layout_decode(const msgpack_object *map, struct gc_layout *layout, struct gc_error *err)
{
    static const char *const orders[] = {"C", "F", NULL};
    const msgpack_object *dtype = gc_member(map, "dtype"), *shape = gc_member(map, "shape");
    const msgpack_object *order = gc_member(map, "order"), *grid = gc_member(map, "grid");
    if (!dtype || !shape)
        return gc_fail(err, GC_ERR_INVALID, "%s is missing", dtype ? "shape" : "dtype");

    *layout = (struct gc_layout){.bricks = grid != NULL};
    int rc;
    if ((rc = gc_expect_choice(dtype, gc_dtype_names, err)) < 0)
        return gc_error_prefix(err, "dtype");
    layout->dtype = rc;
    if ((layout->ndim = decode_sizes(shape, layout->shape, GC_MAX_DIMS, err)) < 0)
        return gc_error_prefix(err, "shape");
    if ((rc = order ? gc_expect_choice(order, orders, err) : 0) < 0)
        return gc_error_prefix(err, "order");
    layout->column_major = rc == 1 && layout->ndim > 1;
    if ((rc = grid ? decode_sizes(grid, layout->grid, 3, err) : 3) < 0)
        return gc_error_prefix(err, "grid");
    if (rc != 3)
        return gc_fail(err, GC_ERR_INVALID, "grid must be [nx, ny, nz]");
    return gc_layout_check(layout, err);
}

static int decode_region(const msgpack_object *map, struct gc_place *place, struct gc_error *err)
{
    const msgpack_object *region = gc_member(map, "region"), *offset = gc_member(map, "offset");
    int64_t id, offset_bytes = 0;
    if (!region)
        return gc_fail(err, GC_ERR_INVALID, "region is missing");
    if (gc_expect_int(region, 0, INT64_MAX, &id, err) < 0)
        return gc_error_prefix(err, "region");
    if (offset && gc_expect_int(offset, 0, INT64_MAX, &offset_bytes, err) < 0)
        return gc_error_prefix(err, "offset");
    *place = (struct gc_place){GC_IN_REGION, .region = id, .offset = offset_bytes};
    return 0;
}

static int decode_data(const msgpack_object *data, struct gc_array *array, struct gc_error *err)
{
    const struct gc_layout *layout = &array->layout;
    if (data->type != MSGPACK_OBJECT_BIN)
        return gc_fail_type(data, "data as bytes", err);
    if (data->via.bin.size != gc_layout_bytes(layout))
        return gc_fail(err, GC_ERR_INVALID, "data has %u bytes, but %s %s takes %" PRIu64,
                       data->via.bin.size, gc_dtype_names[layout->dtype],
                       gc_shape_text(layout).text, gc_layout_bytes(layout));
    array->place = (struct gc_place){GC_INLINE, .data = data->via.bin.ptr};
    return 0;
}

int gc_array_decode(const msgpack_object *object, struct gc_array *array, struct gc_error *err)
{
    static const char *const keys[] = {"dtype", "shape",  "order",  "grid",
                                       "data",  "region", "offset", NULL};
    if (gc_is_text(object)) {
        const uint32_t length = login_length(object);
        msgpack_object name = *object;
        if (length) {
            memcpy(array->place.owner, object->via.str.ptr, length);
            name.via.str =
                (msgpack_object_str){name.via.str.size - length - 1, name.via.str.ptr + length + 1};
        }
        return gc_destination_decode(&name, &array->place, err);
    }
    if (object->type != MSGPACK_OBJECT_MAP)
        return gc_fail_type(object, "an array's name, or a map with dtype, shape and data", err);
    if (expect_keys(object, keys, err) < 0 || gc_layout_decode(object, &array->layout, err) < 0)
        return err->code;

    const msgpack_object *data = gc_member(object, "data");
    const bool in_region = gc_member(object, "region") || gc_member(object, "offset");
    if ((data != NULL) == in_region)
        return gc_fail(err, GC_ERR_INVALID, "give either data, or region and offset");
    return data ? decode_data(data, array, err) : decode_region(object, &array->place, err);
}

int gc_destination_decode(const msgpack_object *object, struct gc_place *place,
                          struct gc_error *err)
{
    static const char *const keys[] = {"region", "offset", NULL};
    if (gc_is_text(object)) {
        place->form = GC_NAMED;
        return gc_name_decode(object, place->name, err);
    }
    if (object->type != MSGPACK_OBJECT_MAP)
        return gc_fail_type(object, "a name, or a map with region and offset", err);
    return expect_keys(object, keys, err) < 0 ? err->code : decode_region(object, place, err);
}

void gc_layout_pack(struct gc_pack *pack, const struct gc_layout *layout)
{
    gc_pack_text(pack, "dtype", gc_dtype_names[layout->dtype]);
    gc_pack_uints(pack, "shape", layout->shape, layout->ndim);
    if (layout->column_major)
        gc_pack_text(pack, "order", "F");
    if (layout->bricks)
        gc_pack_uints(pack, "grid", layout->grid, 3);
}

void gc_array_pack(struct gc_pack *pack, const struct gc_array *array)
{
    const struct gc_place *place = &array->place;
    if (place->form == GC_NAMED)
        gc_pack_text(pack, "name", place->name);
    gc_layout_pack(pack, &array->layout);
    if (place->form == GC_INLINE)
        gc_pack_bytes(pack, "data", place->data, gc_layout_bytes(&array->layout));
    if (place->form == GC_IN_REGION) {
        gc_pack_uint(pack, "region", place->region);
        gc_pack_uint(pack, "offset", place->offset);
    }
}
