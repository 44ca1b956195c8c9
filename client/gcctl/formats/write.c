#include "client/gcctl/formats/reader.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

struct number_text exact_text(enum gc_dtype dtype, long double value)
{
    struct number_text out = {"nan"};
    if (gc_dtype_kind(dtype) != 'f') {
        snprintf(out.text, sizeof out.text, "%.0Lf", value);
    } else if (!isnan(value)) {
        for (int digits = 15; digits <= 17; digits++) {
            snprintf(out.text, sizeof out.text, "%.*g", digits, (double)value);
            if (strtod(out.text, NULL) == (double)value)
                break;
        }
    }
    return out;
}

WRITER(text_write)
{
    const struct gc_layout *layout = &array->layout;
    for (uint64_t i = 0; i < gc_layout_count(layout); i++) {
        fputs(exact_text(layout->dtype, gc_dtype_read(layout->dtype, array->data, i)).text, file);
        fputc((i + 1) % columns_of(layout) ? format->delimiter : '\n', file);
    }
}

/* A new file beside the target, with the mode that the target has or would get. */
static FILE *open_beside(const char *target, const struct stat *existing, char *temporary)
{
    gc_append(temporary, PATH_MAX, "%s.XXXXXX", target);
    const int fd = mkstemp(temporary);
    const mode_t mask = umask(0);
    umask(mask);
    if (fd < 0 || fchmod(fd, existing ? existing->st_mode & 0777 : 0666 & ~mask) < 0)
        return NULL;
    return fdopen(fd, "w");
}

int file_replace(const char *path, void (*write)(FILE *file, const void *content),
                 const void *content, struct gc_error *err)
{
    struct stat existing;
    char resolved[PATH_MAX], temporary[PATH_MAX] = "";
    const bool exists = stat(path, &existing) == 0, is_stdout = strcmp(path, "-") == 0;
    const bool in_place = is_stdout || (exists && !S_ISREG(existing.st_mode));
    const char *target = realpath(path, resolved) ? resolved : path; /* keeps a link a link */
    FILE *file = is_stdout  ? fdopen(dup(STDOUT_FILENO), "w")
                 : in_place ? fopen(path, "we")
                            : open_beside(target, exists ? &existing : NULL, temporary);
    bool written = file != NULL;
    if (file) {
        write(file, content);
        written = fflush(file) == 0 && !ferror(file) && (in_place || fsync(fileno(file)) == 0);
        written &= fclose(file) == 0;
    }
    if (written && (in_place || rename(temporary, target) == 0))
        return 0;
    gc_error_set(err, GC_ERR_INVALID, "cannot write %s: %s", path, strerror(errno));
    unlink(temporary);
    return GC_ERR_INVALID;
}

struct array_to_write {
    const struct format *format;
    struct file_array array;
};

static void write_array(FILE *file, const void *content)
{
    const struct array_to_write *job = content;
    job->format->write(file, job->format, &job->array);
}

int file_check_writable(const char *path, struct gc_error *err)
{
    if (format_named(path)->write)
        return 0;
    return gc_fail(
        err, GC_ERR_INVALID,
        "%s files cannot be written; use .npy, .csv, .tsv, .txt, .fvecs, .fbin, .raw or .png",
        strrchr(path, '.'));
}

bool file_is_picture(const char *path)
{
    return format_named(path)->write == png_write;
}

int file_array_write(const char *path, const struct gc_layout *layout, const void *data,
                     struct gc_error *err)
{
    const struct format *format = format_named(path);
    if (file_check_writable(path, err) < 0)
        return err->code;
    if (file_is_picture(path) && (layout->ndim != 2 || gc_layout_count(layout) == 0 ||
                                  max_u64(layout->shape[0], layout->shape[1]) > 1000000))
        return gc_fail(err, GC_ERR_INVALID,
                       "%s: a picture has two axes of 1 to 1,000,000, and this is %s; take a "
                       "plane, as with [:, :, 0]",
                       path, gc_shape_text(layout).text);
    const bool overflows = format->dtype && (rows_of(layout) | columns_of(layout)) > INT32_MAX;
    if (overflows || (format->has_rows && layout->ndim > 2))
        return gc_fail(err, GC_ERR_INVALID, "%s: it holds two axes%s, and this is %s; write .npy",
                       path, overflows ? " below 2^31" : "", gc_shape_text(layout).text);
    struct array_to_write job = {format, {*layout, (char *)data}};
    const int rc = format->dtype && file_array_convert(&job.array, format->dtype, err) < 0
                       ? gc_error_prefix(err, "%s", path)
                       : file_replace(path, write_array, &job, err);
    file_array_fini(&job.array);
    return rc;
}
