#include "daemon/store/kept_format.h"

#include "proto/frame.h"
#include "proto/npy.h"
#include "proto/unpack.h"

#include <ctype.h>
#include <inttypes.h>

#define MAX_DESCRIPTION_BYTES MIB
#define SUMMED_BYTES (sizeof(struct kept_header) - sizeof "0123456789abcdef")
#define PIECE_BYTES (256 * KIB)

int kept_header_make(const struct gc_layout *layout, bool shared, uint64_t data_sum,
                     struct kept_header *out, struct gc_error *err)
{
    struct gc_pack description = {0};
    gc_pack_map(&description, NULL);
    gc_pack_uint(&description, "format", KEPT_FORMAT);
    gc_layout_pack(&description, layout);
    gc_pack_bool(&description, "shared", shared);
    gc_pack_end(&description);

    const struct gc_npy_header npy = gc_npy_header(layout);
    const size_t dict_end = (const char *)memrchr(npy.bytes, '}', npy.size) + 1 - npy.bytes;
    char text[sizeof out->bytes + 1] = "";
    gc_append(text + dict_end, sizeof text - dict_end, GC_KEPT_COMMENT);
    for (size_t i = 0; !description.failed && i < description.bytes.size; i++)
        gc_append(text + dict_end, sizeof text - dict_end, "%02x",
                  (unsigned char)description.bytes.data[i]);
    const size_t length = dict_end + strlen(text + dict_end);
    const bool failed = description.failed;
    gc_pack_fini(&description);
    if (failed)
        return gc_fail_memory(err);
    if (length >= SUMMED_BYTES)
        return gc_fail(err, GC_ERR_TOO_LARGE, "the shape %s is too long to be kept",
                       gc_shape_text(layout).text);

    const uint16_t dict_bytes = sizeof out->bytes - GC_NPY_PREFIX_BYTES;
    memcpy(text, npy.bytes, dict_end);
    memcpy(text + GC_NPY_PREFIX_BYTES - sizeof dict_bytes, &dict_bytes, sizeof dict_bytes);
    memset(text + length, ' ', SUMMED_BYTES - length);
    snprintf(text + SUMMED_BYTES, sizeof text - SUMMED_BYTES, "%016" PRIx64 "\n",
             checksum(data_sum, text, SUMMED_BYTES));
    memcpy(out->bytes, text, sizeof out->bytes);
    return 0;
}

static int decode_description(const msgpack_object *map, struct kept_frame *out,
                              struct gc_error *err)
{
    const msgpack_object *format = gc_member(map, "format"), *shared = gc_member(map, "shared");
    int64_t version = 0;
    if (format && gc_expect_int(format, 1, INT64_MAX, &version, err) == 0 && version > KEPT_FORMAT)
        return gc_fail(err, GC_ERR_UNSUPPORTED, "it is of format %" PRId64 ", from a later release",
                       version);
    if (!shared || version != out->format)
        return gc_fail(err, GC_ERR_INVALID, "its description is damaged");
    return gc_expect_bool(shared, &out->shared, err) < 0 ? err->code
                                                         : gc_layout_decode(map, &out->layout, err);
}

static int parse_description(struct iovec bytes, struct kept_frame *out, struct gc_error *err)
{
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    const bool whole = gc_frame_scan(&(struct gc_frame){0}, bytes.iov_base, bytes.iov_len,
                                     GC_MAX_REQUEST_OBJECTS, err) == 1 &&
                       msgpack_unpack_next(&unpacked, bytes.iov_base, bytes.iov_len, NULL) ==
                           MSGPACK_UNPACK_SUCCESS;
    const int rc = decode_description(whole ? &unpacked.data : &(msgpack_object){0}, out, err);
    msgpack_unpacked_destroy(&unpacked);
    return rc;
}

static int fail_cut_short(struct gc_error *err)
{
    return gc_fail(err, GC_ERR_INVALID, "it is cut short, or was not written by gcomputed");
}

