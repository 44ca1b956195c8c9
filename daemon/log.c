#include "daemon/log.h"

#include "proto/error.h"

#include <stdarg.h>
#include <stdio.h>

const char *const log_level_names[] = {"error", "warning", "info", "debug", NULL};

static _Atomic enum log_level threshold = LOG_LEVEL_INFO;

void log_set_level(enum log_level level)
{
    threshold = level;
}

void log_write(enum log_level level, const char *format, ...)
{
    if (level > threshold)
        return;
    char line[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    gc_make_printable(line);
    fprintf(stderr, "gcomputed: %s: %s\n", log_level_names[level], line);
}
