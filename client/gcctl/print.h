/* Results for people. Results go to stdout, and all else to stderr. */
#pragma once

#include "client/gcctl/command.h"
#include "client/lib/gcompute.h"

/* `labels`, which may be NULL, name the columns of the input. */
void print_outputs(const struct command *command, const gc_value *result, char *const *labels);

/* A job's warnings, and unless `quiet` one line of its device and timing. */
void print_account(const gc_value *result, bool quiet);

void print_message(const char *format, ...) PRINTF_LIKE(1, 2);

/* Such as "1.25 ms". */
struct number_text time_text(double us);

/* A line or a percentage on stderr, which stays until it is cleared. */
void print_stage(const char *text);
void print_progress(uint64_t done, uint64_t total);
void clear_progress(void);
