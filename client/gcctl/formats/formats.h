/* Arrays in files. */
#pragma once

#include "proto/layout.h"

#include <stdio.h>

#define MAX_MISSING 16

enum answer { ANSWER_NONE, ANSWER_YES, ANSWER_NO };

/* What the command line says about every file that it names. */
struct read_options {
    int dtype;               /* -1 for the file's own, which for text is float64 */
    const char *columns;     /* numbers, ranges and header names, with commas between; or NULL */
    bool components_last;    /* a file of four axes is [nx, ny, nz, 3] */
    uint64_t unpacked_bytes; /* the most that a compressed file may hold; 0 for the default */

    uint64_t skip_rows;
    char delimiter, decimal; /* 0 to work it out */
    enum answer header, comments;
    char *missing[MAX_MISSING + 1];                  /* more cells that mean NaN; ends with NULL */
    void (*progress)(uint64_t done, uint64_t total); /* through long text; may be NULL */

    struct gc_layout raw; /* its shape, if ndim is not 0, says that files are raw bytes */
    uint64_t offset_bytes;
    bool big_endian;
};

/* Zero it to start. */
struct file_array {
    struct gc_layout layout;
    char *data;
    bool is_text, is_raw, has_columns;
    char **labels;    /* the header's name for each column, or NULL */
    char notes[1024]; /* lines that the user should see, though the file was read */
    void *owned;      /* heap memory that data may point into */
    void *mapped;     /* likewise */
    size_t mapped_bytes;
};

/* `path` is FILE or FILE:NAME, and FILE may be "-". */
int file_array_read(const char *path, const struct read_options *options, struct file_array *out,
                    struct gc_error *err);
void file_array_fini(struct file_array *array);

/* Writes by rename, so that a failure leaves the old file. `path` may be "-". */
int file_replace(const char *path, void (*write)(FILE *file, const void *content),
                 const void *content, struct gc_error *err);

/* Fails if the extension is that of a format which cannot be written. */
int file_check_writable(const char *path, struct gc_error *err);

/* Replaces the file with a row-major array, in the extension's format or else as .npy. */
int file_array_write(const char *path, const struct gc_layout *layout, const void *data,
                     struct gc_error *err);

/* Digits that read back as the same integer or double; "nan", "inf" and "-inf" as such. */
struct number_text {
    char text[32];
};
struct number_text exact_text(enum gc_dtype dtype, long double value);

/* The values at the two ends of a picture's colours. */
struct picture_range {
    long double low, high;
    bool has_both_signs; /* so white is 0 */
    bool has_others;     /* which are not finite, and are black */
};
struct picture_range picture_range(const struct gc_layout *layout, const void *data);
bool file_is_picture(const char *path);
