/* Reads the numbers of a text table. */
#include "client/gcctl/formats/number.h"
#include "client/gcctl/formats/table.h"

#include <iconv.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define PROGRESS_EVERY_BYTES (8 * MIB)

struct place {
    uint64_t line; /* 0 for nowhere */
    size_t column;
    char text[40];
};

struct reader {
    struct table table;
    struct row row;
    enum gc_dtype dtype;
    char decimal;
    char *data;
    uint64_t rows, capacity_rows;
    uint64_t empty_cells, empty_rows, comments;
    struct place first_empty;
    void (*progress)(uint64_t done, uint64_t total);
};

static struct place place_of(const struct reader *reader, struct cursor cursor, size_t column)
{
    struct place place = {cursor.line, column};
    snprintf(place.text, sizeof place.text, "%s", row_cell(&reader->row, column));
    return place;
}

static int fail_at(const struct place *place, const char *problem, struct gc_error *err)
{
    return gc_fail(err, GC_ERR_INVALID, "line %" PRIu64 ", column %zu: '%s' %s", place->line,
                   place->column, place->text, problem);
}

/* The file as a whole must say whether a comma is a decimal mark. */
static int find_decimal(struct reader *reader, struct gc_error *err)
{
    struct place seen[HINT_COUNT] = {0};
    const struct table *table = &reader->table;
    for (struct cursor cursor = table->data; row_read(&reader->row, &cursor);)
        for (size_t i = 0; i < table->count; i++) {
            const char *cell = row_cell(&reader->row, table->columns[i]);
            const enum mark_hint hint = number_hint(cell);
            if (!seen[hint].line && is_number(cell))
                seen[hint] = place_of(reader, cursor, table->columns[i]);
        }
    const bool point = seen[HINT_POINT].line, comma = seen[HINT_COMMA].line;
    const bool semicolons = reader->row.delimiter == ';' && !seen[HINT_POINT_OR_GROUP].line;
    reader->decimal = comma || (!point && semicolons) ? ',' : '.';
    if (point && comma)
        return fail_at(&seen[HINT_COMMA], "has a decimal comma, and other numbers have a point",
                       err);
    const struct place *unsure = &seen[comma ? HINT_POINT_OR_GROUP : HINT_COMMA_OR_GROUP];
    if (unsure->line && !point && (comma || !semicolons))
        return fail_at(unsure, "may be a fraction or thousands; give --decimal . or --decimal ,",
                       err);
    return 0;
}

static int read_cell(struct reader *reader, struct cursor cursor, size_t index,
                     struct gc_error *err)
{
    const size_t column = reader->table.columns[index];
    const char *cell = row_cell(&reader->row, column);
    const uint64_t at = reader->rows * reader->table.count + index;
    double usual = 0;
    const bool is_short = number_parse_short(cell, reader->decimal, &usual);
    if (is_short && reader->dtype == GC_FLOAT64) {
        ((double *)reader->data)[at] = usual;
        return 0;
    }
    const bool is_float = gc_dtype_kind(reader->dtype) == 'f';
    long double value = is_short ? usual : NAN;
    if (!*cell && reader->empty_cells++ == 0)
        reader->first_empty = place_of(reader, cursor, column);
    const bool parsed =
        is_short || !*cell || number_parse(cell, reader->decimal, !is_float, &value);
    if (parsed && store_value(reader->dtype, reader->data, at, value))
        return 0;

    const struct place place = place_of(reader, cursor, column);
    char problem[128];
    snprintf(problem, sizeof problem, "does not fit --dtype %s", gc_dtype_names[reader->dtype]);
    if (!parsed)
        snprintf(problem, sizeof problem, "is not a number; pick the columns with --columns%s",
                 strpbrk(cell, " \t;") ? ", or give --delimiter"
                 : reader->rows == 0   ? ", or skip a header with --skip-rows"
                                       : "");
    return fail_at(&place, problem, err);
}

static int read_rows(struct reader *reader, struct gc_error *err)
{
    const struct table *table = &reader->table;
    const struct row *row = &reader->row;
    uint64_t reported = 0;
    for (struct cursor cursor = table->data; row_read(&reader->row, &cursor);) {
        const uint64_t done = (uint64_t)(cursor.next - table->data.next);
        if (reader->progress && done >= reported + PROGRESS_EVERY_BYTES)
            reader->progress(reported = done, (uint64_t)(cursor.end - table->data.next));
        reader->comments += row->is_comment;
        reader->empty_rows += reader->rows ? row->empty_before : 0;
        if (row->is_comment)
            continue;
        if (row->filled > table->width || row->count < table->width)
            return gc_fail(err, GC_ERR_INVALID,
                           "line %" PRIu64 " has %zu columns, but line %" PRIu64
                           " has %zu; mend it, or pass over a title with --skip-rows",
                           cursor.line, row->count < table->width ? row->count : row->filled,
                           table->first_line, table->width);
        if (reader->rows == reader->capacity_rows) {
            reader->capacity_rows = 2 * reader->rows + 1;
            char *data = reallocarray(reader->data, reader->capacity_rows,
                                      table->count * gc_dtype_size(reader->dtype));
            if (!data)
                return gc_fail_memory(err);
            reader->data = data;
        }
        for (size_t i = 0; i < table->count; i++)
            if (read_cell(reader, cursor, i, err) < 0)
                return err->code;
        reader->rows++;
    }
    return row->failed ? gc_fail_memory(err) : 0;
}

