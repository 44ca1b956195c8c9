#include "client/gcctl/formats/formats.h"

#include <errno.h>
#include <fcntl.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct {
    const char *extension;
    enum gc_dtype dtype;
} vecs_formats[] = {{".fvecs", GC_FLOAT32}, {".ivecs", GC_INT32}, {".bvecs", GC_UINT8}};

/* Formats that people do pass by mistake. */
static const struct {
    const char *magic, *advice;
} foreign_formats[] = {
    {"PK\3\4", "a zip archive, such as .npz or .xlsx; extract the .npy, or save it as CSV"},
    {"\x1f\x8b", "compressed; pipe it through zcat, with - as the file"},
    {"\x89HDF", "HDF5; save the array with numpy.save"},
};

bool store_value(enum gc_dtype dtype, void *data, uint64_t index, long double value)
{
    const char kind = gc_dtype_kind(dtype);
    if (kind != 'f' && !(value >= -0x1p63L && value < 0x1p64L))
        return false;
    gc_dtype_write(dtype, data, index, value);
    if (dtype >= GC_FLOAT32 && fabsl(value) <= FLT_MAX)
        return true;
    const long double stored = gc_dtype_read(dtype, data, index);
    return kind == 'f' ? !isinf(stored) || isinf(value) : stored == value;
}

/* Maps a file, or reads what cannot be mapped, such as a pipe. */
static int load(int fd, struct file_array *out, char **bytes, size_t *size)
{
    struct stat file;
    if (fstat(fd, &file) < 0)
        return -1;
    if (fd != STDIN_FILENO && S_ISREG(file.st_mode) && file.st_size > 0) {
        *size = (size_t)file.st_size;
        if ((*bytes = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0)) == MAP_FAILED)
            return -1;
        out->mapped = *bytes;
        out->mapped_bytes = *size;
        return 0;
    }
    FILE *sink = open_memstream(bytes, size);
    if (!sink)
        return -1;
    char chunk[64 * KIB];
    ssize_t got;
    while ((got = read(fd, chunk, sizeof chunk)) > 0 && fwrite(chunk, (size_t)got, 1, sink) == 1)
        continue;
    const int closed = fclose(sink);
    out->owned = *bytes;
    return got == 0 ? closed : -1;
}

static int parse_raw(char *bytes, size_t size, const struct read_options *options,
                     struct file_array *out, struct gc_error *err)
{
    if (options->dtype < 0)
        return gc_fail(err, GC_ERR_INVALID, "raw bytes need --dtype as well as --shape");
    out->layout = options->raw;
    out->layout.dtype = options->dtype;
    out->data = bytes;
    out->is_raw = true;
    if (gc_layout_check(&out->layout, err) < 0)
        return err->code;
    if (size != gc_layout_bytes(&out->layout))
        return gc_fail(err, GC_ERR_INVALID, "it has %zu bytes, but %s %s takes %" PRIu64, size,
                       gc_dtype_names[options->dtype], gc_shape_text(&out->layout).text,
                       gc_layout_bytes(&out->layout));
    return 0;
}

static int parse(const char *path, char *bytes, size_t size, const struct read_options *options,
                 struct file_array *out, struct gc_error *err)
{
    const char *extension = strrchr(path, '.');
    if (npy_recognise(bytes, size))
        return npy_parse(bytes, size, out, err);
    for (size_t i = 0; extension && i < COUNT_OF(vecs_formats); i++)
        if (strcasecmp(extension, vecs_formats[i].extension) == 0)
            return vecs_parse(bytes, size, vecs_formats[i].dtype, out, err);
    if (options->raw.ndim)
        return parse_raw(bytes, size, options, out, err);
    for (size_t i = 0; i < COUNT_OF(foreign_formats); i++) {
        const char *magic = foreign_formats[i].magic;
        if (size >= strlen(magic) && memcmp(bytes, magic, strlen(magic)) == 0)
            return gc_fail(err, GC_ERR_INVALID, "it is %s", foreign_formats[i].advice);
    }
    return text_parse(bytes, size, options, out, err);
}

static int convert(struct file_array *array, enum gc_dtype dtype, struct gc_error *err)
{
    const uint64_t count = gc_layout_count(&array->layout);
    AUTO_FREE char *data = malloc(max_u64(count, 1) * gc_dtype_size(dtype));
    if (!data)
        return gc_fail_memory(err);
    for (uint64_t i = 0; i < count; i++) {
        const long double value = gc_dtype_read(array->layout.dtype, array->data, i);
        if (!store_value(dtype, data, i, value))
            return gc_fail(err, GC_ERR_INVALID,
                           "value %" PRIu64 " is %s, which --dtype %s cannot hold", i,
                           exact_text(array->layout.dtype, value).text, gc_dtype_names[dtype]);
    }
    free(array->owned);
    array->owned = array->data = MOVE(data);
    array->layout.dtype = dtype;
    return 0;
}

/* [nx, ny, nz, 3] becomes [3, nx, ny, nz], in the same memory order. */
static int move_components(struct file_array *array, struct gc_error *err)
{
    struct gc_layout *layout = &array->layout;
    if (layout->ndim != 4 || layout->shape[3] != 3)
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
    free(array->owned);
    array->owned = array->data = data;
    memmove(layout->shape + 1, layout->shape, 3 * sizeof *layout->shape);
    layout->shape[0] = 3;
    return 0;
}

int file_array_read(const char *path, const struct read_options *options, struct file_array *out,
                    struct gc_error *err)
{
    const bool is_stdin = strcmp(path, "-") == 0;
    const int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    char *bytes = NULL;
    size_t size = 0;
    int rc = fd < 0 || load(fd, out, &bytes, &size) < 0
                 ? gc_fail(err, GC_ERR_INVALID, "%s", strerror(errno))
                 : parse(path, bytes, size, options, out, err);
    if (fd > STDIN_FILENO)
        close(fd);
    if (rc == 0 && options->dtype >= 0 && options->dtype != (int)out->layout.dtype)
        rc = convert(out, options->dtype, err);
    if (rc == 0 && options->components_last)
        rc = move_components(out, err);
    return rc < 0 ? gc_error_prefix(err, "%s", is_stdin ? "standard input" : path) : 0;
}

void file_array_fini(struct file_array *array)
{
    for (char **label = array->labels; label && *label; label++)
        free(*label);
    free(array->labels);
    free(array->owned);
    if (array->mapped)
        munmap(array->mapped, array->mapped_bytes);
}
