/* A method's arguments, as a table. Decoding, `describe` and gcctl's options all read it. */
#pragma once

#include "proto/array.h"
#include "proto/syntax.h"

#define GC_UNSET INT64_MIN /* an integer that was not given and has no default */
#define GC_WORD_SIZE 32

#define GC_MAX_PER_COLUMN 8

/* None, one number that stands for every column, or one for each. */
struct gc_per_column {
    uint64_t count;
    double values[GC_MAX_PER_COLUMN];
};

struct gc_integers {
    uint64_t count;
    int64_t values[GC_MAX_DIMS];
};

enum gc_tristate { GC_NOT_GIVEN, GC_FALSE, GC_TRUE };

enum gc_field_type {
    GC_FIELD_ARRAY,  /* struct gc_array */
    GC_FIELD_NAME,   /* char[GC_NAME_SIZE] */
    GC_FIELD_WORD,   /* char[GC_WORD_SIZE] */
    GC_FIELD_BOOL,   /* bool, or enum gc_tristate if is_tristate */
    GC_FIELD_INT,    /* int64_t, from min to max */
    GC_FIELD_REAL,   /* double, finite, and not negative unless any_sign */
    GC_FIELD_CHOICE, /* int64_t, an index into names */
    GC_FIELD_FLAGS,  /* uint64_t, a bit for each of names */
    GC_FIELD_MAP,    /* const msgpack_object *, which points into the message */
    GC_FIELD_TEXT,   /* struct gc_span, likewise */
    GC_FIELD_BYTES,  /* the same */
};

struct gc_field {
    const char *name;
    enum gc_field_type type;
    size_t offset;
    bool required;
    bool per_axis;   /* three values are stored, and one given stands for all three */
    bool per_column; /* a struct gc_per_column is stored */
    bool or_list; /* a list of several goes to the struct gc_integers that follows, and leaves this
                     unset */
    bool any_sign;
    bool is_tristate;    /* false does not mean the same as not given */
    const char *initial; /* the default, as a person would type it */
    int64_t min, max;
    const char *const *names; /* ends with NULL */
    const char *help;
};

#define GC_FIELD(kind, args, member, ...)                                                          \
    {.name = #member, .type = GC_FIELD_##kind, .offset = offsetof(struct args, member), __VA_ARGS__}

/* A table ends with a field that has no name. */
const struct gc_field *gc_field_find(const struct gc_field *fields, const msgpack_object *name);

/* Fills the zeroed struct `out` from a map, which may be NULL. Other keys are left alone. */
int gc_fields_decode(const struct gc_field *fields, const msgpack_object *map, void *out,
                     struct gc_error *err);

/* Adds a map for each field to an open list. */
void gc_fields_describe(const struct gc_field *fields, struct gc_pack *pack);
