#include "daemon/store/kept_file.h"

#include "proto/frame.h"
#include "proto/npy.h"
#include "proto/unpack.h"

#include <inttypes.h>
#include <sys/mman.h>

#define FORMAT 1
#define MAX_DESCRIPTION_BYTES MIB
/* At a time, so that they are still in the cache for the checksum. */
#define COPY_BYTES (4 * KEPT_BLOCK_BYTES)

static int decode_description(const msgpack_object *map, struct kept_file *out,
                              struct gc_error *err)
{
    const msgpack_object *format = gc_member(map, "format"), *shared = gc_member(map, "shared");
    int64_t version;
    if (!format || !shared || gc_expect_int(format, 1, INT64_MAX, &version, err) < 0)
        return gc_fail(err, GC_ERR_INVALID, "its description is damaged");
    if (version != FORMAT)
        return gc_fail(err, GC_ERR_UNSUPPORTED, "it is of format %" PRId64 ", from a later release",
                       version);
    return gc_expect_bool(shared, &out->shared, err) < 0 ? err->code
                                                         : gc_layout_decode(map, &out->layout, err);
}

static int parse_description(struct iovec bytes, struct kept_file *out, struct gc_error *err)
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

static struct kept_file *file_new(const struct gc_layout *layout, bool shared)
{
    const uint64_t count = ceil_div(gc_layout_bytes(layout), KEPT_BLOCK_BYTES) + 1;
    struct kept_file *file = malloc(sizeof *file + count * sizeof *file->sums);
    if (file)
        *file = (struct kept_file){*layout, shared};
    return file;
}

/* Goes on from sums[0], and notes the sum after each block. */
static void sum_blocks(uint64_t *sums, const char *bytes, uint64_t size_bytes)
{
    for (uint64_t at = 0; at < size_bytes; at += KEPT_BLOCK_BYTES, sums++)
        sums[1] = checksum_add(sums[0], bytes + at, min_u64(KEPT_BLOCK_BYTES, size_bytes - at));
}

static uint64_t last_sum(const struct kept_file *file)
{
    return file->sums[ceil_div(gc_layout_bytes(&file->layout), KEPT_BLOCK_BYTES)];
}

/* Fills in the sums from the mapping, in which the header comes just before the data. */
static int sum_mapping(struct kept_file *file, uint64_t header_bytes, struct gc_error *err)
{
    const uint64_t data_bytes = gc_layout_bytes(&file->layout);
    AUTO_FREE char *copy = malloc(COPY_BYTES);
    if (!copy)
        return gc_fail_memory(err);
    uint64_t sum = checksum_begin(0, header_bytes);
    for (uint64_t at = 0; at < header_bytes; at += COPY_BYTES) {
        const uint64_t size = min_u64(COPY_BYTES, header_bytes - at);
        if (disk_copy(copy, file->data - header_bytes + at, size, err) < 0)
            return err->code;
        sum = checksum_add(sum, copy, size);
    }
    file->sums[0] = checksum_begin(sum, data_bytes);
    for (uint64_t at = 0; at < data_bytes; at += COPY_BYTES) {
        const uint64_t size = min_u64(COPY_BYTES, data_bytes - at);
        if (disk_copy(copy, file->data + at, size, err) < 0)
            return err->code;
        sum_blocks(&file->sums[at / KEPT_BLOCK_BYTES], copy, size);
    }
    return 0;
}

int kept_file_parse(struct iovec bytes, struct kept_file **out, struct gc_error *err)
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
    struct kept_file described = {0};
    AUTO_FREE char *description = malloc(max_u64(ending.description_bytes, 1));
    if (!description)
        return gc_fail_memory(err);
    if (disk_copy(description, base + left, ending.description_bytes, err) < 0 ||
        parse_description((struct iovec){description, ending.description_bytes}, &described, err) <
            0)
        return err->code;
    if (gc_layout_bytes(&described.layout) >= left)
        return fail_cut_short(err);

    left -= gc_layout_bytes(&described.layout);
    AUTO_FREE struct kept_file *file = file_new(&described.layout, described.shared);
    if (!file)
        return gc_fail_memory(err);
    file->data = base + left;
    if (sum_mapping(file, left, err) < 0)
        return err->code;
    if (checksum(last_sum(file), description, ending.description_bytes) != ending.checksum)
        return gc_fail(err, GC_ERR_INVALID, "its checksum is wrong");
    *out = MOVE(file);
    return 0;
}

