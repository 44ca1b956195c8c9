/* What the daemon and gcctl both know of NumPy's .npy files. */
#pragma once

#include "proto/layout.h"

#define GC_NPY_MAGIC "\x93NUMPY"
#define GC_NPY_PREFIX_BYTES 10 /* before the dict, in version 1.0 */

/* A kept array's file has this after the dict, or in format 1 the ending below. docs/operations.md
 * gives the formats. */
#define GC_KEPT_COMMENT " # gcompute "
#define GC_KEPT_MAGIC "gcompute"
struct gc_kept_ending {
    uint64_t description_bytes, checksum;
    char magic[sizeof GC_KEPT_MAGIC - 1];
};

/* All that comes before the data, in version 1.0. */
struct gc_npy_header {
    size_t size;
    char bytes[512];
};
struct gc_npy_header gc_npy_header(const struct gc_layout *layout);
