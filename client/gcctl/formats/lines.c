#include "client/gcctl/formats/lines.h"

#include <ctype.h>
#include <string.h>

#define SAMPLE_LINES 64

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

struct cursor last_lines(struct cursor cursor)
{
    const char *start = cursor.end;
    bool has_digit = false;
    for (int lines = 0; start > cursor.next; start--) {
        has_digit |= isdigit((unsigned char)start[-1]) != 0;
        if ((start[-1] == '\n' || start[-1] == '\r') && has_digit) {
            has_digit = false;
            if (++lines == SAMPLE_LINES)
                break;
        }
    }
    cursor.next = start;
    return cursor;
}

/* The strongest separator between two things on the line, outside quotes, or 0. */
static char delimiter_in(const char *line, size_t length)
{
    bool seen[256] = {false}, quoted = false;
    while (length && is_blank(line[length - 1]))
        length--;
    for (size_t at = 0; at < length; at++) {
        quoted ^= line[at] == '"';
        seen[(unsigned char)line[at]] |= !quoted;
    }
    for (const char *candidate = ";\t|, "; *candidate; candidate++)
        if (seen[(unsigned char)*candidate])
            return *candidate;
    return 0;
}

bool starts_with_number(const char *line, size_t length)
{
    size_t at = 0;
    while (at < length && strchr(" \t\"+-.,;", line[at]))
        at++;
    return at < length && isdigit((unsigned char)line[at]);
}

char find_delimiter(struct cursor cursor)
{
    /* Lines that begin with a number outvote any number of those that do not. */
    unsigned votes[256] = {0};
    unsigned char best = ' ';
    const char *line;
    size_t length;
    for (cursor = last_lines(cursor); next_line(&cursor, &line, &length);) {
        const unsigned char found = (unsigned char)delimiter_in(line, length);
        if (!found || is_comment(line, length))
            continue;
        votes[found] += starts_with_number(line, length) ? SAMPLE_LINES : 1;
        if (votes[found] >= votes[best])
            best = found;
    }
    return (char)best;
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
    const char *text = cell;
    while (length && is_blank(text[length - 1]))
        length--;
    for (; length && is_blank(*text); length--)
        text++;
    if (length == 0 && row->delimiter == ' ')
        return;
    row->failed |=
        !grow((void **)&row->text, &row->text_capacity, row->text_bytes + length + 1, 1) ||
        !grow((void **)&row->starts, &row->capacity, row->count + 1, sizeof(size_t));
    if (row->failed)
        return;
    row->starts[row->count++] = row->text_bytes;
    if (length) {
        memcpy(row->text + row->text_bytes, text, length);
        row->filled = row->count;
    }
    row->text_bytes += length;
    row->text[row->text_bytes++] = 0;
}

void row_init(struct row *row, char delimiter)
{
    *row = (struct row){.delimiter = delimiter};
    csv_init(&row->parser, 0);
    csv_set_delim(&row->parser, (unsigned char)delimiter);
}

void row_fini(struct row *row)
{
    csv_free(&row->parser);
    free(row->text);
    free(row->starts);
}

static void feed(struct row *row, const char *text, size_t length)
{
    row->failed |= csv_parse(&row->parser, text, length, on_cell, NULL, row) != length;
}

static void split_quoted(struct row *row, const char *line, size_t length)
{
    for (const char *tab; row->delimiter == ' ' && (tab = memchr(line, '\t', length));) {
        feed(row, line, (size_t)(tab - line));
        feed(row, " ", 1);
        length -= (size_t)(tab + 1 - line);
        line = tab + 1;
    }
    feed(row, line, length);
    csv_fini(&row->parser, on_cell, NULL, row);
}

/* libcsv takes longer over a line than converting its numbers does, so it only gets the quotes. */
static void split(struct row *row, const char *line, size_t length)
{
    if (memchr(line, '"', length) || (row->delimiter == ' ' && memchr(line, '\t', length))) {
        split_quoted(row, line, length);
        return;
    }
    const char *end = line + length;
    for (const char *next; (next = memchr(line, row->delimiter, (size_t)(end - line)));
         line = next + 1)
        on_cell((char *)line, (size_t)(next - line), row);
    on_cell((char *)line, (size_t)(end - line), row);
}

bool row_read(struct row *row, struct cursor *cursor)
{
    const char *line;
    size_t length;
    row->empty_before = 0;
    while (!row->failed && next_line(cursor, &line, &length)) {
        row->count = row->filled = row->text_bytes = 0;
        if ((row->is_comment = is_comment(line, length)))
            return true;
        split(row, line, length);
        if (row->filled)
            return !row->failed;
        row->empty_before += row->count > 1 || memchr(line, '"', length);
    }
    return false;
}
