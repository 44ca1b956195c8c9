#include "client/gcctl/print.h"

#include "client/gcctl/grid.h"
#include "client/gcctl/output.h"

#include <inttypes.h>
#include <stdarg.h>

#define MOST_ROWS 20
#define MOST_COLUMNS 10

void print_message(const char *format, ...)
{
    char line[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    tame_text(line);
    fprintf(stderr, "gcctl: %s\n", line);
}

static void number_cell(struct grid *grid, const struct output *output, uint64_t index, int digits)
{
    const enum gc_dtype dtype = output->layout.dtype;
    const long double value = output_at(output, index);
    if (dtype == GC_BOOL)
        grid_cell(grid, "%s", value != 0 ? "true" : "false");
    else if (gc_dtype_kind(dtype) != 'f' || value != value)
        grid_cell(grid, "%s", exact_text(dtype, value).text);
    else
        grid_cell(grid, "%.*Lg", dtype == GC_FLOAT64 ? digits : 7, value);
}

/* Steps through at most `most` of `count` things, leaving out the middle. */
static uint64_t next_shown(uint64_t index, uint64_t count, uint64_t most)
{
    return count > most && index + 1 == most / 2 ? count - most / 2 : index + 1;
}

static void print_heading(const char *name, const struct output *output, const char *where,
                          const char *mark)
{
    const struct gc_layout *layout = &output->layout;
    printf("%s: %s %s", name, gc_dtype_names[layout->dtype], gc_shape_text(layout).text);
    if (layout->bricks)
        printf(", bricks of --grid %" PRIu64 ",%" PRIu64 ",%" PRIu64, layout->grid[0],
               layout->grid[1], layout->grid[2]);
    if (where)
        printf(" in %s%s", mark, where);
    putchar('\n');
}

/* The last axis goes across, and all the others down. Returns whether all of it was shown. */
static bool print_matrix(const struct output *output)
{
    const uint64_t count = gc_layout_count(&output->layout);
    const uint64_t columns = output->layout.shape[output->layout.ndim - 1];
    const uint64_t rows = count ? count / columns : 0;
    struct grid grid = {0};
    for (uint64_t i = 0; i < rows; i = next_shown(i, rows, MOST_ROWS)) {
        grid_row(&grid);
        grid_cell(&grid, "%" PRIu64, i);
        for (uint64_t j = 0; j < columns; j = next_shown(j, columns, MOST_COLUMNS)) {
            number_cell(&grid, output, i * columns + j, 8);
            if (next_shown(j, columns, MOST_COLUMNS) > j + 1)
                grid_cell(&grid, "...");
        }
        if (next_shown(i, rows, MOST_ROWS) > i + 1) {
            grid_row(&grid);
            grid_cell(&grid, "...");
        }
    }
    grid_flush(&grid, true);
    return rows <= MOST_ROWS && columns <= MOST_COLUMNS;
}

/* Outputs of one axis and one length, side by side. */
struct columns {
    int count;
    const char *names[GC_MAX_OUTPUTS];
    struct output outputs[GC_MAX_OUTPUTS];
};

static bool flush_columns(struct columns *columns, char *const *labels)
{
    const uint64_t rows = columns->count ? columns->outputs[0].layout.shape[0] : 0;
    struct grid grid = {0};
    if (columns->count) {
        grid_row(&grid);
        grid_cell(&grid, "%s", "");
    }
    for (int c = 0; c < columns->count; c++)
        grid_cell(&grid, "%s", columns->names[c]);
    for (uint64_t i = 0; i < rows; i = next_shown(i, rows, MOST_ROWS)) {
        grid_row(&grid);
        if (labels)
            grid_cell(&grid, "%s", labels[i]);
        else
            grid_cell(&grid, "%" PRIu64, i);
        for (int c = 0; c < columns->count; c++)
            number_cell(&grid, &columns->outputs[c], i, 13);
        if (next_shown(i, rows, MOST_ROWS) > i + 1) {
            grid_row(&grid);
            grid_cell(&grid, "...");
        }
    }
    grid_flush(&grid, true);
    columns->count = 0;
    return rows <= MOST_ROWS;
}

static void print_outputs(const struct command *command, const gc_value *result,
                          char *const *labels)
{
    struct columns columns = {0};
    struct grid numbers = {0};
    bool whole = true;
    for (const char *const *name = command->method->outputs; *name; name++) {
        const gc_value *value = gc_get(result, *name);
        const char *file = command_file_for(command, *name);
        struct output output;
        if (!output_of(value, &output))
            continue;
        if (file || !output.data) {
            print_heading(*name, &output, file ? file : gc_text(gc_get(value, "name")),
                          file ? "" : "@");
        } else if (output.layout.ndim == 0) {
            grid_row(&numbers);
            grid_cell(&numbers, "%s", *name);
            number_cell(&numbers, &output, 0, 15);
        } else if (output.layout.ndim == 1) {
            if (columns.count && columns.outputs[0].layout.shape[0] != output.layout.shape[0])
                whole &= flush_columns(&columns, labels);
            columns.names[columns.count] = *name;
            columns.outputs[columns.count++] = output;
        } else {
            print_heading(*name, &output, NULL, "");
            whole &= print_matrix(&output);
        }
    }
    whole &= flush_columns(&columns, labels);
    grid_flush(&numbers, false);
    fflush(stdout);
    if (!whole)
        print_message("only part is shown; -o FILE or --json gives all of it");
}

static void value_cell(struct grid *grid, const char *key, const gc_value *value)
{
    struct output output;
    char list[256] = "";
    if (strstr(key, "bytes")) {
        grid_cell(grid, "%s", gc_size_text(gc_uint(value)).text);
    } else if (output_of(value, &output)) {
        number_cell(grid, &output, 0, 6);
    } else if (gc_type_of(value) == GC_LIST) {
        for (size_t i = 0; i < gc_length(value); i++)
            gc_append(list, sizeof list, "%s%" PRIu64, i ? "x" : "", gc_uint(gc_at(value, i)));
        grid_cell(grid, "%s", list);
    } else {
        grid_cell(grid, "%s", gc_text(value) ? gc_text(value) : "-");
    }
}

/* What is shown of each list of records; --json has the rest. */
static const struct {
    const char *list, *keys[GRID_COLUMNS];
} records[] = {
    {"arrays", {"name", "dtype", "shape", "grid", "bytes", "device"}},
    {"devices",
     {"id", "name", "platform", "compute_units", "float64", "budget_bytes", "used_bytes"}},
    {"methods", {"name", "help"}},
};

static void print_records(const gc_value *list, const char *const *keys)
{
    struct grid grid = {0};
    grid_row(&grid);
    for (const char *const *key = keys; *key; key++)
        grid_cell(&grid, "%.*s", (int)(strstr(*key, "_bytes") ? strlen(*key) - 6 : strlen(*key)),
                  *key);
    for (size_t i = 0; i < gc_length(list); i++) {
        grid_row(&grid);
        for (const char *const *key = keys; *key; key++)
            value_cell(&grid, *key, gc_get(gc_at(list, i), *key));
    }
    grid_flush(&grid, false);
    for (size_t i = 0; i < gc_length(list); i++) {
        const gc_value *device = gc_at(list, i), *checks = gc_get(device, "checks"), *check;
        for (size_t c = 0; (check = gc_at(checks, c)); c++)
            if (gc_text(gc_get(check, "reason")))
                printf("%s: %s variant %s is set aside: %s\n", gc_text(gc_get(device, "id")),
                       gc_text(gc_get(check, "method")), gc_text(gc_get(check, "variant")),
                       gc_text(gc_get(check, "reason")));
    }
}

void print_result(const struct command *command, const gc_value *result, char *const *labels)
{
    struct output stored;
    if (command->method->is_job) {
        if (output_of(result, &stored))
            print_heading("array", &stored, gc_text(gc_get(result, "name")), "@");
        print_outputs(command, result, labels);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(records); i++)
        if (gc_get(result, records[i].list)) {
            print_records(gc_get(result, records[i].list), records[i].keys);
            return;
        }
    struct grid grid = {0};
    for (size_t i = 0; i < gc_length(result); i++) {
        grid_row(&grid);
        grid_cell(&grid, "%s", gc_key_at(result, i));
        value_cell(&grid, gc_key_at(result, i), gc_at(result, i));
    }
    grid_flush(&grid, false);
}

static void append_time(char *line, size_t size, const char *label, double us)
{
    const int unit = (us >= 1e3) + (us >= 1e6);
    gc_append(line, size, "%s %.3g %s", label, us / (const double[]){1, 1e3, 1e6}[unit],
              (const char *[]){"us", "ms", "s"}[unit]);
}

void print_account(const gc_value *result, bool quiet)
{
    static const char *const phases[][2] = {{"build_us", ", build"},
                                            {"upload_us", ", upload"},
                                            {"kernel_us", ", kernels"},
                                            {"download_us", ", download"}};
    const gc_value *warnings = gc_get(result, "warnings"), *timing = gc_get(result, "timing");
    for (size_t i = 0; i < gc_length(warnings); i++)
        print_message("warning: %s", gc_text(gc_at(warnings, i)));
    if (!timing || quiet)
        return;
    char line[512] = "";
    append_time(line, sizeof line, "total", gc_real(gc_get(timing, "total_us")));
    for (size_t i = 0; i < COUNT_OF(phases); i++)
        if (gc_real(gc_get(timing, phases[i][0])) >= 1)
            append_time(line, sizeof line, phases[i][1], gc_real(gc_get(timing, phases[i][0])));
    fprintf(stderr, "%s (%s), variant %s: %s\n", gc_text(gc_get(result, "device")),
            gc_text(gc_get(result, "device_name")), gc_text(gc_get(result, "variant")), line);
}
