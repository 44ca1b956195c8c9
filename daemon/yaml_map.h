/* YAML files that hold one flat map of scalars, or nothing. Reading uses libyaml's events, since
 * its document loader follows aliases and nesting without bound. */
#pragma once

#include "proto/error.h"

#include <stdbool.h>
#include <stdio.h>

#define YAML_MAP_MAX_BYTES (256 * KIB)

typedef int yaml_pair_fn(void *context, const char *key, const char *value, struct gc_error *err);

/* Every error, the callback's too, begins with `path` and the line. */
int yaml_map_read(FILE *file, const char *path, yaml_pair_fn *on_pair, void *context,
                  struct gc_error *err);
int yaml_map_parse(const void *text, size_t size, const char *path, yaml_pair_fn *on_pair,
                   void *context, struct gc_error *err);

/* `texts` are keys and values in turn. Returns the length, or 0 if they do not fit. */
size_t yaml_map_write(const char *const *texts, size_t count, char *out, size_t size);
