/* Text as rows of cells, which libcsv splits. */
#pragma once

#include "proto/util.h"

#include <csv.h>
#include <stdbool.h>

struct cursor {
    const char *next, *end;
    uint64_t line;        /* the number, from 1, of the line read last */
    bool has_stray_quote; /* after one, none may span lines, or each could search to the end */
};

/* The cells of one row, trimmed and unquoted. row_init starts it. */
struct row {
    char delimiter; /* ' ' is any run of blanks */
    bool has_comments;
    uint64_t line;        /* where it starts */
    size_t count, filled; /* filled leaves out the empty cells at the end */
    bool is_comment, begins_with_quote, ended, failed;
    char *text;
    size_t *starts;
    size_t text_bytes, text_capacity, capacity;
    struct csv_parser parser;
};

/* Lines end with LF, CRLF or CR. Returns false at the end of the text. */
bool next_line(struct cursor *cursor, const char **line, size_t *length);

void row_init(struct row *row, char delimiter, bool has_comments);
void row_fini(struct row *row);

/* Returns false at the end, or if memory ran out. */
bool row_read(struct row *row, struct cursor *cursor);

static inline const char *row_cell(const struct row *row, size_t index)
{
    return index < row->count ? row->text + row->starts[index] : "";
}
