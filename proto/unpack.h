/* Reading unpacked MessagePack values, with messages that say what was expected. */
#pragma once

#include "proto/error.h"

#include <msgpack.h>

/* For "%.*s": the start of a str or bin. */
#define GC_QUOTED(object) (int)min_u64((object)->via.str.size, 140), (object)->via.str.ptr

/* Text from elsewhere, for the functions below. It lasts to the end of the block. */
#define GC_TEXT_OBJECT(text, length)                                                               \
    (&(msgpack_object){MSGPACK_OBJECT_STR, {.str = {(uint32_t)(length), (text)}}})

/* Text may come as str or as bin. */
bool gc_is_text(const msgpack_object *object);
bool gc_text_equals(const msgpack_object *object, const char *text);

/* The member of a map, or NULL if it is missing or nil, or if `map` is no map. */
const msgpack_object *gc_member(const msgpack_object *map, const char *key);

/* Accepts a map whose keys are text and all differ. */
int gc_expect_map(const msgpack_object *object, struct gc_error *err);

int gc_expect_int(const msgpack_object *object, int64_t min, int64_t max, int64_t *out,
                  struct gc_error *err);
int gc_expect_real(const msgpack_object *object, double *out, struct gc_error *err);
int gc_expect_bool(const msgpack_object *object, bool *out, struct gc_error *err);
int gc_expect_text(const msgpack_object *object, char *out, size_t size, struct gc_error *err);

/* Returns the text's index in `names`, which ends with NULL, or a negative code. */
int gc_expect_choice(const msgpack_object *object, const char *const *names, struct gc_error *err);

int gc_fail_type(const msgpack_object *object, const char *expected, struct gc_error *err);
