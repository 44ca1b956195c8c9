/* Error codes and messages. A function returns 0, or a negative code after filling a gc_error. */
#pragma once

#include "proto/util.h"

enum gc_code {
    GC_ERR_INVALID = -1,
    GC_ERR_NOT_FOUND = -2,
    GC_ERR_TOO_LARGE = -3,
    GC_ERR_BUSY = -4,
    GC_ERR_DENIED = -5,
    GC_ERR_UNSUPPORTED = -6,
    GC_ERR_CANCELLED = -7,
    GC_ERR_TIMEOUT = -8,
    GC_ERR_DEVICE = -9,
    GC_ERR_INTERNAL = -10,
    GC_ERR_UNREACHABLE = -11, /* clients only: no daemon, or it hung up */
};

struct gc_error {
    int code; /* 0 while nothing has failed */
    char message[1024];
};

void gc_error_set(struct gc_error *err, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Puts "context: " before the message, and returns the code. */
int gc_error_prefix(struct gc_error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Macros, so that compilers and analysers can see that the result is negative. */
#define gc_fail(err, code, ...) (gc_error_set(err, code, __VA_ARGS__), (code))
#define gc_fail_memory(err) gc_fail(err, GC_ERR_INTERNAL, "out of host memory")

/* The code's name on the wire, and back. An unknown name is GC_ERR_INTERNAL. */
const char *gc_code_name(int code);
int gc_code_from_name(const char *name);

/* Replaces every byte outside printable ASCII, so that echoed text stays one line of text. */
void gc_make_printable(char *text);

/* Appends to a string, cutting it off at `size`. */
void gc_append(char *text, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);
