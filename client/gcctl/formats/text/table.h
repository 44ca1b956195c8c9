/* Decides the shape of a text table: its delimiter, its header, which lines are its rows, and which
 * of its columns are wanted. */
#pragma once

#include "client/gcctl/formats/columns.h"
#include "client/gcctl/formats/text/number.h"
#include "client/gcctl/formats/text/rows.h"

#define SAMPLE_ROWS 256

struct table {
    const struct read_options *options; /* zero the rest */
    struct row row;                     /* the one read last, here or by the caller */
    struct row typical, header;         /* the header is empty if there is none */
    struct cursor data;                 /* after the header and titles */
    uint64_t first_line;
    uint64_t count_line, count; /* a line above the rows that says how many they are, or 0 */
    size_t width;
    bool has_row_names;    /* the header has no name for column 0 */
    bool has_word_vectors; /* some row is a word, then numbers */
    struct columns columns;
};

/* Gives `out` its labels, and notes on what was passed over. */
int table_find(struct table *table, struct cursor cursor, struct file_array *out,
               struct gc_error *err);
void table_fini(struct table *table);

enum cell_kind table_kind_at(const struct table *table, const struct row *row, size_t column);

/* How many cells of each kind `row` has. A comment has none. */
struct census {
    size_t numbers, reals, words, missing;
};
struct census table_census(const struct table *table);

bool table_is_as_wide(const struct table *table);

/* Whether `row` is as wide as the others, with no word where they have a number from `first` on. */
bool table_fits(const struct table *table, size_t first);

/* Whether `row` is data, as against blank or a comment. ANSWER_NONE if it could be either. */
enum answer table_is_row(const struct table *table);