int kept_file_open(const struct folder *folder, const char *name, struct kept_file **out,
                   struct gc_error *err)
{
    struct iovec mapping;
    if (disk_map_in(folder, name, &mapping, err) < 0)
        return err->code;
    if (kept_file_parse(mapping, out, err) < 0) {
        munmap(mapping.iov_base, mapping.iov_len);
        return err->code;
    }
    (*out)->mapping = mapping;
    gc_append((*out)->name, sizeof(*out)->name, "%s", name);
    return 0;
}

static int write_parts(const struct folder *folder, struct kept_file *file, const void *data,
                       const struct gc_pack *description, struct gc_error *err)
{
    const uint64_t data_bytes = gc_layout_bytes(&file->layout);
    struct gc_npy_header header = gc_npy_header(&file->layout);
    file->sums[0] = checksum_begin(checksum(0, header.bytes, header.size), data_bytes);
    sum_blocks(file->sums, data, data_bytes);
    struct gc_kept_ending ending = {description->bytes.size};
    ending.checksum = checksum(last_sum(file), description->bytes.data, description->bytes.size);
    memcpy(ending.magic, GC_KEPT_MAGIC, sizeof ending.magic);
    const struct iovec parts[] = {{header.bytes, header.size},
                                  {(void *)data, data_bytes},
                                  {description->bytes.data, description->bytes.size},
                                  {&ending, sizeof ending}};
    if (disk_replace_in(folder, file->name, parts, COUNT_OF(parts), true, err) < 0)
        return err->code;
    struct gc_error ignored;
    if (disk_map_in(folder, file->name, &file->mapping, &ignored) == 0 &&
        file->mapping.iov_len > header.size + data_bytes)
        file->data = (char *)file->mapping.iov_base + header.size;
    return 0;
}

int kept_file_write(const struct folder *folder, const char *name, struct kept_contents contents,
                    struct kept_file **out, struct gc_error *err)
{
    struct kept_file *file = file_new(contents.layout, contents.shared);
    if (!file)
        return gc_fail_memory(err);
    gc_append(file->name, sizeof file->name, "%s", name);
    struct gc_pack description = {0};
    gc_pack_map(&description, NULL);
    gc_pack_uint(&description, "format", FORMAT);
    gc_layout_pack(&description, contents.layout);
    gc_pack_bool(&description, "shared", contents.shared);
    gc_pack_end(&description);
    const int rc = description.failed ? gc_fail_memory(err)
                                      : write_parts(folder, file, contents.data, &description, err);
    gc_pack_fini(&description);
    if (rc == 0)
        *out = file->data ? MOVE(file) : NULL;
    kept_file_close(file);
    return rc;
}

static int read_blocks(const struct kept_file *file, uint64_t offset, uint64_t size_bytes, char *to,
                       struct gc_error *err)
{
    const uint64_t *expected = &file->sums[offset / KEPT_BLOCK_BYTES];
    uint64_t sums[COPY_BYTES / KEPT_BLOCK_BYTES + 1] = {expected[0]};
    if (disk_copy(to, file->data + offset, size_bytes, err) < 0)
        return err->code;
    sum_blocks(sums, to, size_bytes);
    if (memcmp(sums, expected, (ceil_div(size_bytes, KEPT_BLOCK_BYTES) + 1) * sizeof *sums) != 0)
        return gc_fail(err, GC_ERR_INTERNAL, "it has changed since it was checked");
    return 0;
}

int kept_file_read(const struct kept_file *file, uint64_t offset, uint64_t size_bytes, void *to,
                   struct gc_error *err)
{
    assert(offset % KEPT_BLOCK_BYTES == 0);
    for (uint64_t at = 0; at < size_bytes; at += COPY_BYTES)
        if (read_blocks(file, offset + at, min_u64(COPY_BYTES, size_bytes - at), (char *)to + at,
                        err) < 0)
            return gc_error_prefix(err, "cannot use the kept file %s", file->name);
    return 0;
}

void kept_file_close(struct kept_file *file)
{
    if (file && file->mapping.iov_base)
        munmap(file->mapping.iov_base, file->mapping.iov_len);
    free(file);
}
