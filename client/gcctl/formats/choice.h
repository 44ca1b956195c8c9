/* Picks one of a file's arrays: the NAME of FILE:NAME, or else the only one. */
#pragma once

#include "proto/error.h"

#include <stdbool.h>

struct choice {
    const char *wanted; /* may be NULL; zero the rest */
    size_t offered, matches, listed;
    char list[700];
};

/* Returns whether this is the one, provided that choice_end then succeeds. */
bool choice_offer(struct choice *choice, const char *name);

/* Fails, with the names, unless exactly one was picked. */
int choice_end(const struct choice *choice, struct gc_error *err);
