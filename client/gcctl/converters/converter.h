/* A converter is a program that gcctl runs, as formats/converted.c says. converter.c is its main.
 */
#pragma once

#include "proto/layout.h"

#include <stdio.h>

struct conversion {
    uint64_t most_bytes; /* of output */
    const char *wanted;  /* the NAME of FILE:NAME, or NULL */
    char name[512];      /* set to the output's file name, if one array was picked from several */
};

/* Each converter has its own. It reads the file on standard input, and writes to stdout. */
int convert(struct conversion *conversion, struct gc_error *err);

int fail_past_limit(uint64_t most_bytes, struct gc_error *err);
