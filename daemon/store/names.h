/* The resident arrays, by owner and name. Loop thread only. */
#pragma once

#include "daemon/store/array.h"
#include "proto/array.h"

#include <sys/types.h>

#define MAX_NAMES 65536

struct named_array {
    uid_t owner;
    char name[GC_NAME_SIZE];
    struct array *array;
};

/* Zero it to start. */
struct names {
    void *tree;
    uint64_t count;
};

void names_fini(struct names *names);

/* The table keeps the reference in *out. */
int names_find(const struct names *names, uid_t owner, const char *name, struct array **out,
               struct gc_error *err);

/* Binds every name, each with a reference of its own to the array, or none of them. */
int names_bind(struct names *names, const struct named_array *bindings, int count,
               struct gc_error *err);

int names_drop(struct names *names, uid_t owner, const char *name, struct gc_error *err);

/* Visits one owner's arrays in order of name. */
void names_visit(const struct names *names, uid_t owner,
                 void (*visit)(const struct named_array *entry, void *context), void *context);