/* Whatever was passed over or filled in, which might have been meant as data. */
static void write_notes(const struct reader *reader, struct file_array *out)
{
    const struct table *table = &reader->table;
    if (table->title_lines)
        gc_append(out->notes, sizeof out->notes,
                  "the numbers start at line %" PRIu64 "; the text above is passed over\n",
                  table->first_line);
    if (reader->comments)
        gc_append(out->notes, sizeof out->notes,
                  "lines among the numbers that start with '#' are passed over: %" PRIu64 "\n",
                  reader->comments);
    if (reader->empty_cells)
        gc_append(out->notes, sizeof out->notes,
                  "empty cells are read as NaN: %" PRIu64 ", the first at line %" PRIu64
                  ", column %zu\n",
                  reader->empty_cells, reader->first_empty.line, reader->first_empty.column);
    if (reader->empty_rows)
        gc_append(out->notes, sizeof out->notes,
                  "rows among the numbers with every cell empty are passed over: %" PRIu64 "\n",
                  reader->empty_rows);
    const char *first_name = row_cell(&table->header, table->columns[0]);
    if (starts_with_number(first_name, strlen(first_name)))
        gc_append(out->notes, sizeof out->notes,
                  "'%.40s' is taken for a column's name, and the numbers start at line %" PRIu64
                  "\n",
                  first_name, table->first_line);
}

static int hand_over(struct reader *reader, struct file_array *out, struct gc_error *err)
{
    const struct table *table = &reader->table;
    out->layout = (struct gc_layout){reader->dtype, 2, {reader->rows, table->count}};
    free(out->owned);
    out->owned = out->data = MOVE(reader->data);
    out->is_text = true;
    write_notes(reader, out);
    if (table->header.count && !(out->labels = calloc(table->count + 1, sizeof *out->labels)))
        return gc_fail_memory(err);
    for (size_t i = 0; out->labels && i < table->count; i++)
        if (!(out->labels[i] = strdup(row_cell(&table->header, table->columns[i]))))
            return gc_fail_memory(err);
    return 0;
}

static int parse_utf8(struct cursor cursor, const struct read_options *options,
                      struct file_array *out, struct gc_error *err)
{
    const char *line;
    size_t length = (size_t)(cursor.end - cursor.next);
    if (memchr(cursor.next, 0, length))
        return gc_fail(err, GC_ERR_INVALID,
                       "it is neither .npy nor text; for raw bytes give --shape and --dtype");
    while (cursor.line < options->skip_rows && next_line(&cursor, &line, &length))
        continue;

    struct reader reader = {.dtype = options->dtype < 0 ? GC_FLOAT64 : options->dtype,
                            .decimal = (char)(options->decimal ? options->decimal : '.'),
                            .progress = options->progress};
    char delimiter = (char)(options->delimiter ? options->delimiter : find_delimiter(cursor));
    if (delimiter == options->decimal && !options->delimiter)
        delimiter = ' ';
    row_init(&reader.row, delimiter);
    int rc = table_find(&reader.table, cursor, &reader.row, options->columns, err);
    if (rc == 0 && !options->decimal) { /* between commas, only a quoted cell can hold one */
        cursor = reader.table.data;
        if (memchr(cursor.next, delimiter == ',' ? '"' : ',', (size_t)(cursor.end - cursor.next)))
            rc = find_decimal(&reader, err);
    }
    if (rc == 0 && (rc = read_rows(&reader, err)) == 0)
        rc = hand_over(&reader, out, err);
    free(reader.data);
    table_fini(&reader.table);
    row_fini(&reader.row);
    return rc;
}

int text_parse(const char *bytes, size_t size, const struct read_options *options,
               struct file_array *out, struct gc_error *err)
{
    if (size < 2 || (memcmp(bytes, "\xff\xfe", 2) != 0 && memcmp(bytes, "\xfe\xff", 2) != 0)) {
        const size_t mark = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        return parse_utf8((struct cursor){bytes + mark, bytes + size}, options, out, err);
    }
    /* A spreadsheet's "Unicode text". */
    size_t room = 2 * size;
    AUTO_FREE char *text = malloc(room);
    if (!text)
        return gc_fail_memory(err);
    char *end = text;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    const bool converted = iconv(converter, (char **)&bytes, &size, &end, &room) != (size_t)-1;
    iconv_close(converter);
    return converted
               ? parse_utf8((struct cursor){text, end}, options, out, err)
               : gc_fail(err, GC_ERR_INVALID, "it begins as UTF-16 but is not; save it as UTF-8");
}
