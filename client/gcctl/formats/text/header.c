#include "client/gcctl/formats/text/header.h"

#include "client/gcctl/formats/text/words.h"

#include <math.h>

/* Taking too much for data ends in a message; taking too little would lose a row. */
static bool is_data(const struct table *table)
{
    const struct census census = table_census(table);
    if (census.numbers)
        return !census.words || table->row.count == table->typical.count;
    return (census.missing || table->header.count) && table_fits(table, 0);
}

/* "ROWS", as in .pts, or "ROWS COLUMNS", which in word2vec leaves out the words. */
static bool is_count(const struct table *table)
{
    const struct row *row = &table->row;
    const struct census census = table_census(table);
    const uint64_t columns = strtoull(row_cell(row, 1), NULL, 10);
    return row->count < table->width && census.numbers == row->count && !census.reals &&
           strtoll(row_cell(row, 0), NULL, 10) > !table->has_word_vectors &&
           (row->count == 1 || (row->count == 2 && table->width - columns <= 1));
}

/* The numbers of a row, if they are whole and evenly spaced; otherwise its length is 0. */
struct series {
    size_t length;
    double first, step;
};

static struct series series_of(const struct table *table)
{
    struct series series = {0, 0, 1};
    for (size_t i = 0; i < table->row.filled; i++) {
        const enum cell_kind kind = table_kind_at(table, &table->row, i);
        const double value = strtod(row_cell(&table->row, i), NULL);
        if (kind < CELL_WHOLE || number_truth(row_cell(&table->row, i)) >= 0)
            continue;
        series.first = series.length == 0 ? value : series.first;
        series.step = series.length == 1 ? value - series.first : series.step;
        if (kind == CELL_REAL || !series.step ||
            value != series.first + series.step * (double)series.length++)
            return (struct series){0};
    }
    return series;
}

/* Whether the first row of numbers names the columns, as pandas's 0, 1, 2 or years do. `below` is
 * just after it. ANSWER_NONE if it could be either. */
static enum answer is_header(struct table *table, struct cursor below, struct file_array *out)
{
    const struct series series = series_of(table);
    const struct census first = table_census(table);
    const uint64_t line = table->row.line;
    const bool from_zero = series.first == 0 && series.step == 1;
    const size_t names = series.length + (series.length > 1 ? first.words : 0);
    const bool is_default = from_zero && names + 1 == table->width;
    const enum cell_kind corner =
        first.numbers ? table_kind_at(table, &table->row, 0) : CELL_MISSING;
    bool has_corner = corner == CELL_EMPTY; /* and column 0 is filled below it */
    bool has_index = true;                  /* column 0 counts the rows from 0 */
    bool all_differ = true; /* every row below is written otherwise than in whole numbers */
    bool stands_out = true; /* the next row is not such a series too */
    int rows = 0;
    while (rows < SAMPLE_ROWS && row_read(&table->row, &below)) {
        const struct census census = table_census(table);
        if (!census.numbers)
            continue;
        const size_t unlike = census.reals + (census.words > first.words);
        all_differ &= unlike > (from_zero ? 0 : census.numbers - census.reals);
        has_index &= table_kind_at(table, &table->row, 0) == CELL_WHOLE &&
                     strtod(row_cell(&table->row, 0), NULL) == rows;
        stands_out &= rows++ || series_of(table).length != series.length;
        has_corner &= *row_cell(&table->row, 0) != 0;
    }
    if (!rows)
        return ANSWER_NO;
    has_index &= rows > 1;
    if (has_corner) /* above pandas's index */
        return has_index || (is_default && (series.length > 1 || all_differ)) ? ANSWER_YES
                                                                              : ANSWER_NONE;
    if (corner == CELL_WORD && has_index)
        return ANSWER_NONE;
    if (!series.length)
        return ANSWER_NO;
    const bool is_years = series.first >= 1900 && series.first <= 2100 && stands_out;
    const bool is_consecutive = series.length > 1 && fabs(series.step) == 1;
    if (is_consecutive && (all_differ || (is_years && series.length > 2)))
        return ANSWER_NONE;
    const bool is_lone_zero = from_zero && table->width == 1 && all_differ;
    if (is_lone_zero || (stands_out && series.length > 2) || (is_years && is_consecutive))
        file_array_note(
            out, "line %" PRIu64 " is read as data; if it is a header, give --header yes", line);
    return ANSWER_NO;
}

