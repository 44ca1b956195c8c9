#include "client/gcctl/records.h"

#include "client/gcctl/grid.h"
#include "client/gcctl/print.h"

#include <inttypes.h>

/* What is shown of each list of records, told by its first two keys; --json has the rest. */
static const char *const tables[][GRID_COLUMNS] = {
    {"name", "dtype", "shape", "grid", "bytes", "device", "keep", "shared"},
    {"id", "name", "platform", "compute_units", "float64", "budget_bytes", "used_bytes"},
    {"name", "help"},
    {"method", "variant", "status", "reason"},
    {"method", "requests", "errors", "p50_us", "p90_us", "p99_us", "max_us"},
    {"device", "jobs_waiting", "jobs_running", "used_bytes", "pooled_bytes", "peak_bytes",
     "buffer_hits", "buffer_misses", "program_hits", "programs_loaded", "programs_compiled"},
};

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* A value carries its own unit, so its label does without. */
static void label_cell(struct grid *grid, const char *key)
{
    const size_t unit = ends_with(key, "_bytes") ? strlen("_bytes")
                        : ends_with(key, "_us")  ? strlen("_us")
                                                 : 0;
    grid_cell(grid, "%.*s", (int)(strlen(key) - unit), key);
}

static void value_cell(struct grid *grid, const char *key, const gc_value *value)
{
    const enum gc_type type = gc_type_of(value);
    char list[256] = "";
    for (size_t i = 0; type == GC_LIST && i < gc_length(value); i++)
        gc_append(list, sizeof list, "%s%" PRIu64, i ? "x" : "", gc_uint(gc_at(value, i)));
    if (ends_with(key, "bytes"))
        grid_cell(grid, "%s", gc_size_text(gc_uint(value)).text);
    else if (ends_with(key, "_us"))
        grid_cell(grid, "%s", time_text(gc_real(value)).text);
    else if (type == GC_INTEGER || type == GC_REAL)
        grid_cell(grid, "%.0f", gc_real(value));
    else if (type == GC_BOOLEAN)
        grid_cell(grid, "%s", gc_int(value) ? "true" : "false");
    else
        grid_cell(grid, "%s", type == GC_LIST ? list : type == GC_TEXT ? gc_text(value) : "-");
}

static void print_set_aside(const gc_value *device)
{
    const gc_value *checks = gc_get(device, "checks"), *check;
    for (size_t i = 0; (check = gc_at(checks, i)); i++)
        if (strcmp(gc_text(gc_get(check, "status")), "failed") == 0)
            printf("%s: %s variant %s is set aside: %s\n", gc_text(gc_get(device, "id")),
                   gc_text(gc_get(check, "method")), gc_text(gc_get(check, "variant")),
                   gc_text(gc_get(check, "reason")));
}

static void print_table(const gc_value *list, const char *const *keys)
{
    struct grid grid = {0};
    grid_row(&grid);
    for (const char *const *key = keys; *key; key++)
        label_cell(&grid, *key);
    for (size_t i = 0; i < gc_length(list); i++) {
        grid_row(&grid);
        for (const char *const *key = keys; *key; key++)
            value_cell(&grid, *key, gc_get(gc_at(list, i), *key));
    }
    grid_flush(&grid, false);
    for (size_t i = 0; i < gc_length(list); i++)
        print_set_aside(gc_at(list, i));
}

void records_print(const gc_value *result)
{
    struct grid grid = {0};
    for (size_t i = 0; i < gc_length(result); i++)
        if (gc_type_of(gc_at(result, i)) > GC_NIL && gc_type_of(gc_at(result, i)) < GC_LIST) {
            grid_row(&grid);
            label_cell(&grid, gc_key_at(result, i));
            value_cell(&grid, gc_key_at(result, i), gc_at(result, i));
        }
    bool follows = grid.rows > 0;
    grid_flush(&grid, false);
    for (size_t i = 0; i < gc_length(result); i++) {
        const gc_value *list = gc_at(result, i), *first = gc_at(list, 0);
        for (size_t t = 0; t < COUNT_OF(tables) && gc_type_of(list) == GC_LIST; t++)
            if (gc_get(first, tables[t][0]) && gc_get(first, tables[t][1])) {
                fputs(follows ? "\n" : "", stdout);
                print_table(list, tables[t]);
                follows = true;
            }
    }
}
