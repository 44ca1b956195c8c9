#include "daemon/store/kept_file.h"

#include <assert.h>
#include <sys/mman.h>

/* At a time, so that they are still in the cache for the checksum. */
#define COPY_BYTES (4 * KEPT_BLOCK_BYTES)

static struct kept_file *file_new(const struct gc_layout *layout, bool shared)
{
    const uint64_t count = ceil_div(gc_layout_bytes(layout), KEPT_BLOCK_BYTES) + 1;
    struct kept_file *file = malloc(sizeof *file + count * sizeof *file->sums);
    if (file)
        *file = (struct kept_file){*layout, shared, KEPT_FORMAT};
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

static int sum_mapping(struct kept_file *file, struct gc_error *err)
{
    const uint64_t data_bytes = gc_layout_bytes(&file->layout);
    AUTO_FREE char *copy = malloc(COPY_BYTES);
    if (!copy)
        return gc_fail_memory(err);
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
    struct kept_frame frame;
    if (kept_frame_read(bytes, &frame, err) < 0)
        return err->code;
    AUTO_FREE void *last_part = frame.last_part.iov_base;
    AUTO_FREE struct kept_file *file = file_new(&frame.layout, frame.shared);
    if (!file)
        return gc_fail_memory(err);
    file->format = frame.format;
    file->data = (const char *)bytes.iov_base + frame.data_offset;
    file->sums[0] = frame.first_sum;
    if (sum_mapping(file, err) < 0)
        return err->code;
    if (checksum(last_sum(file), last_part, frame.last_part.iov_len) != frame.checksum)
        return gc_fail(err, GC_ERR_INVALID, "its checksum is wrong");
    *out = MOVE(file);
    return 0;
}

int kept_file_open(const struct folder *folder, const char *name, struct kept_file **out,
                   struct gc_error *err)
{
    const struct disk_stamp stamp = disk_stamp_of(folder, name);
    struct iovec mapping;
    if (disk_map_in(folder, name, &mapping, err) < 0)
        return err->code;
    if (kept_file_parse(mapping, out, err) < 0) {
        munmap(mapping.iov_base, mapping.iov_len);
        return err->code;
    }
    (*out)->mapping = mapping;
    (*out)->stamp = stamp;
    gc_append((*out)->name, sizeof(*out)->name, "%s", name);
    return 0;
}

/* Takes the file, which has just been written. NULL if it cannot be opened. */
static struct kept_file *reopen(const struct folder *folder, const char *name,
                                struct kept_file *file)
{
    gc_append(file->name, sizeof file->name, "%s", name);
    file->stamp = disk_stamp_of(folder, name);
    if (disk_map_in(folder, name, &file->mapping, &(struct gc_error){0}) < 0 ||
        file->mapping.iov_len < sizeof(struct kept_header) + gc_layout_bytes(&file->layout)) {
        kept_file_close(file);
        return NULL;
    }
    file->data = (char *)file->mapping.iov_base + sizeof(struct kept_header);
    return file;
}

int kept_file_write(const struct folder *folder, const char *name, struct kept_contents contents,
                    struct kept_file **out, struct gc_error *err)
{
    AUTO_FREE struct kept_file *file = file_new(contents.layout, contents.shared);
    if (!file)
        return gc_fail_memory(err);
    struct kept_header header;
    const struct iovec parts[] = {{&header, sizeof header},
                                  {(void *)contents.data, gc_layout_bytes(contents.layout)}};
    file->sums[0] = KEPT_FIRST_SUM;
    sum_blocks(file->sums, contents.data, parts[1].iov_len);
    if (kept_header_make(contents.layout, contents.shared, last_sum(file), &header, err) < 0 ||
        disk_replace_in(folder, name, parts, COUNT_OF(parts), true, err) < 0)
        return err->code;
    *out = reopen(folder, name, MOVE(file));
    return 0;
}

bool kept_file_can_grow(const struct kept_file *file, const struct folder *folder, const char *name)
{
    return file->format == KEPT_FORMAT && !file->layout.column_major &&
           disk_stamps_match(file->stamp, disk_stamp_of(folder, name));
}

uint64_t kept_file_last_block(const struct kept_file *file)
{
    return gc_layout_bytes(&file->layout) / KEPT_BLOCK_BYTES * KEPT_BLOCK_BYTES;
}

int kept_file_grow(const struct kept_file *old, const struct folder *folder, const char *name,
                   struct kept_contents contents, struct kept_file **out, struct gc_error *err)
{
    AUTO_FREE struct kept_file *file = file_new(contents.layout, contents.shared);
    if (!file)
        return gc_fail_memory(err);
    const uint64_t from = kept_file_last_block(old), old_bytes = gc_layout_bytes(&old->layout),
                   new_bytes = gc_layout_bytes(contents.layout);
    memcpy(file->sums, old->sums, (from / KEPT_BLOCK_BYTES + 1) * sizeof *file->sums);
    sum_blocks(&file->sums[from / KEPT_BLOCK_BYTES], contents.data, new_bytes - from);
    struct kept_header before, after;
    const struct disk_growth growth = {
        sizeof after + old_bytes,
        {(char *)contents.data + (old_bytes - from), new_bytes - old_bytes},
        {&before, sizeof before},
        {&after, sizeof after}};
    if (kept_header_make(&old->layout, old->shared, last_sum(old), &before, err) < 0 ||
        kept_header_make(contents.layout, contents.shared, last_sum(file), &after, err) < 0 ||
        disk_grow(folder, name, growth, err) < 0)
        return err->code;
    *out = reopen(folder, name, MOVE(file));
    return 0;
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
