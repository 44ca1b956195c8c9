/* Arrays on the wire: by name, inline, or in an attached region. */
#pragma once

#include "proto/layout.h"
#include "proto/pack.h"

#define GC_MAX_NAME 128
#define GC_NAME_SIZE (GC_MAX_NAME + 1)
#define GC_LOGIN_SIZE 65

enum gc_form { GC_ABSENT, GC_NAMED, GC_INLINE, GC_IN_REGION };

/* Where an array's bytes are, or are to go. */
struct gc_place {
    enum gc_form form;
    char name[GC_NAME_SIZE];
    char owner[GC_LOGIN_SIZE]; /* of an input that is named user:name */
    const void *data;          /* points into the message, at any alignment */
    uint64_t region, offset;
};

struct gc_array {
    struct gc_place place;
    struct gc_layout layout; /* unknown while the array is only a name */
};

bool gc_is_login(const char *text, size_t length);

/* A name of the caller's own. */
int gc_name_decode(const msgpack_object *object, char name[GC_NAME_SIZE], struct gc_error *err);
int gc_layout_decode(const msgpack_object *map, struct gc_layout *layout, struct gc_error *err);
int gc_array_decode(const msgpack_object *object, struct gc_array *array, struct gc_error *err);

/* A member of `into`: a name, or a region and an offset. */
int gc_destination_decode(const msgpack_object *object, struct gc_place *place,
                          struct gc_error *err);

/* These write members into a map that the caller has opened. */
void gc_layout_pack(struct gc_pack *pack, const struct gc_layout *layout);
void gc_array_pack(struct gc_pack *pack, const struct gc_array *array);
