#include "client/gcctl/print.h"

#include "client/gcctl/grid.h"
#include "client/gcctl/output.h"

#include <inttypes.h>
#include <stdarg.h>

#define MOST_ROWS 20
#define MOST_COLUMNS 10

static int progress_width; /* of the widest since it was cleared */

void print_stage(const char *text)
{
    progress_width = (int)max_u64(progress_width, strlen(text));
    fprintf(stderr, "\r%-*s", progress_width, text);
}

void print_progress(uint64_t done, uint64_t total)
{
    struct gc_text text = {""};
    gc_append(text.text, sizeof text.text, "%3.0f%%", 100.0 * (double)done / (double)total);
    print_stage(text.text);
}

void clear_progress(void)
{
    if (progress_width)
        fprintf(stderr, "\r%*s\r", progress_width, "");
    progress_width = 0;
}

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

/* The last axis goes across, and all the others down. */
static void print_matrix(const struct output *output)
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
}

/* Outputs of one axis and one length, side by side. */
struct columns {
    int count;
    const char *names[GC_MAX_OUTPUTS];
    struct output outputs[GC_MAX_OUTPUTS];
};

static void flush_columns(struct columns *columns, char *const *labels)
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
}

static bool is_shown_whole(const struct gc_layout *layout)
{
    const uint64_t columns = layout->ndim > 1 ? layout->shape[layout->ndim - 1] : 1;
    return columns <= MOST_COLUMNS && gc_layout_count(layout) <= MOST_ROWS * columns;
}

static bool sends_any_output(const struct command *command)
{
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        if (command->outputs[i])
            return true;
    return false;
}

void print_outputs(const struct command *command, const gc_value *result, char *const *labels)
{
    struct columns columns = {0};
    struct grid numbers = {0};
    char missing[512] = ""; /* the options that would write what is not shown whole */
    struct output stored;
    const bool dry_run = command_argument(command, "dry_run") != NULL;
    if (output_of(result, &stored))
        print_heading("array", &stored, dry_run ? NULL : gc_text(gc_get(result, "name")), "@");
    for (const char *const *name = command->output_names.list; *name; name++) {
        const gc_value *value = gc_get(result, *name);
        const char *file = command_file_for(command, *name);
        struct output output;
        if (!output_of(value, &output))
            continue;
        const bool is_cut = !dry_run && !file && output.data && !is_shown_whole(&output.layout);
        if (is_cut)
            gc_append(missing, sizeof missing, " -o %s=FILE", *name);
        if (dry_run || (is_cut && sends_any_output(command))) {
            print_heading(*name, &output, NULL, "");
        } else if (file || !output.data) {
            print_heading(*name, &output, file ? file : gc_text(gc_get(value, "name")),
                          file ? "" : "@");
        } else if (output.layout.ndim == 0) {
            grid_row(&numbers);
            grid_cell(&numbers, "%s", *name);
            number_cell(&numbers, &output, 0, 15);
        } else if (output.layout.ndim == 1) {
            if (columns.count && columns.outputs[0].layout.shape[0] != output.layout.shape[0])
                flush_columns(&columns, labels);
            columns.names[columns.count] = *name;
            columns.outputs[columns.count++] = output;
        } else {
            print_heading(*name, &output, NULL, "");
            print_matrix(&output);
        }
    }
    flush_columns(&columns, labels);
    grid_flush(&numbers, false);
    fflush(stdout);
    if (*missing)
        print_message("not all is shown; for the rest, add%s or --json", missing);
}

struct number_text time_text(double us)
{
    struct number_text out = {""};
    const int unit = (us >= 999.5) + (us >= 999500);
    snprintf(out.text, sizeof out.text, us >= 1e9 ? "%.0f %s" : "%.3g %s",
             us / (const double[]){1, 1e3, 1e6}[unit], (const char *[]){"us", "ms", "s"}[unit]);
    return out;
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
    if (!timing || quiet || !gc_text(gc_get(result, "variant")))
        return;
    char line[512] = "";
    gc_append(line, sizeof line, "total %s", time_text(gc_real(gc_get(timing, "total_us"))).text);
    for (size_t i = 0; i < COUNT_OF(phases); i++)
        if (gc_real(gc_get(timing, phases[i][0])) >= 1)
            gc_append(line, sizeof line, "%s %s", phases[i][1],
                      time_text(gc_real(gc_get(timing, phases[i][0]))).text);
    fprintf(stderr, "%s (%s), variant %s: %s\n", gc_text(gc_get(result, "device")),
            gc_text(gc_get(result, "device_name")), gc_text(gc_get(result, "variant")), line);
}
