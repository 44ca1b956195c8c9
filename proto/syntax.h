/* The syntax of eval's expressions, a small subset of Python's. It knows no names: what they mean
 * is for daemon/ops/expression to say. */
#pragma once

#include "proto/error.h"

#include <stdbool.h>
#include <stdint.h>

#define GC_MAX_EXPRESSION_BYTES 4096
#define GC_MAX_SYNTAX_NODES 1024
#define GC_MAX_SYNTAX_DEPTH 48

struct gc_span {
    const char *start;
    size_t length;
};

enum gc_syntax_kind {
    GC_SYNTAX_NAME,
    GC_SYNTAX_INTEGER,
    GC_SYNTAX_REAL,
    GC_SYNTAX_OPERATOR, /* with one child or two */
    GC_SYNTAX_CALL,     /* of a name; its children are the arguments */
    GC_SYNTAX_KEYWORD,  /* an argument with a name */
    GC_SYNTAX_TUPLE,
    GC_SYNTAX_INDEX,   /* what is indexed, and then each index */
    GC_SYNTAX_SLICE,   /* start, stop and step */
    GC_SYNTAX_OMITTED, /* one of those */
    GC_SYNTAX_ELLIPSIS,
    GC_SYNTAX_STATEMENT, /* its value, and then the names that it assigns, if any */
};

struct gc_syntax_node {
    enum gc_syntax_kind kind;
    struct gc_span token;
    struct gc_syntax_node *child, *next;
    uint64_t integer;
    double real;
};

struct gc_syntax {
    struct gc_span text;
    struct gc_syntax_node *statements;
    int count;
    struct gc_syntax_node nodes[GC_MAX_SYNTAX_NODES];
};

/* *out is for the caller to free, and refers to the text. */
int gc_syntax_parse(struct gc_span text, struct gc_syntax **out, struct gc_error *err);

bool gc_span_is(struct gc_span span, const char *text);
bool gc_is_identifier(struct gc_span span);

/* Puts the line and column of a place in the text before the message, and returns the code. */
int gc_syntax_locate(struct gc_span text, const char *place, struct gc_error *err);
