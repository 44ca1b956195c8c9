/* Arrays in files. */
#pragma once

#include "proto/layout.h"

#include <stdio.h>

/* What the command line says about every file that it names. */
struct read_options {
    int dtype;           /* -1 for the file's own, which for text is float64 */
    const char *columns; /* numbers, ranges and header names, with commas between; or NULL */
    uint64_t skip_rows;
    bool components_last;    /* a file of four axes is [nx, ny, nz, 3] */
    char delimiter, decimal; /* 0 to work it out */
    struct gc_layout raw;    /* its shape, if ndim is not 0, says that files are raw bytes */
    void (*progress)(uint64_t done, uint64_t total); /* through long text; may be NULL */
};

/* Zero it to start. */
struct file_array {
    struct gc_layout layout;
    char *data;
    bool is_text, is_raw;
    char **labels;    /* the header's name for each column, or NULL */
    char notes[1024]; /* lines that the user should see, though the file was read */
    void *owned;      /* heap memory that data may point into */
    void *mapped;     /* likewise */
    size_t mapped_bytes;
};

/* `path` may be "-". The content decides the format, except for .fvecs, .ivecs and .bvecs. */
int file_array_read(const char *path, const struct read_options *options, struct file_array *out,
                    struct gc_error *err);
void file_array_fini(struct file_array *array);

/* Writes by rename, so that a failure leaves the old file. `path` may be "-". */
int file_replace(const char *path, void (*write)(FILE *file, const void *content),
                 const void *content, struct gc_error *err);

/* The same, as CSV if the path ends in .csv and otherwise as .npy. */
int file_array_write(const char *path, const struct gc_layout *layout, const void *data,
                     struct gc_error *err);

/* Stores a value if the dtype holds it: exactly for integers, and in range for floats. */
bool store_value(enum gc_dtype dtype, void *data, uint64_t index, long double value);

/* Digits that read back as the same integer or double; "nan", "inf" and "-inf" as such. */
struct number_text {
    char text[32];
};
struct number_text exact_text(enum gc_dtype dtype, long double value);

/* ---- One pair for each format. A reader may change the bytes, and point into them. ---- */

bool npy_recognise(const char *bytes, size_t size);
int npy_parse(char *bytes, size_t size, struct file_array *out, struct gc_error *err);
void npy_write(FILE *file, const struct gc_layout *layout, const void *data);

/* Rows that each begin with their length, as a 32-bit integer. */
int vecs_parse(char *bytes, size_t size, enum gc_dtype dtype, struct file_array *out,
               struct gc_error *err);

int text_parse(const char *bytes, size_t size, const struct read_options *options,
               struct file_array *out, struct gc_error *err);
