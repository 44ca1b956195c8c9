/* The resident arrays, by owner and name. A table belongs to one thread; the server's, to the loop.
 */
#pragma once

#include "daemon/store/array.h"
#include "daemon/store/users.h"

#define MAX_NAMES 65536

/* The temporary arrays of one connection. Zero it to start. */
LIST_HEAD(temporaries, named_array);

struct named_array {
    struct user *owner;
    char name[GC_NAME_SIZE];
    struct array *array;
    bool keep, shared;
    struct temporaries *temporaries; /* the list that it is in, if it is temporary */
    LIST_ENTRY(named_array) link;
};

/* Zero it to start. */
struct names {
    void *tree;
    uint64_t count, kept_count;
    struct users users;
};

void names_fini(struct names *names);

/* One of the owner's own, or NULL. */
const struct named_array *names_lookup(const struct names *names, struct user *owner,
                                       const char *name);

/* What `reader` means by a place: their own array, or one that another user has shared. The table
 * keeps the reference in *out. */
int names_find(const struct names *names, struct user *reader, const struct gc_place *place,
               struct array **out, struct gc_error *err);

/* Binds every name, each with a reference of its own to the array, or none of them. */
int names_bind(struct names *names, const struct named_array *bindings, int count,
               struct gc_error *err);

/* Binds all that another table holds. Fails if the two have a name in common, and binds none. */
int names_merge(struct names *names, const struct names *from, struct gc_error *err);

int names_drop(struct names *names, struct user *owner, const char *name, struct gc_error *err);
void names_drop_temporaries(struct names *names, struct temporaries *temporaries);

/* Visits the arrays that `reader` may see, in order of owner and name. */
void names_visit(const struct names *names, const struct user *reader,
                 void (*visit)(const struct named_array *entry, void *context), void *context);
