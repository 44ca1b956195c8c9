/* --columns: numbers, ranges such as "0:128" and "3:", and names, with commas between. */
#pragma once

#include "client/gcctl/formats/reader.h"

struct columns {
    size_t count, *indices; /* the caller frees them */
};

bool columns_has_name(const char *list, const char *name);

/* Picks from `width` columns: all, if `list` is NULL. With `names`, it also labels the array. */
int columns_pick(const char *list, const char *const *names, size_t width, struct columns *columns,
                 struct file_array *out, struct gc_error *err);
