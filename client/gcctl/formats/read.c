/* From a word of the command line to an array. */
#include "client/gcctl/formats/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Enough for an .npz in a .tar.gz. An archive can be made to hold itself. */
#define MAX_DEPTH 3

/* Tables and fields seldom shrink by more than this; a file made to exhaust memory does. */
#define UNPACKED_RATIO 20
#define LEAST_UNPACKED_BYTES GIB

static uint64_t default_unpacked_bytes(uint64_t size_bytes)
{
    const uint64_t memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    return min_u64(max_u64(UNPACKED_RATIO * size_bytes, LEAST_UNPACKED_BYTES), memory_bytes / 2);
}

static int map_and_read(struct source *source, struct file_array *out, struct gc_error *err)
{
    file_array_adopt(out, NULL);
    source->size = (size_t)lseek(source->fd, 0, SEEK_END);
    out->mapped_bytes = max_u64(source->size, 1);
    source->bytes =
        mmap(NULL, out->mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, source->fd, 0);
    if (source->bytes == MAP_FAILED)
        return gc_fail(err, GC_ERR_INVALID, "%s", strerror(errno));
    out->mapped = source->bytes;
    if (!source->unpacked_bytes)
        source->unpacked_bytes = default_unpacked_bytes(source->size);

    const struct format *format = format_of(source);
    if (format->refusal)
        return gc_fail(err, GC_ERR_INVALID, "it is %s", format->refusal);
    if (source->wanted && !format->has_names)
        return gc_fail(err, GC_ERR_INVALID, "it holds one array, with no name; leave out ':%s'",
                       source->wanted);
    if (source->depth++ > MAX_DEPTH)
        return gc_fail(err, GC_ERR_INVALID, "it is packed more than %d deep; unpack it first",
                       MAX_DEPTH);
    return format->read(source, out, err);
}

int source_read(struct source source, struct file_array *out, struct gc_error *err)
{
    const int rc = map_and_read(&source, out, err);
    close(source.fd);
    return rc;
}

/* What cannot be mapped, such as a pipe, is copied to a file in memory. */
static int open_mappable(const char *path)
{
    const bool is_stdin = strcmp(path, "-") == 0;
    const int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat file;
    if (fd < 0 || (!is_stdin && fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_size))
        return fd;
    const int copy = memfd_create("input", MFD_CLOEXEC);
    char chunk[64 * KIB];
    ssize_t got;
    while ((got = read(fd, chunk, sizeof chunk)) > 0 && write(copy, chunk, (size_t)got) == got)
        continue;
    close(fd);
    if (got)
        close(copy);
    return got ? -1 : copy;
}

/* Both parts may have colons of their own, so the longest that is a file wins. */
static const char *cut_off_name(char *path)
{
    const size_t whole = strlen(path);
    for (size_t length = whole; length > 0; length--) {
        const char after = path[length];
        if (after && after != ':')
            continue;
        path[length] = 0;
        if (strcmp(path, "-") == 0 || access(path, F_OK) == 0)
            return after ? path + length + 1 : NULL;
        path[length] = after;
    }
    return NULL;
}

/* [nx, ny, nz, 3] becomes [3, nx, ny, nz], in the same memory order. */
static int move_components(struct file_array *array, struct gc_error *err)
{
    struct gc_layout *layout = &array->layout;
    if (layout->shape[3] != 3)
        return gc_fail(err, GC_ERR_INVALID, "--components-last needs [nx, ny, nz, 3], not %s",
                       gc_shape_text(layout).text);
    const uint64_t cells = gc_layout_count(layout) / 3, size = gc_dtype_size(layout->dtype);
    char *data = malloc(max_u64(gc_layout_bytes(layout), 1));
    if (!data)
        return gc_fail_memory(err);
    for (uint64_t cell = 0; cell < cells; cell++)
        for (uint64_t c = 0; c < 3; c++) {
            const uint64_t apart = (c * cells + cell) * size, together = (cell * 3 + c) * size;
            memcpy(data + (layout->column_major ? together : apart),
                   array->data + (layout->column_major ? apart : together), size);
        }
    file_array_adopt(array, data);
    memmove(layout->shape + 1, layout->shape, 3 * sizeof *layout->shape);
    layout->shape[0] = 3;
    return 0;
}

int file_array_read(const char *path, const struct read_options *options, struct file_array *out,
                    struct gc_error *err)
{
    AUTO_FREE char *file_name = strdup(path);
    if (!file_name)
        return gc_fail_memory(err);
    struct source source = {.file_name = file_name,
                            .wanted = cut_off_name(file_name),
                            .options = options,
                            .unpacked_bytes = options->unpacked_bytes};
    int rc = (source.fd = open_mappable(file_name)) < 0
                 ? gc_fail(err, GC_ERR_INVALID, "%s", strerror(errno))
                 : source_read(source, out, err);
    if (rc == 0 && options->dtype >= 0 && file_array_convert(out, options->dtype, err) < 0)
        rc = gc_error_prefix(err, "--dtype");
    if (rc == 0 && options->components_last && out->layout.ndim == 4)
        rc = move_components(out, err);
    return rc < 0
               ? gc_error_prefix(err, "%s", strcmp(file_name, "-") ? file_name : "standard input")
               : 0;
}
