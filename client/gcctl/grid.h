/* A small table of text, printed with its columns lined up. */
#pragma once

#include "proto/util.h"

#include <stdbool.h>

#define GRID_COLUMNS 14

/* Zero it to start. */
struct grid {
    size_t rows;
    int column;
    char *(*cells)[GRID_COLUMNS];
};

void grid_row(struct grid *grid);
void grid_cell(struct grid *grid, const char *format, ...) PRINTF_LIKE(2, 3);

/* Prints it to stdout, and frees it. The first column is always set to the left. */
void grid_flush(struct grid *grid, bool to_the_right);

void grid_free(struct grid *grid);

/* Replaces control characters, so that text from a file cannot steer the terminal. */
void tame_text(char *text);
