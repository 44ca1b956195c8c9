#include "daemon/log.h"

#include "proto/error.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

const char *const log_level_names[] = {"error", "warning", "info", "debug", NULL};

static _Atomic enum log_level threshold = LOG_LEVEL_INFO;
static bool to_journal;

void log_set_level(enum log_level level)
{
    threshold = level;
}

/* systemd names the stream that it reads in JOURNAL_STREAM, which children inherit. */
void log_init(void)
{
    struct stat file;
    char own[48] = "";
    const char *journal = getenv("JOURNAL_STREAM");
    if (fstat(STDERR_FILENO, &file) == 0)
        gc_append(own, sizeof own, "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    to_journal = journal && strcmp(journal, own) == 0;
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
    static const int priorities[] = {LOG_ERR, LOG_WARNING, LOG_INFO, LOG_DEBUG};
    if (to_journal)
        fprintf(stderr, "<%d>%s\n", priorities[level], line);
    else
        fprintf(stderr, "gcomputed: %s: %s\n", log_level_names[level], line);
}
