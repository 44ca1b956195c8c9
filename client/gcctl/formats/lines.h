/* Text as lines of cells. */
#pragma once

#include "proto/util.h"

#include <csv.h>
#include <stdbool.h>

struct cursor {
    const char *next, *end;
    uint64_t line; /* the number, from 1, of the line read last */
};

/* The cells of one line, trimmed and unquoted. row_init starts it. */
struct row {
    size_t count, filled; /* filled leaves out the empty cells at the end */
    size_t empty_before;  /* the rows of empty cells, such as ",,", that were passed to reach it */
    bool is_comment, failed;
    char delimiter;
    char *text;
    size_t *starts;
    size_t text_bytes, text_capacity, capacity;
    struct csv_parser parser;
};

/* Lines end with LF, CRLF or CR. Returns false at the end of the text. */
bool next_line(struct cursor *cursor, const char **line, size_t *length);

bool starts_with_number(const char *line, size_t length);

/* The separator that the last lines use, since titles come first. ' ' is any run of blanks. */
char find_delimiter(struct cursor cursor);

/* Moves the cursor to the last few lines. */
struct cursor last_lines(struct cursor cursor);

void row_init(struct row *row, char delimiter);
void row_fini(struct row *row);

/* Reads the next line that has anything in it. Returns false at the end, or if memory ran out. */
bool row_read(struct row *row, struct cursor *cursor);

static inline const char *row_cell(const struct row *row, size_t index)
{
    return index < row->count ? row->text + row->starts[index] : "";
}
