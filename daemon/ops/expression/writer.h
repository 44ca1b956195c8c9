/* What the parts of the generator share. */
#pragma once

#include "daemon/ops/expression/generate.h"

#include <stdio.h>

#define NO_VARIABLE (-1)
#define MAX_SHIFTED (PASS_AXES + MOST_STATEMENTS)

/* start + step * a variable. The first few variables are the axes of the domain. */
struct place {
    int64_t variable, start, step;
};

/* A cell of a node. */
struct cell {
    struct place at[MAX_NODE_AXES];
};

enum section { BEGIN, EACH_CELL, END, LOAD, STORE, SECTION_COUNT };

struct writer {
    const struct graph *graph;
    const struct fused_pass *pass;
    const struct gc_layout *inputs;
    struct generated *out;
    struct gc_error *err;
    FILE *sections[SECTION_COUNT];
    int *statements;
    int variable_count, value_count;
    /* For a variable that is a derivative's step along the last axis, and has a block: bN. */
    int8_t shifts[MAX_SHIFTED];
    /* The last such step along any axis: the variable that is `shift` from the place `own`. */
    struct neighbour {
        struct place own;
        int variable, shift;
        bool is_mirrored;
    } neighbour;
    const struct fused_fields *fields; /* which are in registers, or NULL */
    int edge_weights[3];               /* by degree: where their table is among the numbers, or 0 */

    /* The values that are in scope, with a list for each node. */
    int known_count, known_room, newest[MAX_NODES];
    struct known {
        int node, value, older;
        struct cell cell;
    } *known;
    int constant_count;
    struct constant {
        const void *owner;
        int role, number;
    } constants[MAX_PASS_NUMBERS];
};

/* A short piece of code, which lasts to the end of the expression that it is in. */
struct code {
    char text[512];
};
struct code code_of(const char *format, ...) PRINTF_LIKE(1, 2);

void refuse_size(struct writer *w);

void write_line(struct writer *w, enum section section, const char *format, ...) PRINTF_LIKE(3, 4);

/* Declares the next value, vN, and returns N. */
int write_value(struct writer *w, enum gc_dtype dtype, const char *format, ...) PRINTF_LIKE(3, 4);

/* An argument, nN, as a place_t, or as a float of that type; returns N. It is the same one each
 * time for the same owner and role. */
int write_size(struct writer *w, const void *owner, int role, int64_t value);
int write_real(struct writer *w, const void *owner, int role, enum gc_dtype dtype, double value);
int add_number(struct writer *w, uint64_t bits);

/* That holds a value of the dtype. */
const char *type_name(enum gc_dtype dtype);

struct code place_code(struct writer *w, struct place place);

/* Whether the lanes of a block lie together and aligned, at that place on an axis of that size. */
bool is_in_blocks(const struct writer *w, struct place place, uint64_t size);

/* The element of a buffer that holds that cell, and the same as a statement that sets it. */
struct code element_code(struct writer *w, const struct node *node, const struct gc_layout *layout,
                         const char *buffer, const struct cell *cell, int stored_value);

/* Returns the value of that cell of the node, and writes whatever that needs. */
int write_node(struct writer *w, const struct node *node, const struct cell *cell);
int write_derivative(struct writer *w, const struct node *node, const struct cell *cell);
void write_store(struct writer *w, int target, const struct cell *cell, int value);

/* A pass of several steps; and in one, a cell of a field, or -1 if the node is not one. */
void write_fused(struct writer *w, const struct fused_fields *fields);
int write_near(struct writer *w, const struct node *node, const struct cell *cell);

/* Ends the scope of the values from that one on. */
void forget_values(struct writer *w, int known_count);
