/* The vertices of a PLY file. The other elements are walked too, since a count that is wrong shows
 * only in where the file ends. */
#include "client/gcctl/formats/columns.h"
#include "client/gcctl/formats/text/number.h"

#include <ctype.h>

#define MAX_ELEMENTS 32
#define MAX_PROPERTIES 1024
#define MAX_WORDS 5

static const char *const type_names[GC_DTYPE_COUNT] = {
    [GC_INT8] = "char", [GC_UINT8] = "uchar", [GC_INT16] = "short",   [GC_UINT16] = "ushort",
    [GC_INT32] = "int", [GC_UINT32] = "uint", [GC_FLOAT32] = "float", [GC_FLOAT64] = "double",
};

struct property {
    const char *name;
    enum gc_dtype dtype;
    enum gc_dtype length_dtype; /* of a list; otherwise 0 */
};

struct element {
    const char *name;
    uint64_t count;
    const struct property *first, *end;
};

struct ply {
    char *next, *end;
    char newline;
    enum { UNKNOWN, ASCII, LITTLE, BIG } encoding;
    size_t element_count, property_count;
    struct element elements[MAX_ELEMENTS + 1];
    struct property properties[MAX_PROPERTIES];
};

/* 0 if there is none: PLY has no bool. */
static enum gc_dtype dtype_named(const char *name)
{
    for (int i = 0; i < GC_DTYPE_COUNT; i++)
        if (!strcmp(name, gc_dtype_names[i]) || (type_names[i] && !strcmp(name, type_names[i])))
            return i;
    return 0;
}

/* Returns whether the line made sense. */
static bool declare(struct ply *ply, const char *const *words)
{
    if (strcmp(words[0], "format") == 0) {
        ply->encoding = !strcmp(words[1], "ascii")                  ? ASCII
                        : !strcmp(words[1], "binary_little_endian") ? LITTLE
                        : !strcmp(words[1], "binary_big_endian")    ? BIG
                                                                    : UNKNOWN;
        return ply->encoding != UNKNOWN;
    }
    struct property *property = ply->properties + ply->property_count;
    if (strcmp(words[0], "element") == 0) {
        char *end;
        ply->elements[ply->element_count++] =
            (struct element){words[1], strtoull(words[2], &end, 10), property, property};
        return isdigit((unsigned char)*words[2]) && !*end;
    }
    if (strcmp(words[0], "property") == 0 && ply->element_count) {
        const bool is_list = strcmp(words[1], "list") == 0;
        *property = is_list
                        ? (struct property){words[4], dtype_named(words[3]), dtype_named(words[2])}
                        : (struct property){words[2], dtype_named(words[1])};
        ply->elements[ply->element_count - 1].end++;
        ply->property_count++;
        return *property->name && property->dtype && (!is_list || property->length_dtype);
    }
    return !*words[0] || !strcmp(words[0], "comment") || !strcmp(words[0], "obj_info");
}

static int read_header(struct ply *ply, struct gc_error *err)
{
    for (int line = 1;; line++) {
        char *text = ply->next, *end = memchr(text, ply->newline, (size_t)(ply->end - text));
        if (!end)
            return gc_fail(err, GC_ERR_INVALID, "it ends inside its header");
        *end = 0;
        ply->next = end + 1;
        const char *words[MAX_WORDS];
        for (int i = 0; i < MAX_WORDS; i++) {
            const char *word = strtok_r(i ? NULL : text, " \t\r", &end);
            words[i] = word ? word : "";
        }
        if (strcmp(words[0], "end_header") == 0 && ply->encoding != UNKNOWN)
            return 0;
        if (ply->element_count == MAX_ELEMENTS || ply->property_count == MAX_PROPERTIES)
            return gc_fail(err, GC_ERR_INVALID, "it must have under %d elements and %d properties",
                           MAX_ELEMENTS, MAX_PROPERTIES);
        if (line > 1 && !declare(ply, words))
            return gc_fail(err, GC_ERR_INVALID,
                           "line %d of its header is not understood: '%.40s %.40s %.40s'", line,
                           words[0], words[1], words[2]);
    }
}

/* Returns whether anything is left of the line or, with `lines`, of the file. */
static bool skip_blanks(struct ply *ply, bool lines)
{
    while (ply->next < ply->end && isspace((unsigned char)*ply->next) &&
           (lines || *ply->next != ply->newline))
        ply->next++;
    return ply->next < ply->end && *ply->next != ply->newline;
}

static int read_value(struct ply *ply, enum gc_dtype dtype, long double *value,
                      struct gc_error *err)
{
    char word[128] = "";
    size_t length = gc_dtype_size(dtype);
    if (ply->encoding != ASCII) {
        if (length > (size_t)(ply->end - ply->next))
            return gc_fail(err, GC_ERR_INVALID, "the file was cut short");
        memcpy(word, ply->next, length);
        ply->next += length;
        if (ply->encoding == BIG)
            swap_bytes(word, length, length);
    } else {
        if (!skip_blanks(ply, false))
            return gc_fail(err, GC_ERR_INVALID, "%s",
                           ply->next == ply->end ? "the file was cut short"
                                                 : "its line has too few values");
        char text[sizeof word] = "";
        for (length = 0; ply->next < ply->end && !isspace((unsigned char)*ply->next); ply->next++)
            if (length < sizeof text - 1)
                text[length++] = *ply->next;
        if (strlen(text) != length || length == sizeof text - 1 || strchr(text, ',') ||
            !number_parse(text, '.', dtype < GC_FLOAT16, value) ||
            !store_value(dtype, word, 0, *value))
            return gc_fail(err, GC_ERR_INVALID, "'%.40s' is not of type %s", text,
                           gc_dtype_names[dtype]);
    }
    *value = gc_dtype_read(dtype, word, 0);
    return 0;
}

