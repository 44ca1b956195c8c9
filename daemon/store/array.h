/* A resident array. Its contents never change, so any thread may hold a reference. */
#pragma once

#include "daemon/device/buffer.h"
#include "proto/layout.h"

#include <stdatomic.h>

struct array {
    atomic_uint refs;
    struct gc_layout layout;
    struct buffer *buffer;
};

/* Takes its own reference to `buffer`. NULL when out of memory. */
struct array *array_new(const struct gc_layout *layout, struct buffer *buffer);
struct array *array_ref(struct array *array);
void array_unref(struct array *array); /* accepts NULL */

struct device *array_device(const struct array *array);
