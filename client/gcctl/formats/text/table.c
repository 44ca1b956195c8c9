#include "client/gcctl/formats/text/table.h"

#include "client/gcctl/formats/text/header.h"

#include <ctype.h>

enum cell_kind table_kind_at(const struct table *table, const struct row *row, size_t column)
{
    const char *cell = row_cell(row, column), *usual = row_cell(&table->typical, column);
    const enum cell_kind kind = cell_kind(cell, table->options->missing);
    /* Above other values, True and False are names, as in a cross-tabulation, or words. */
    const bool is_truth =
        kind == CELL_WORD && number_truth(cell) >= 0 &&
        (number_truth(usual) >= 0 || cell_kind(usual, table->options->missing) < CELL_WORD);
    return is_truth ? CELL_WHOLE : kind;
}

struct census table_census(const struct table *table)
{
    size_t counts[CELL_REAL + 1] = {0};
    for (size_t i = 0; i < table->row.filled && !table->row.is_comment; i++)
        counts[table_kind_at(table, &table->row, i)]++;
    return (struct census){counts[CELL_WHOLE] + counts[CELL_REAL], counts[CELL_REAL],
                           counts[CELL_WORD], counts[CELL_MISSING]};
}

/* How strongly the row, as it was split, speaks for its delimiter. Text cells seldom hold a tab and
 * often a blank. */
static size_t evidence(const struct row *row, struct census census)
{
    if (!census.numbers || (row->delimiter == '\t' ? row->filled : row->count) < 2)
        return 0;
    if (row->delimiter == ' ')
        return 1;
    return !census.words ? SIZE_MAX : row->delimiter == '\t' ? SIZE_MAX - 1 : census.numbers;
}

/* Each row votes for the delimiter that makes the most numbers of it. Titles have little say. */
static char find_delimiter(struct table *table, struct cursor cursor)
{
    size_t votes[128] = {0};
    int best = ' ';
    for (int rows = 0; rows < SAMPLE_ROWS && cursor.next < cursor.end;) {
        const struct cursor start = cursor;
        size_t strongest = 0, weight = 0, numbers = 0;
        int choice = 0;
        for (const char *mark = table->options->decimal == ',' ? ";\t| " : ";\t|, "; *mark;
             mark++) {
            struct cursor after = start;
            table->row.delimiter = *mark;
            row_read(&table->row, &after);
            const struct census census = table_census(table);
            numbers += census.numbers;
            if (!strongest || evidence(&table->row, census) > strongest) {
                strongest = evidence(&table->row, census);
                weight = census.numbers > census.words ? SAMPLE_ROWS : 1;
                choice = (unsigned char)*mark;
                cursor = after;
            }
        }
        rows += numbers > 0;
        if (strongest && (votes[choice] += weight) >= votes[best])
            best = choice;
    }
    return (char)best;
}

/* Whether each row is also one number with a decimal comma, and the line above them one name. */
static bool may_be_one_column(struct table *table, struct cursor cursor)
{
    const struct row *row = &table->row;
    bool has_name = false, has_comma = false;
    int rows = 0;
    for (struct cursor before = cursor; rows < SAMPLE_ROWS && row_read(&table->row, &cursor);
         before = cursor) {
        const struct census census = table_census(table);
        if (!rows && !census.numbers && census.words)
            has_name = row->count == 1;
        if (!census.numbers)
            continue;
        const char *line;
        size_t length;
        char text[64];
        long double value;
        next_line(&before, &line, &length);
        while (length && isblank((unsigned char)line[length - 1]))
            length--;
        snprintf(text, sizeof text, "%.*s", (int)min_u64(length, sizeof text - 1), line);
        if (row->count > 2 || row->filled < row->count || !number_parse(text, ',', false, &value))
            return false;
        has_comma |= row->count == 2;
        rows++;
    }
    return has_name && has_comma;
}

/* Titles come first, so the typical row is the last sampled that is as wide as the one before it.
 * Sets `width` to the most cells that such rows fill. */
