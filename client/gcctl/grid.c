#include "client/gcctl/grid.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void tame_text(char *text)
{
    for (unsigned char *c = (unsigned char *)text; *c; c++)
        if (*c < ' ' || *c == 0x7f)
            *c = '?';
}

void grid_row(struct grid *grid)
{
    if (!(grid->cells = reallocarray(grid->cells, grid->rows + 1, sizeof *grid->cells)))
        err(EXIT_FAILURE, NULL);
    memset(grid->cells[grid->rows++], 0, sizeof *grid->cells);
    grid->column = 0;
}

void grid_cell(struct grid *grid, const char *format, ...)
{
    if (grid->column == GRID_COLUMNS)
        return;
    char **cell = &grid->cells[grid->rows - 1][grid->column++];
    va_list args;
    va_start(args, format);
    if (vasprintf(cell, format, args) < 0)
        err(EXIT_FAILURE, NULL);
    va_end(args);
    tame_text(*cell);
}

/* In characters of UTF-8. */
static int width_of(const char *text)
{
    int width = 0;
    for (; text && *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

void grid_flush(struct grid *grid, bool to_the_right)
{
    int widths[GRID_COLUMNS] = {0};
    for (size_t row = 0; row < grid->rows; row++)
        for (int i = 0; i < GRID_COLUMNS; i++)
            widths[i] = (int)max_u64(widths[i], width_of(grid->cells[row][i]));
    for (size_t row = 0; row < grid->rows; row++) {
        for (int i = 0, owed = 0; i < GRID_COLUMNS && grid->cells[row][i]; i++) {
            const int spare = widths[i] - width_of(grid->cells[row][i]);
            const int before = i && to_the_right ? spare : 0;
            printf("%*s%s", owed + before, "", grid->cells[row][i]);
            owed = spare - before + 2;
        }
        putchar('\n');
    }
    grid_free(grid);
}

void grid_free(struct grid *grid)
{
    for (size_t row = 0; row < grid->rows; row++)
        for (int i = 0; i < GRID_COLUMNS; i++)
            free(grid->cells[row][i]);
    free(grid->cells);
    *grid = (struct grid){0};
}