/* Returns how many bytes the digits at the start of `text` gave. */
static size_t from_hex(const char *text, char *bytes)
{
    size_t count = 0;
    for (; isxdigit((unsigned char)text[0]) && isxdigit((unsigned char)text[1]); text += 2)
        bytes[count++] = (char)strtoul((char[]){text[0], text[1], 0}, NULL, 16);
    return count;
}

/* `header` has a 0 after it, and `digits` points into it. */
static int read_format_2(struct iovec bytes, const char *header, const char *digits,
                         struct kept_frame *out, struct gc_error *err)
{
    *out = (struct kept_frame){2, .data_offset = sizeof(struct kept_header),
                               .first_sum = KEPT_FIRST_SUM};
    char description[sizeof(struct kept_header)], *end;
    if (parse_description((struct iovec){description, from_hex(digits, description)}, out, err) < 0)
        return err->code;
    out->checksum = strtoull(header + SUMMED_BYTES, &end, 16);
    if (strcmp(end, "\n") != 0 || bytes.iov_len < out->data_offset + gc_layout_bytes(&out->layout))
        return fail_cut_short(err);
    out->last_part = (struct iovec){malloc(SUMMED_BYTES), SUMMED_BYTES};
    if (!out->last_part.iov_base)
        return gc_fail_memory(err);
    memcpy(out->last_part.iov_base, header, SUMMED_BYTES);
    return 0;
}

/* In format 1 the checksum begins with the header, which is all that comes before the data. */
static int sum_header(const char *base, struct kept_frame *frame, struct gc_error *err)
{
    AUTO_FREE char *copy = malloc(PIECE_BYTES);
    if (!copy)
        return gc_fail_memory(err);
    uint64_t sum = checksum_begin(0, frame->data_offset);
    for (uint64_t at = 0; at < frame->data_offset; at += PIECE_BYTES) {
        const uint64_t size = min_u64(PIECE_BYTES, frame->data_offset - at);
        if (disk_copy(copy, base + at, size, err) < 0)
            return err->code;
        sum = checksum_add(sum, copy, size);
    }
    frame->first_sum = checksum_begin(sum, gc_layout_bytes(&frame->layout));
    return 0;
}

static int read_format_1(struct iovec bytes, struct kept_frame *out, struct gc_error *err)
{
    struct gc_kept_ending ending = {0};
    const char *base = bytes.iov_base;
    size_t left = bytes.iov_len;
    if (left < sizeof ending)
        return fail_cut_short(err);
    left -= sizeof ending;
    if (disk_copy(&ending, base + left, sizeof ending, err) < 0)
        return err->code;
    if (memcmp(ending.magic, GC_KEPT_MAGIC, sizeof ending.magic) != 0 ||
        ending.description_bytes > min_u64(left, MAX_DESCRIPTION_BYTES))
        return fail_cut_short(err);

    left -= ending.description_bytes;
    *out = (struct kept_frame){1, .checksum = ending.checksum};
    AUTO_FREE char *description = malloc(max_u64(ending.description_bytes, 1));
    if (!description)
        return gc_fail_memory(err);
    if (disk_copy(description, base + left, ending.description_bytes, err) < 0 ||
        parse_description((struct iovec){description, ending.description_bytes}, out, err) < 0)
        return err->code;
    if (gc_layout_bytes(&out->layout) >= left)
        return fail_cut_short(err);
    out->data_offset = left - gc_layout_bytes(&out->layout);
    if (sum_header(base, out, err) < 0)
        return err->code;
    out->last_part = (struct iovec){MOVE(description), ending.description_bytes};
    return 0;
}

int kept_frame_read(struct iovec bytes, struct kept_frame *out, struct gc_error *err)
{
    char header[sizeof(struct kept_header) + 1] = "";
    if (disk_copy(header, bytes.iov_base, min_u64(bytes.iov_len, sizeof header - 1), err) < 0)
        return err->code;
    const char *dict = header + GC_NPY_PREFIX_BYTES, *after = dict + strcspn(dict, "}");
    const size_t length = strlen("}" GC_KEPT_COMMENT);
    return strncmp(after, "}" GC_KEPT_COMMENT, length) == 0
               ? read_format_2(bytes, header, after + length, out, err)
               : read_format_1(bytes, out, err);
}
