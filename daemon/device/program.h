/* What is compiled: an embedded kernel file, with the -D options that specialise it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct kernel_source {
    const char *name, *text;
};

struct program {
    const struct kernel_source *source;
    bool newest_language; /* OpenCL C 2.0 or 3.0, where the device has it, instead of 1.2 */
    bool for_sm_90a;      /* it has instructions that only compute capability 9.0 has */
    char options[512];
};

void program_define(struct program *program, const char *name, uint64_t value);
void program_define_text(struct program *program, const char *name, const char *text);

bool program_equals(const struct program *a, const struct program *b);
