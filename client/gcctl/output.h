/* An output of a result, as an array. */
#pragma once

#include "client/lib/gcompute.h"
#include "proto/layout.h"

struct output {
    struct gc_layout layout;
    const void *data; /* NULL if it is only described; a number's points into this struct */
    uint64_t scalar;
};

/* False for a value that is neither an array nor a number. */
bool output_of(const gc_value *value, struct output *out);

static inline long double output_at(const struct output *output, uint64_t index)
{
    return gc_dtype_read(output->layout.dtype, output->data, index);
}
