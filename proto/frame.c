#include "proto/frame.h"

#include <inttypes.h>

/* What follows a type byte. */
struct format {
    uint8_t length_bytes; /* a big-endian length */
    uint8_t fixed_bytes;  /* a body of known size */
    uint8_t children;     /* objects for each unit of the length; 0 if it counts bytes */
};

/* Type bytes 0xc0 to 0xdf. */
static const struct format formats[32] = {
    {0, 0, 0}, {0, 0, 0}, {0, 0, 0}, {0, 0, 0},             /* nil, unused, false, true */
    {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                        /* bin */
    {1, 1, 0}, {2, 1, 0}, {4, 1, 0},                        /* ext */
    {0, 4, 0}, {0, 8, 0},                                   /* float */
    {0, 1, 0}, {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* uint */
    {0, 1, 0}, {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* int */
    {0, 2, 0}, {0, 3, 0}, {0, 5, 0}, {0, 9, 0}, {0, 17, 0}, /* fixext */
    {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                        /* str */
    {2, 0, 1}, {4, 0, 1},                                   /* array */
    {2, 0, 2}, {4, 0, 2},                                   /* map */
};

int gc_frame_scan(struct gc_frame *frame, const void *data, size_t size, uint64_t max_objects,
                  struct gc_error *err)
{
    while (frame->objects <= frame->owed) {
        if (frame->size >= size)
            return 0;
        const uint8_t *header = (const uint8_t *)data + frame->size;
        const uint8_t type = header[0];
        struct format format = {0};
        uint64_t length = 0;
        if (type == 0xc1)
            return gc_fail(err, GC_ERR_INVALID, "byte 0xc1 is not MessagePack");
        if (type >= 0xc0 && type < 0xe0) {
            format = formats[type - 0xc0];
        } else if (type >= 0x80 && type < 0xc0) { /* fixmap, fixarray, fixstr */
            format.children = type < 0x90 ? 2 : type < 0xa0;
            length = type & (format.children ? 15 : 31);
        }
        if (frame->size + 1 + format.length_bytes > size)
            return 0;
        for (int i = 1; i <= format.length_bytes; i++)
            length = length << 8 | header[i];

        frame->size += 1 + format.length_bytes + format.fixed_bytes;
        frame->size += format.children ? 0 : length;
        frame->owed += length * format.children;
        frame->objects++;
        if (frame->size > GC_MAX_MESSAGE_BYTES)
            return gc_fail(err, GC_ERR_TOO_LARGE,
                           "a message is at most 64 MiB; send large arrays in a region");
        if (frame->owed >= max_objects)
            return gc_fail(err, GC_ERR_TOO_LARGE,
                           "a message holds at most %" PRIu64
                           " values; send an array's data as bytes",
                           max_objects);
    }
    return frame->size <= size;
}
