/* What lies round the data in a kept array's file. docs/operations.md gives the formats. */
#pragma once

#include "daemon/disk.h"
#include "proto/array.h"

#define KEPT_FORMAT 2                     /* the one that is written */
#define KEPT_FIRST_SUM UINT64_C(0x676332) /* from which its checksum runs over the data */

/* One sector, so that a write of it is whole or does not happen. */
struct kept_header {
    char bytes[512];
};

/* `data_sum` is the running checksum after the last of the data. */
int kept_header_make(const struct gc_layout *layout, bool shared, uint64_t data_sum,
                     struct kept_header *out, struct gc_error *err);

/* What a file of any format says of itself. */
struct kept_frame {
    int format;
    struct gc_layout layout;
    bool shared;
    uint64_t data_offset;
    uint64_t first_sum;
    struct iovec last_part; /* what the checksum takes after the data; the caller frees it */
    uint64_t checksum;
};

/* Reads a mapping by disk_copy. The data then lies within it, but has not been checked. */
int kept_frame_read(struct iovec bytes, struct kept_frame *out, struct gc_error *err);
