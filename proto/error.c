#include "proto/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const code_names[] = {
    [0] = "ok",
    [-GC_ERR_INVALID] = "invalid",
    [-GC_ERR_NOT_FOUND] = "not_found",
    [-GC_ERR_TOO_LARGE] = "too_large",
    [-GC_ERR_BUSY] = "busy",
    [-GC_ERR_DENIED] = "denied",
    [-GC_ERR_UNSUPPORTED] = "unsupported",
    [-GC_ERR_CANCELLED] = "cancelled",
    [-GC_ERR_TIMEOUT] = "timeout",
    [-GC_ERR_DEVICE] = "device",
    [-GC_ERR_INTERNAL] = "internal",
    [-GC_ERR_UNREACHABLE] = "unreachable",
};

void gc_error_set(struct gc_error *err, int code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    err->code = code;
}

int gc_error_prefix(struct gc_error *err, const char *format, ...)
{
    const struct gc_error cause = *err;
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    gc_append(err->message, sizeof err->message, ": %s", cause.message);
    return err->code;
}

const char *gc_code_name(int code)
{
    return code_names[-code];
}

int gc_code_from_name(const char *name)
{
    for (int i = 1; i < (int)COUNT_OF(code_names); i++)
        if (strcmp(name, code_names[i]) == 0)
            return -i;
    return GC_ERR_INTERNAL;
}

void gc_make_printable(char *text)
{
    for (unsigned char *c = (unsigned char *)text; *c; c++) {
        if (*c == '\n' || *c == '\t')
            *c = ' ';
        else if (*c < ' ' || *c > '~')
            *c = '?';
    }
}

void gc_append(char *text, size_t size, const char *format, ...)
{
    const size_t used = strlen(text);
    va_list args;
    va_start(args, format);
    vsnprintf(text + used, size - used, format, args);
    va_end(args);
}
