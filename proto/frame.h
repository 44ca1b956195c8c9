/* Finds where a MessagePack message ends, and bounds it, without allocating. msgpack-c reserves
 * memory from a header alone, so it must only ever see bytes that have passed through here. */
#pragma once

#include "proto/error.h"

#define GC_PROTOCOL 1
#define GC_MAX_MESSAGE_BYTES (64 * MIB)
#define GC_MAX_REQUEST_OBJECTS 4096

enum gc_message_type { GC_REQUEST, GC_RESPONSE, GC_NOTIFICATION };

/* Zero it to start a message. */
struct gc_frame {
    uint64_t size;    /* of the objects seen so far, whose bodies may be still to come */
    uint64_t objects; /* seen so far */
    uint64_t owed;    /* objects that the arrays and maps seen so far have announced */
};

/* Scans on through the first `size` bytes of a message. Returns 1 once frame->size bytes hold all
 * of it, 0 if more are needed, or a negative code. */
int gc_frame_scan(struct gc_frame *frame, const void *data, size_t size, uint64_t max_objects,
                  struct gc_error *err);
