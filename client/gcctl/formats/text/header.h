/* Sorts the lines above a text table's data into a count, a header and titles. */
#pragma once

#include "client/gcctl/formats/text/table.h"

/* Needs the table's typical row and width. Ends with the first row of data in `table->row`. */
int header_find(struct table *table, struct cursor cursor, struct file_array *out,
                struct gc_error *err);
