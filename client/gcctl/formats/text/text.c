/* Reads the numbers of a text table. */
#include "client/gcctl/formats/text/number.h"
#include "client/gcctl/formats/text/table.h"

#include <iconv.h>
#include <math.h>

#define PROGRESS_EVERY_BYTES (8 * MIB)
#define FOUND_COMMA 1

struct place {
    uint64_t line; /* 0 for nowhere */
    size_t column;
    char text[40];
};

/* What is read in one way and might have been meant in another. */
enum oddity { MISSING, COMMENTS, LONG_ROWS, TOTALS, ODDITY_COUNT };
static const char *const oddity_notes[] = {
    "empty or missing cells are read as NaN",
    "lines among the numbers that start with '#' are passed over",
    "rows have a line break between quotes",
    "rows that are labelled as totals are read as data",
};

struct reader {
    struct table *table;
    struct row *row;
    char decimal; /* 0 until a cell has a comma */
    enum gc_dtype dtype;
    char *data;
    uint64_t rows, capacity_rows;
    struct {
        uint64_t count, line;
    } oddities[ODDITY_COUNT];
};

static void tally(struct reader *reader, enum oddity oddity, uint64_t count, uint64_t line)
{
    if (reader->oddities[oddity].count == 0)
        reader->oddities[oddity].line = line;
    reader->oddities[oddity].count += count;
}

static struct place place_of(const struct row *row, size_t column)
{
    struct place place = {row->line, column};
    snprintf(place.text, sizeof place.text, "%s", row_cell(row, column));
    return place;
}

static int fail_at(struct place place, const char *problem, struct gc_error *err)
{
    return gc_fail(err, GC_ERR_INVALID, "line %" PRIu64 ", column %zu: '%s' %s", place.line,
                   place.column, place.text, problem);
}

/* The file as a whole must say whether a comma is a decimal mark. */
static int find_decimal(struct reader *reader, struct gc_error *err)
{
    struct place seen[HINT_COUNT] = {0};
    const struct table *table = reader->table;
    for (struct cursor cursor = table->data; row_read(reader->row, &cursor);)
        for (size_t i = 0; i < table->columns.count && table_is_row(table) != ANSWER_NO; i++) {
            const char *cell = row_cell(reader->row, table->columns.indices[i]);
            const enum mark_hint hint = number_hint(cell);
            if (hint && !seen[hint].line && cell_kind(cell, table->options->missing) == CELL_REAL)
                seen[hint] = place_of(reader->row, table->columns.indices[i]);
        }
    const bool point = seen[HINT_POINT].line, comma = seen[HINT_COMMA].line;
    const bool semicolons = reader->row->delimiter == ';' && !seen[HINT_POINT_OR_GROUP].line;
    reader->decimal = comma || (!point && semicolons) ? ',' : '.';
    if (point && comma)
        return fail_at(seen[HINT_COMMA], "has a decimal comma, and other numbers have a point",
                       err);
    const struct place unsure = seen[comma ? HINT_POINT_OR_GROUP : HINT_COMMA_OR_GROUP];
    if (unsure.line && !point && (comma || !semicolons))
        return fail_at(unsure, "may be a fraction or thousands; give --decimal . or --decimal ,",
                       err);
    return 0;
}

static int read_cell(struct reader *reader, size_t column, uint64_t at, struct gc_error *err)
{
    const char *cell = row_cell(reader->row, column);
    char *const *missing = reader->table->options->missing;
    const char decimal = (char)(reader->decimal ? reader->decimal : '.');
    long double value;
    bool parsed = !*missing && number_parse_short(cell, decimal, &value);
    if (parsed && reader->dtype == GC_FLOAT64) {
        ((double *)reader->data)[at] = (double)value;
        return 0;
    }
    const bool is_float = gc_dtype_kind(reader->dtype) == 'f';
    if (parsed && is_float) /* through a double, as NumPy rounds */
        value = (double)value;
    if (!parsed && !reader->decimal && strchr(cell, ','))
        return FOUND_COMMA;
    if (!parsed && (parsed = is_missing(cell, decimal, missing))) {
        tally(reader, MISSING, 1, reader->row->line);
        value = NAN;
    }
    parsed = parsed || number_parse(cell, decimal, !is_float, &value);
    if (!parsed && (parsed = number_truth(cell) >= 0))
        value = number_truth(cell);
    if (parsed && store_value(reader->dtype, reader->data, at, value))
        return 0;

    char problem[160];
    snprintf(problem, sizeof problem, "does not fit --dtype %s", gc_dtype_names[reader->dtype]);
    if (!parsed)
        snprintf(problem, sizeof problem, "is not a number; %sname it in --missing%s%s",
                 reader->table->width > 1 ? "pick the columns with --columns, or " : "",
                 strpbrk(cell, " \t;|") ? ", or give --delimiter" : "",
                 reader->rows || reader->table->header.count ? "" : ", or give --header yes");
    return fail_at(place_of(reader->row, column), problem, err);
}