static void find_typical(struct table *table, struct cursor cursor)
{
    struct cursor typical = {0};
    const struct row *row = &table->row;
    size_t last_count = 0, filled = 0;
    bool has_pair = false;
    for (int rows = 0; rows < SAMPLE_ROWS;) {
        const struct cursor before = cursor;
        if (!row_read(&table->row, &cursor))
            break;
        const size_t numbers = table_census(table).numbers;
        if (!numbers)
            continue;
        rows++;
        table->has_word_vectors |=
            numbers > 1 && numbers + 1 == row->filled && table_kind_at(table, row, 0) == CELL_WORD;
        filled = max_u64(row->filled, row->count == last_count ? filled : 0);
        has_pair |= row->count == last_count;
        if (row->count == last_count || !has_pair) {
            typical = before;
            table->width = filled;
        }
        last_count = row->count;
    }
    row_read(&table->typical, &typical);
}

bool table_is_as_wide(const struct table *table)
{
    return table->row.count >= table->width && table->row.filled <= table->typical.count;
}

bool table_fits(const struct table *table, size_t first)
{
    const struct row *row = &table->row;
    bool fits = table_is_as_wide(table);
    for (size_t i = first; fits && i < row->filled; i++)
        fits = table_kind_at(table, row, i) != CELL_WORD ||
               table_kind_at(table, &table->typical, i) < CELL_WHOLE;
    return fits && row->filled > first;
}

enum answer table_is_row(const struct table *table)
{
    const struct row *row = &table->row;
    if (!row->is_comment)
        return row->filled ? ANSWER_YES : ANSWER_NO;
    bool could_be = !table->options->comments && table_fits(table, 1);
    for (size_t i = 0; could_be && i < table->columns.count; i++)
        could_be = table_kind_at(table, row, table->columns.indices[i]) != CELL_WORD;
    if (!could_be)
        return ANSWER_NO;
    /* A row that was commented out would still have its word. A count is checked in the end. */
    const char *first = row_cell(row, 0);
    return table->count_line || (table->has_word_vectors && !first[strspn(first, "#")])
               ? ANSWER_YES
               : ANSWER_NONE;
}

static int pick_columns(struct table *table, struct file_array *out, struct gc_error *err)
{
    const struct row *header = &table->header;
    AUTO_FREE const char **names = header->count ? calloc(table->width, sizeof *names) : NULL;
    if (header->count && !names)
        return gc_fail_memory(err);
    for (size_t i = 0; names && i < table->width; i++)
        names[i] = row_cell(header, i - table->has_row_names);
    if (columns_pick(table->options->columns, names, table->width, &table->columns, out, err) < 0)
        return err->code;
    const char *first = names ? names[table->columns.indices[0]] : "";
    if (names && !*first && !table->options->columns && table->width > 1)
        file_array_note(out, "column 0 has no name; if it is an index, give --columns 1:");
    else if (table->has_row_names && !table->typical.begins_with_quote)
        file_array_note(out, "the header is one name short, so column 0 is taken for an index");
    if (isdigit((unsigned char)first[strspn(first, "+-.,")]) && !table->options->header &&
        cell_kind(first, table->options->missing) == CELL_WORD)
        file_array_note(out, "'%.40s' is taken for a column's name", first);
    return 0;
}

int table_find(struct table *table, struct cursor cursor, struct file_array *out,
               struct gc_error *err)
{
    const struct read_options *options = table->options;
    const struct row *row = &table->row;
    const char *line;
    for (size_t length; cursor.line < options->skip_rows && next_line(&cursor, &line, &length);)
        continue;
    row_init(&table->row, 0, options->comments != ANSWER_NO);
    table->row.delimiter =
        (char)(options->delimiter ? options->delimiter : find_delimiter(table, cursor));
    row_init(&table->typical, row->delimiter, row->has_comments);
    row_init(&table->header, row->delimiter, row->has_comments);
    if (row->delimiter == ',' && !options->delimiter && !options->decimal &&
        may_be_one_column(table, cursor))
        return gc_fail(err, GC_ERR_INVALID,
                       "it has one name above rows with a comma; give --decimal , for one column, "
                       "or --delimiter , for two");
    find_typical(table, cursor);
    if (header_find(table, cursor, out, err) < 0)
        return err->code;
    table->first_line = row->line;
    table->width =
        min_u64(max_u64(max_u64(row->filled, table->header.filled), table->width), row->count);
    return pick_columns(table, out, err);
}

void table_fini(struct table *table)
{
    row_fini(&table->row);
    row_fini(&table->typical);
    row_fini(&table->header);
    free(table->columns.indices);
}
