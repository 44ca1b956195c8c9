/* What the code for each format shares. */
#pragma once

#include "client/gcctl/formats/formats.h"

#include <inttypes.h>
#include <string.h>

/* A file, or what was unpacked from one. A reader may change the bytes, and point into them. */
struct source {
    char *bytes;
    size_t size;
    int fd;                /* holds the same bytes */
    const char *file_name; /* for its extension */
    const char *wanted;    /* the NAME of FILE:NAME, or NULL */
    const struct read_options *options;
    uint64_t unpacked_bytes; /* the limit, which the outermost file sets */
    int depth;               /* how many files it is inside */
};

struct format {
    const char *extensions; /* each with a space after it */
    /* Without this, a format that is read or refused is known by its extension. */
    bool (*recognise)(const struct source *source);
    int (*read)(const struct source *source, struct file_array *out, struct gc_error *err);
    void (*write)(FILE *file, const struct format *format, const struct file_array *array);
    const char *refusal; /* what it is and how to convert it, if it is not read */
    bool has_names;      /* it takes FILE:NAME */
    bool has_rows;       /* it holds at most two axes */
    char delimiter;      /* of text */
    enum gc_dtype dtype; /* of formats that have only one; otherwise 0 */
};

/* Gives .npy for an extension that no format has. */
const struct format *format_named(const char *file_name);
const struct format *format_of(const struct source *source);

/* Reads the file in `source.fd`, in place of any that `out` had mapped. Closes it. */
int source_read(struct source source, struct file_array *out, struct gc_error *err);

static inline bool source_has(const struct source *source, size_t at, const char *magic)
{
    return source->size >= at + strlen(magic) && !memcmp(source->bytes + at, magic, strlen(magic));
}

/* Makes heap memory the array's data. The source's bytes are gone afterwards. */
void file_array_adopt(struct file_array *array, void *data);
void file_array_note(struct file_array *array, const char *format, ...) PRINTF_LIKE(2, 3);
int file_array_convert(struct file_array *array, enum gc_dtype dtype, struct gc_error *err);

/* Points the array, whose layout is set, at bytes that must be exactly its size. */
int file_array_view(struct file_array *array, char *bytes, size_t size, bool big_endian,
                    struct gc_error *err);

/* Stores a value if the dtype holds it: exactly for integers, and in range for floats. */
bool store_value(enum gc_dtype dtype, void *data, uint64_t index, long double value);
void swap_bytes(char *data, uint64_t size_bytes, size_t element_bytes);

#define READER(name)                                                                               \
    int name(const struct source *source, struct file_array *out, struct gc_error *err)
#define WRITER(name)                                                                               \
    void name(FILE *file, const struct format *format, const struct file_array *array)

READER(npy_read);
READER(vecs_read); /* rows that each begin with their length */
READER(bin_read);  /* the numbers of rows and columns, then the rows */
READER(raw_read);
READER(text_read);
READER(ply_read);
READER(safetensors_read);
READER(hdf5_read);
READER(packed_read); /* compressed, or an archive */

WRITER(npy_write);
WRITER(vecs_write);
WRITER(bin_write);
WRITER(raw_write);
WRITER(text_write);
WRITER(png_write);

/* Whether --shape, --dtype and --offset account for every byte. */
bool raw_fits(const struct source *source);

/* An array of one axis is written as a column. */
static inline uint64_t columns_of(const struct gc_layout *layout)
{
    return layout->ndim == 2 ? layout->shape[1] : 1;
}

static inline uint64_t rows_of(const struct gc_layout *layout)
{
    return layout->ndim ? layout->shape[0] : 1;
}