/* Gives the properties that are not lists. */
static int read_item(struct ply *ply, const struct element *element, long double *values,
                     struct gc_error *err)
{
    if (ply->encoding == ASCII)
        skip_blanks(ply, true);
    for (const struct property *p = element->first; p < element->end; p++) {
        long double length = 0, ignored;
        if (read_value(ply, p->length_dtype ? p->length_dtype : p->dtype,
                       p->length_dtype ? &length : values++, err) < 0)
            return err->code;
        if (!(length >= 0 && length <= UINT32_MAX))
            return gc_fail(err, GC_ERR_INVALID, "it has a list of length %Lg", length);
        for (uint32_t left = (uint32_t)length; left; left--)
            if (read_value(ply, p->dtype, &ignored, err) < 0)
                return err->code;
    }
    if (ply->encoding == ASCII && skip_blanks(ply, false))
        return gc_fail(err, GC_ERR_INVALID, "its line has too many values");
    return 0;
}

static bool fits_float32(enum gc_dtype dtype)
{
    return dtype == GC_FLOAT32 || gc_dtype_size(dtype) <= 2;
}

static int lay_out(const struct element *vertices, const char *list, struct columns *columns,
                   struct file_array *out, struct gc_error *err)
{
    const char *names[MAX_PROPERTIES];
    enum gc_dtype dtypes[MAX_PROPERTIES];
    size_t width = 0;
    for (const struct property *p = vertices->first; p < vertices->end; p++)
        if (!p->length_dtype) {
            names[width] = p->name;
            dtypes[width++] = p->dtype;
        }
    if (!width)
        return gc_fail(err, GC_ERR_INVALID, "it has no element 'vertex' with properties");
    int axes = 0;
    for (size_t i = 0; i < width; i++)
        axes |= strlen(names[i]) == 1 && strchr("xyz", *names[i]) ? 1 << (*names[i] - 'x') : 0;
    if (!list && axes == 7 && width > 3) {
        list = "x,y,z";
        gc_append(out->notes, sizeof out->notes,
                  "took x, y and z of the %zu properties; --columns picks others\n", width);
    }
    if (columns_pick(list, names, width, columns, out, err) < 0)
        return err->code;
    enum gc_dtype dtype = dtypes[columns->indices[0]];
    for (size_t i = 1; i < columns->count; i++) {
        const enum gc_dtype other = dtypes[columns->indices[i]];
        if (other != dtype)
            dtype = fits_float32(dtype) && fits_float32(other) ? GC_FLOAT32 : GC_FLOAT64;
    }
    out->layout = (struct gc_layout){dtype, 2, {vertices->count, columns->count}};
    return 0;
}

static int read_body(struct ply *ply, const struct element *vertices, const struct columns *columns,
                     struct file_array *out, struct gc_error *err)
{
    /* Every value takes a byte or more, which bounds what a header can make us allocate. */
    if (vertices->count >
        (size_t)(ply->end - ply->next) / (size_t)(vertices->end - vertices->first))
        return gc_fail(err, GC_ERR_INVALID, "it was cut short: it claims %" PRIu64 " vertices",
                       vertices->count);
    AUTO_FREE char *data = malloc(max_u64(gc_layout_bytes(&out->layout), 1));
    if (!data)
        return gc_fail_memory(err);
    long double values[MAX_PROPERTIES];
    for (const struct element *e = ply->elements; e < ply->elements + ply->element_count; e++)
        for (uint64_t item = 0; item < e->count && e->first < e->end; item++) {
            if (read_item(ply, e, values, err) < 0)
                return gc_error_prefix(err, "%.40s %" PRIu64 " of %" PRIu64, e->name, item,
                                       e->count);
            for (size_t i = 0; e == vertices && i < columns->count; i++)
                gc_dtype_write(out->layout.dtype, data, item * columns->count + i,
                               values[columns->indices[i]]);
        }
    if (skip_blanks(ply, true))
        return gc_fail(err, GC_ERR_INVALID, "it has more data than its header declares");
    file_array_adopt(out, MOVE(data));
    return 0;
}

READER(ply_read)
{
    struct ply ply = {source->bytes, source->bytes + source->size, '\n'};
    if (source_has(source, 0, "ply\r") && isalpha((unsigned char)source->bytes[4]))
        ply.newline = '\r';
    if (read_header(&ply, err) < 0)
        return err->code;
    const struct element *vertices = ply.elements; /* past the last is one that is empty */
    while (vertices->name && strcmp(vertices->name, "vertex") != 0)
        vertices++;
    struct columns columns = {0};
    int rc = lay_out(vertices, source->options->columns, &columns, out, err);
    if (rc == 0)
        rc = read_body(&ply, vertices, &columns, out, err);
    free(columns.indices);
    return rc;
}
