/* What a job has derived from a resident array, such as packed rows, left with the array's copy on
 * that device for later jobs. It may be dropped at any time, and is never written to disk. Any
 * thread. */
#pragma once

#include "daemon/store/array.h"

#define MAX_PREPARED_BUFFERS 6

/* A record does not change once it has been left. A later one may share its buffers, and fill
 * parts of them that this one does not use. */
struct prepared {
    struct prepared_key {
        uint64_t purpose; /* records of one purpose share a limit */
        uint64_t form;
    } key;
    uint64_t rows; /* since arrays grow, this may be fewer than an array has, or more */
    struct buffer *buffers[MAX_PREPARED_BUFFERS];
    uint64_t notes[16]; /* the maker's own */
};

/* `source` is the buffer in which the job has the array. The caller owns a reference to each of the
 * buffers in *out. */
bool prepared_find(struct array *array, const struct buffer *source, struct prepared_key key,
                   struct prepared *out);

/* Takes references of its own, and replaces a record of the same key, unless that has more rows.
 * If those of one purpose would take over `most_bytes`, the others make way; but not for one that
 * is over twice their size. */
void prepared_leave(struct array *array, const struct buffer *source, const struct prepared *record,
                    uint64_t most_bytes);

/* On all devices. */
uint64_t prepared_bytes(const struct array *array);
