#include "client/gcctl/formats/text/rows.h"

#include <ctype.h>
#include <string.h>

#define OPTIONS (CSV_REPALL_NL | CSV_EMPTY_IS_NULL)

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

bool next_line(struct cursor *cursor, const char **line, size_t *length)
{
    const char *end = *line = cursor->next;
    if (end == cursor->end)
        return false;
    /* A window at a time, so that a file with no LF is not searched to its end for each line. */
    for (const char *found = NULL; !found && end < cursor->end;) {
        const size_t window = min_u64((size_t)(cursor->end - end), 256);
        const char *feed = memchr(end, '\n', window);
        found = memchr(end, '\r', feed ? (size_t)(feed - end) : window);
        found = found ? found : feed;
        end = found ? found : end + window;
    }
    *length = (size_t)(end - *line);
    const char *feed = end;
    while (feed < cursor->end && *feed == '\r' && feed < end + 2)
        feed++;
    cursor->next = feed < cursor->end && *feed == '\n' ? feed + 1 : end + (end < cursor->end);
    cursor->line++;
    return true;
}

/* "#N/A" and "#DIV/0!" are what a spreadsheet writes for a value that it lacks. */
static bool is_comment(const char *line, size_t length)
{
    size_t at = 0;
    while (at < length && is_blank(line[at]))
        at++;
    if (at == length || line[at] != '#')
        return false;
    size_t end = ++at;
    while (end < length && isupper((unsigned char)line[end]))
        end++;
    return end == at || end == length || !strchr("/!?", line[end]);
}

static bool grow(void **memory, size_t *capacity, size_t needed, size_t item_bytes)
{
    void *larger = needed <= *capacity ? *memory : reallocarray(*memory, 2 * needed, item_bytes);
    if (larger && needed > *capacity) {
        *memory = larger;
        *capacity = 2 * needed;
    }
    return larger != NULL;
}

static void on_cell(void *cell, size_t length, void *context)
{
    struct row *row = context;
    const char *text = cell ? cell : "";
    if (!cell && row->delimiter == ' ')
        return;
    while (length && is_blank(text[length - 1]))
        length--;
    for (; length && is_blank(*text); length--)
        text++;
    row->failed |=
        !grow((void **)&row->text, &row->text_capacity, row->text_bytes + length + 1, 1) ||
        !grow((void **)&row->starts, &row->capacity, row->count + 1, sizeof(size_t));
    if (row->failed)
        return;
    row->starts[row->count++] = row->text_bytes;
    row->filled = length ? row->count : row->filled;
    *(char *)mempcpy(row->text + row->text_bytes, text, length) = 0;
    row->text_bytes += length + 1;
}

static void on_end(int terminator, void *row)
{
    ((struct row *)row)->ended = terminator == '\n';
}

/* libcsv has one delimiter, but also ends a cell at whatever this calls the end of a row. */
static int is_tab_or_end(unsigned char c)
{
    return c == '\t' || c == '\n';
}

/* Returns false if the line breaks strict rules. */
static bool feed(struct row *row, const char *line, size_t length)
{
    const bool fed = csv_parse(&row->parser, line, length, on_cell, on_end, row) == length &&
                     csv_parse(&row->parser, "\n", 1, on_cell, on_end, row) == 1;
    row->failed |= csv_error(&row->parser) == CSV_ENOMEM;
    return fed;
}

static void split(struct row *row, const char *line, size_t length, unsigned char quote)
{
    const bool has_tabs = row->delimiter == ' ' && memchr(line, '\t', length);
    csv_fini(&row->parser, NULL, NULL, NULL);
    csv_set_opts(&row->parser, OPTIONS);
    csv_set_delim(&row->parser, (unsigned char)row->delimiter);
    csv_set_quote(&row->parser, quote);
    csv_set_term_func(&row->parser, has_tabs ? is_tab_or_end : NULL);
    row->count = row->filled = row->text_bytes = row->ended = 0;
    feed(row, line, length);
}

/* Follows an open quote through later lines. Among blanks it is a word, as in word vectors. */
static bool close_quote(struct row *row, struct cursor *cursor)
{
    if (row->delimiter == ' ' || row->is_comment || cursor->has_stray_quote)
        return false;
    csv_set_opts(&row->parser, OPTIONS | CSV_STRICT);
    const char *line;
    size_t length;
    for (struct cursor on = *cursor; next_line(&on, &line, &length) && feed(row, line, length);)
        if (row->ended) {
            *cursor = on;
            return true;
        }
    cursor->has_stray_quote = true;
    return false;
}

bool row_read(struct row *row, struct cursor *cursor)
{
    const char *line;
    size_t length;
    if (!next_line(cursor, &line, &length))
        return false;
    row->line = cursor->line;
    row->is_comment = row->has_comments && is_comment(line, length);
    row->begins_with_quote = *line == '"';
    split(row, line, length, '"');
    if (!row->ended && !close_quote(row, cursor))
        split(row, line, length, 0);
    return !row->failed;
}

void row_init(struct row *row, char delimiter, bool has_comments)
{
    *row = (struct row){delimiter, has_comments};
    csv_init(&row->parser, OPTIONS);
    csv_set_blk_size(&row->parser, 64 * KIB);
}

void row_fini(struct row *row)
{
    csv_free(&row->parser);
    free(row->text);
    free(row->starts);
}