/* The words of a row that stand where the typical row has numbers. */
struct strays {
    size_t count, units, placeholders, repeats;
    size_t column; /* of the first */
};

static struct strays strays_of(const struct table *table)
{
    const struct row *row = &table->row;
    struct strays strays = {0};
    for (size_t i = 0; i < row->filled; i++) {
        if (table_kind_at(table, row, i) != CELL_WORD ||
            table_kind_at(table, &table->typical, i) < CELL_WHOLE)
            continue;
        const char *cell = row_cell(row, i);
        strays.column = strays.count++ ? strays.column : i;
        strays.units += word_is_unit(cell);
        strays.placeholders += word_is_placeholder(cell);
        strays.repeats += i && strcmp(cell, row_cell(row, i - 1)) == 0;
    }
    return strays;
}

static bool has_wanted_name(const struct table *table)
{
    for (size_t i = 0; i < table->row.filled; i++)
        if (columns_has_name(table->options->columns, row_cell(&table->row, i)))
            return true;
    return false;
}

enum naming { NAMES_NONE, NAMES_ASTRAY, NAMES_IN_COMMENT, NAMES_PLAIN };

/* How the row, which was read from `*start`, has a name that --columns asks for. If the names come
 * after a lead-in, `*start` moves past it. NAMES_ASTRAY if they do not match the columns. */
static enum naming find_names(struct table *table, struct cursor *start)
{
    const struct row *row = &table->row;
    const bool is_comment = row->is_comment, is_named = has_wanted_name(table);
    const bool fits = is_comment ? row->count == table->width : row->filled <= table->typical.count;
    const enum naming found = is_comment ? NAMES_IN_COMMENT : NAMES_PLAIN;
    const struct cursor names = words_after_lead_in(*start);
    if (names.next == start->next || columns_has_name(table->options->columns, row_cell(row, 0)))
        return !is_named ? NAMES_NONE : fits ? found : NAMES_ASTRAY;
    /* As many words as columns may be chance, but a table may also call its first column '#'. */
    const bool may_be_index = is_comment && table_kind_at(table, &table->typical, 0) != CELL_REAL;
    const bool is_whole_line = is_named && fits && (row->delimiter != ' ' || may_be_index);

    struct cursor cursor = names;
    row_read(&table->row, &cursor);
    const bool rest_is_named = has_wanted_name(table), rest_fits = table_is_as_wide(table);
    cursor = *start;
    row_read(&table->row, &cursor);
    if (rest_is_named && rest_fits)
        *start = names;
    else if (!is_whole_line)
        return is_named || rest_is_named ? NAMES_ASTRAY : NAMES_NONE;
    return found;
}

/* What the lines of text above the data have shown so far. */
struct preamble {
    enum naming naming;      /* of the header */
    uint64_t last_line;      /* of the header, or of the units below it */
    struct gc_error unnamed; /* why the names in --columns cannot be placed, if so */
    struct gc_error stray;   /* about a line that may be the first row, if there is one */
};

/* R's write.table gives the column of row names no name. */
static bool is_one_short(const struct table *table, bool is_named)
{
    const struct row *row = &table->row, *typical = &table->typical;
    return row->count + 1 == table->width && table_kind_at(table, typical, 0) != CELL_REAL &&
           (is_named || (row->begins_with_quote && typical->begins_with_quote));
}

/* Takes a line, which starts at `start`, for the header that --columns refers to. */
static void weigh_names(struct table *table, struct preamble *above, enum naming naming,
                        struct cursor start)
{
    const uint64_t line = table->row.line;
    if (naming == NAMES_IN_COMMENT && above->naming == NAMES_IN_COMMENT) {
        gc_error_set(&above->unnamed, GC_ERR_INVALID,
                     "--columns: lines %" PRIu64 " and %" PRIu64
                     " could each name the columns; pick them by number",
                     table->header.line, line);
        return;
    }
    row_read(&table->header, &start);
    table->has_row_names = table->header.count < table->width && is_one_short(table, true);
    *above = (struct preamble){naming, line};
}

