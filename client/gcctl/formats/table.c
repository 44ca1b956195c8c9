#include "client/gcctl/formats/table.h"

#include "client/gcctl/formats/number.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* An item of --columns: "3", "0:128", "2:", ":4" or a name. */
struct item {
    const char *text;
    size_t length, first, end; /* end is SIZE_MAX for an open range */
    bool is_name;
};

static bool next_item(const char **list, struct item *item)
{
    if (!*list)
        return false;
    const char *text = *list + strspn(*list, " ");
    size_t length = strcspn(text, ",");
    *list = text[length] ? text + length + 1 : NULL;
    while (length && text[length - 1] == ' ')
        length--;
    char *end;
    *item = (struct item){text, length, strtoull(text, &end, 10)};
    item->end = item->first + 1;
    if (*end == ':')
        item->end = isdigit((unsigned char)*++end) ? strtoull(end, &end, 10) : SIZE_MAX;
    item->is_name = length == 0 || end != text + length || !strchr("0123456789:", *text);
    return true;
}

static size_t count_named(const struct row *row, struct item *item)
{
    size_t found = 0;
    for (size_t i = 0; i < row->count; i++)
        if (strlen(row_cell(row, i)) == item->length &&
            memcmp(row_cell(row, i), item->text, item->length) == 0) {
            item->first = i;
            item->end = i + 1;
            found++;
        }
    return found;
}

static bool names_a_column(const struct row *row, const char *wanted)
{
    for (struct item item; next_item(&wanted, &item);)
        if (item.is_name && item.length && count_named(row, &item))
            return true;
    return false;
}

/* A row with a number in it is data if it is as wide as the last rows, or has no words. Taking too
 * much for data ends in a message; taking too little would lose a row. */
static bool is_data(const struct row *row, size_t usual_count)
{
    size_t numbers = 0, words = 0;
    for (size_t i = 0; i < row->filled; i++)
        if (*row_cell(row, i))
            ++*(is_number(row_cell(row, i)) ? &numbers : &words);
    return numbers && (!words || row->count == usual_count);
}

static int find_start(struct table *table, struct cursor cursor, struct row *row,
                      const char *wanted, struct gc_error *err)
{
    size_t usual_count = 0, usual_filled = 0;
    for (struct cursor tail = last_lines(cursor); row_read(row, &tail);)
        if (is_data(row, row->count)) {
            usual_filled = max_u64(row->filled, row->count == usual_count ? usual_filled : 0);
            usual_count = row->count;
        }

    struct cursor header = {0};
    bool named = false;
    for (table->data = cursor; row_read(row, &cursor); table->data = cursor) {
        const bool is_header = !named && names_a_column(row, wanted);
        if (!is_header && is_data(row, usual_count))
            break;
        if (row->is_comment)
            continue;
        table->title_lines++;
        if (!named && (is_header || row->filled >= usual_filled || !header.next))
            header = table->data;
        named |= is_header;
    }
    if (row->failed)
        return gc_fail_memory(err);
    if (table->data.line == cursor.line || row->filled == 0 || !is_data(row, usual_count))
        return gc_fail(err, GC_ERR_INVALID, "it has no rows of numbers");

    table->first_line = cursor.line;
    table->width = min_u64(max_u64(row->filled, usual_filled), row->count);
    struct row *names = &table->header;
    if (header.next && row_read(names, &header) &&
        (named || (names->filled >= table->width && names->filled <= row->count))) {
        table->width = min_u64(max_u64(table->width, names->filled), row->count);
        table->title_lines--;
    } else {
        names->count = 0;
    }
    return 0;
}

static int resolve(const struct table *table, struct item *item, struct gc_error *err)
{
    const int length = (int)item->length;
    const size_t found = item->is_name ? count_named(&table->header, item) : 1;
    if (found != 1) {
        gc_error_set(err, GC_ERR_INVALID, "--columns: %s '%.*s'",
                     found ? "several columns are named" : "no column is named", length,
                     item->text);
        for (size_t i = 0; i < table->header.filled; i++)
            gc_append(err->message, sizeof err->message, "%s %s", i ? "," : "; the header has",
                      row_cell(&table->header, i));
        return GC_ERR_INVALID;
    }
    if (item->end == SIZE_MAX)
        item->end = table->width;
    if (item->first >= item->end || item->end > table->width)
        return gc_fail(err, GC_ERR_INVALID,
                       "--columns %.*s is outside the %zu columns of line %" PRIu64
                       ", which are 0:%zu",
                       length, item->text, table->width, table->first_line, table->width);
    return 0;
}

int table_find(struct table *table, struct cursor cursor, struct row *row, const char *wanted,
               struct gc_error *err)
{
    row_init(&table->header, row->delimiter);
    if (find_start(table, cursor, row, wanted, err) < 0)
        return err->code;
    const char *list = wanted ? wanted : ":";
    for (struct item item; next_item(&list, &item);) {
        if (resolve(table, &item, err) < 0)
            return err->code;
        size_t *columns =
            reallocarray(table->columns, table->count + item.end - item.first, sizeof *columns);
        if (!columns)
            return gc_fail_memory(err);
        table->columns = columns;
        while (item.first < item.end)
            columns[table->count++] = item.first++;
    }
    return 0;
}

void table_fini(struct table *table)
{
    row_fini(&table->header);
    free(table->columns);
}
