/* Finds the table in a text file: where its data starts, how wide it is, and which columns are
 * wanted. */
#pragma once

#include "client/gcctl/formats/formats.h"
#include "client/gcctl/formats/lines.h"

struct table {
    struct cursor data; /* before the first row of data */
    uint64_t first_line;
    size_t width;
    size_t count, *columns; /* those wanted, in order */
    struct row header;      /* empty if there is none */
    uint64_t title_lines;   /* passed over, besides the header and comments */
};

/* Zero `table` first. `row` is the caller's reader, and is left in any state. */
int table_find(struct table *table, struct cursor cursor, struct row *row, const char *wanted,
               struct gc_error *err);
void table_fini(struct table *table);