static int read_row(struct reader *reader, struct gc_error *err)
{
    const struct table *table = reader->table;
    const struct row *row = reader->row;
    const size_t count = table->columns.count;
    if (row->filled > table->width || row->count < table->width)
        return gc_fail(err, GC_ERR_INVALID,
                       "line %" PRIu64 " has %zu columns, but line %" PRIu64 " has %zu%s",
                       row->line, row->count < table->width ? row->count : row->filled,
                       table->first_line, table->width,
                       reader->rows == 1 ? "; mend it, or pass over a title with --skip-rows" : "");
    if (reader->rows == reader->capacity_rows) {
        reader->capacity_rows = 2 * reader->rows + 1;
        char *data =
            reallocarray(reader->data, reader->capacity_rows, count * gc_dtype_size(reader->dtype));
        if (!data)
            return gc_fail_memory(err);
        reader->data = data;
    }
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = read_cell(reader, table->columns.indices[i], reader->rows * count + i, err);
    reader->rows++;
    return rc;
}

/* The line of the first row from `cursor` on that has a value, or 0. Leaves `row` at `cursor`. */
static uint64_t next_filled_line(struct table *table, struct cursor cursor)
{
    uint64_t line = 0;
    for (struct cursor on = cursor; !line && row_read(&table->row, &on);)
        line = table_is_row(table) == ANSWER_NO ? 0 : table->row.line;
    row_read(&table->row, &cursor);
    return line;
}

static int read_rows(struct reader *reader, struct gc_error *err)
{
    const struct table *table = reader->table;
    const struct row *row = reader->row;
    uint64_t reported = 0, filled_line = 1;
    reader->rows = 0;
    memset(reader->oddities, 0, sizeof reader->oddities);
    struct cursor cursor = table->data;
    for (struct cursor before = cursor; row_read(reader->row, &cursor); before = cursor) {
        const uint64_t done = (uint64_t)(cursor.next - table->data.next);
        if (table->options->progress && done >= reported + PROGRESS_EVERY_BYTES)
            table->options->progress(reported = done, (uint64_t)(cursor.end - table->data.next));
        const enum answer is_row = table_is_row(table);
        if (is_row == ANSWER_NONE)
            return fail_at(place_of(row, 0),
                           "may begin a comment or a row; give --comments yes or --comments no",
                           err);
        /* Empty cells are missing values, but spreadsheets also save rows of them at the end. */
        const bool is_empty = !row->filled && row->count >= table->width &&
                              (row->count > 1 || row->begins_with_quote);
        if (is_empty && filled_line && filled_line <= row->line)
            filled_line = next_filled_line(reader->table, before);
        if (is_row == ANSWER_NO && !(is_empty && filled_line)) {
            const bool is_doubtful = reader->rows || table_fits(table, 1);
            tally(reader, COMMENTS, row->is_comment && is_doubtful && !table->options->comments,
                  row->line);
            continue;
        }
        tally(reader, LONG_ROWS, cursor.line > row->line, row->line);
        tally(reader, TOTALS, row->delimiter != ' ' && !strncasecmp(row_cell(row, 0), "total", 5),
              row->line);
        const int rc = read_row(reader, err);
        if (rc != 0)
            return rc;
    }
    if (table->count_line && table->count != reader->rows)
        return gc_fail(err, GC_ERR_INVALID,
                       "line %" PRIu64 " gives a count of %" PRIu64 " rows, but %" PRIu64
                       " follow; if it is no count, give --skip-rows %" PRIu64,
                       table->count_line, table->count, reader->rows, table->count_line);
    return row->failed ? gc_fail_memory(err) : 0;
}

static int parse_utf8(struct cursor cursor, const struct read_options *options,
                      struct file_array *out, struct gc_error *err)
{
    if (memchr(cursor.next, 0, (size_t)(cursor.end - cursor.next)))
        return gc_fail(
            err, GC_ERR_INVALID,
            "it is neither text nor a known format; for raw bytes give --shape and --dtype");
    struct table table = {options};
    struct reader reader = {&table, &table.row, options->decimal,
                            options->dtype < 0 ? GC_FLOAT64 : options->dtype};
    int rc = table_find(&table, cursor, out, err);
    if (rc == 0 && (rc = read_rows(&reader, err)) == FOUND_COMMA &&
        (rc = find_decimal(&reader, err)) == 0)
        rc = read_rows(&reader, err);
    for (int i = 0; i < ODDITY_COUNT; i++)
        if (reader.oddities[i].count)
            file_array_note(out, "%s: %" PRIu64 ", the first at line %" PRIu64, oddity_notes[i],
                            reader.oddities[i].count, reader.oddities[i].line);
    out->layout = (struct gc_layout){reader.dtype, 2, {reader.rows, table.columns.count}};
    out->is_text = true;
    file_array_adopt(out, reader.data);
    table_fini(&table);
    return rc;
}

READER(text_read)
{
    const char *bytes = source->bytes;
    size_t size = source->size;
    if (size < 2 || (memcmp(bytes, "\xff\xfe", 2) != 0 && memcmp(bytes, "\xfe\xff", 2) != 0)) {
        const size_t mark = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        return parse_utf8((struct cursor){bytes + mark, bytes + size}, source->options, out, err);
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
               ? parse_utf8((struct cursor){text, end}, source->options, out, err)
               : gc_fail(err, GC_ERR_INVALID, "it begins as UTF-16 but is not; save it as UTF-8");
}