/* Sorts any other line of text into a header, units, a title, or what may be a row. */
static void weigh_text(struct table *table, struct preamble *above, struct cursor start)
{
    const struct row *row = &table->row;
    const struct strays strays = strays_of(table);
    const enum answer has_header = table->options->header;
    const bool follows =
        above->naming || (table->header.count && row->line == above->last_line + 1);
    /* With blanks, a title can have as many words as the header below it. */
    const bool may_be_names = !above->naming && row->delimiter == ' ' && table->width > 1 &&
                              strays.count == table->width && !strays.placeholders &&
                              !strays.repeats;
    const bool is_first = !table->header.count && !has_header;
    const bool is_units = strays.units && 2 * strays.units >= strays.count - strays.placeholders;
    const bool is_values =
        strays.placeholders == strays.count && (table->header.count || has_header != ANSWER_YES);
    if (table_is_as_wide(table) && strays.count && !is_units &&
        (is_values || (follows && !may_be_names) ||
         (has_header == ANSWER_NO && row->filled >= table->width))) {
        if (!above->stray.code)
            gc_error_set(&above->stray, GC_ERR_INVALID,
                         "line %" PRIu64 ", column %zu: '%.40s' is not a number; name it in "
                         "--missing, or, if the line is no row, give --skip-rows %" PRIu64 "%s",
                         row->line, strays.column, row_cell(row, strays.column), row->line,
                         above->naming ? " and pick the columns by number"
                         : is_first    ? " or --header yes"
                                       : "");
        above->last_line = row->line;
        return;
    }
    const bool is_short = is_one_short(table, false);
    if (above->naming || has_header == ANSWER_NO ||
        !(is_short || (row->filled >= table->width && table_is_as_wide(table))))
        return;
    above->last_line = row->line;
    if (table->header.count && is_units && (follows || 2 * strays.units > strays.count))
        return;
    row_read(&table->header, &start);
    table->has_row_names = is_short;
    above->stray.code = 0;
}

int header_find(struct table *table, struct cursor cursor, struct file_array *out,
                struct gc_error *err)
{
    const struct row *row = &table->row;
    struct preamble above = {0};
    uint64_t passed = 0;
    bool has_comments = false;
    table->data = cursor;
    for (struct cursor before = cursor; row_read(&table->row, &cursor); before = cursor) {
        struct cursor names = before;
        const enum naming naming =
            above.naming == NAMES_PLAIN ? NAMES_NONE : find_names(table, &names);
        const bool has_header = table->header.count, named = naming > NAMES_ASTRAY;
        if (naming == NAMES_ASTRAY && !above.naming)
            gc_error_set(&above.unnamed, GC_ERR_INVALID,
                         "--columns: the names on line %" PRIu64
                         " do not match the %zu columns of the rows; pick them by number",
                         row->line, table->width);
        has_comments |= row->is_comment;
        if (!named && (row->is_comment || !row->filled))
            continue;
        /* Blanks split the name of a lone column, so that it is passed over like a title. */
        const bool had_name = passed && table->width == 1 && strcmp(row_cell(row, 0), "0") != 0;
        enum answer answer = has_header || had_name ? ANSWER_NO : table->options->header;
        if (named) {
            weigh_names(table, &above, naming, names);
        } else if (!passed && is_count(table)) {
            table->count = strtoull(row_cell(row, 0), NULL, 10);
            table->count_line = row->line;
        } else if (!is_data(table)) {
            weigh_text(table, &above, before);
        } else if (above.unnamed.code || above.stray.code) {
            *err = above.unnamed.code ? above.unnamed : above.stray;
            return err->code;
        } else if ((answer = answer ? answer : is_header(table, cursor, out)) == ANSWER_YES) {
            row_read(&table->header, &before);
        } else {
            row_read(&table->row, &before);
            if (passed > (uint64_t)has_header + (table->count_line && table->has_word_vectors))
                file_array_note(
                    out, "the numbers start at line %" PRIu64 "; the text above is passed over",
                    row->line);
            return answer ? 0
                          : gc_fail(err, GC_ERR_INVALID,
                                    "line %" PRIu64 " has %s, so it may be a header or data; "
                                    "give --header yes or --header no",
                                    row->line,
                                    series_of(table).length > 1 && fabs(series_of(table).step) == 1
                                        ? "consecutive numbers"
                                        : "no number in column 0, unlike the rows below");
        }
        table->data = cursor;
        passed++;
    }
    return row->failed
               ? gc_fail_memory(err)
               : gc_fail(err, GC_ERR_INVALID, "it has no rows of numbers%s",
                         has_comments ? "; if rows start with '#', give --comments no" : "");
}
