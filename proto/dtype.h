/* Element types, under NumPy's names. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum gc_dtype {
    GC_BOOL,
    GC_INT8,
    GC_INT16,
    GC_INT32,
    GC_INT64,
    GC_UINT8,
    GC_UINT16,
    GC_UINT32,
    GC_UINT64,
    GC_FLOAT16,
    GC_FLOAT32,
    GC_FLOAT64,
    GC_DTYPE_COUNT,
};

extern const char *const gc_dtype_names[GC_DTYPE_COUNT + 1]; /* ends with NULL */

size_t gc_dtype_size(enum gc_dtype dtype);

/* NumPy's letter: b, i, u or f. */
char gc_dtype_kind(enum gc_dtype dtype);

/* The type of that kind and size, or -1. */
int gc_dtype_find(char kind, size_t size_bytes);

/* Element `index` of data at any alignment. A long double holds every value of every type. */
long double gc_dtype_read(enum gc_dtype dtype, const void *data, uint64_t index);

/* Rounds to a float type. For any other type, the value must be one that the type holds. */
void gc_dtype_write(enum gc_dtype dtype, void *data, uint64_t index, long double value);
