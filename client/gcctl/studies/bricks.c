/* The three partial derivatives of a vector field, row-major and in bricks. */
#include "client/gcctl/grid.h"
#include "client/gcctl/studies/study.h"

#include <math.h>

#define SIDE 256
#define RUNS 7
#define HEAT_STEPS 20
#define WARP 32
#define SECTOR_FLOATS 8

static const int64_t blocks[][3] = {{8, 8, 8}, {4, 4, 4}, {16, 16, 16}, {4, 4, 32}, {2, 8, 64}};
static const int64_t whole_grid[3] = {SIDE, SIDE, SIDE}; /* row-major is one brick */

static int64_t address_of(const int64_t block[3], const int64_t at[3])
{
    int64_t brick = 0, within = 0;
    for (int a = 0; a < 3; a++) {
        brick = brick * (SIDE / block[a]) + at[a] / block[a];
        within = within * block[a] + at[a] % block[a];
    }
    return brick * block[0] * block[1] * block[2] + within;
}

/* Work-items take one float each, z fastest, from a tile, or from the layer before it
 * along `face`. */
static double sectors_a_warp(const int64_t block[3], const int64_t tile[3], int face)
{
    int64_t size[3], seen[WARP], sectors = 0, count = 1;
    for (int a = 0; a < 3; a++)
        count *= size[a] = a == face ? 1 : tile[a];
    for (int64_t item = 0; item < count; item++) {
        int64_t at[] = {item / size[2] / size[1], item / size[2] % size[1], item % size[2]};
        for (int a = 0; a < 3; a++)
            at[a] += tile[a] - (a == face);
        int earlier = 0;
        seen[item % WARP] = address_of(block, at) / SECTOR_FLOATS;
        while (seen[earlier] != seen[item % WARP])
            earlier++;
        sectors += earlier == item % WARP;
    }
    return (double)sectors * WARP / (double)count;
}

static void sector_cells(struct grid *grid, const int64_t block[3], const int64_t tile[3])
{
    for (int face = -1; face < 3; face++)
        grid_cell(grid, "%.3g", sectors_a_warp(block, tile, face));
}

/* Leaves the field resident in bricks of this size, and returns how long that takes. */
static double reblock_us(struct report *report, const float *field, const int64_t block[3])
{
    gc_request *request = report_request(report, "reblock");
    gc_set_array(request, "input", "float32", 4, (int64_t[]){3, SIDE, SIDE, SIDE}, field);
    gc_set_ints(request, "block", block, 3);
    study_set_into(request, "output");
    double best_us = INFINITY;
    for (int run = 0; run < 3; run++)
        best_us = fmin(best_us, gc_real(gc_get(report_call(report, request), "timing.kernel_us")));
    return best_us;
}

/* Of the field if there is one, and otherwise of the resident array, which it replaces. */
static double heat_step_us(struct report *report, const float *field)
{
    gc_request *request = report_request(report, "eval");
    gc_set_text(request, "expression", "u = u + 0.1 * laplacian(u)");
    if (field)
        gc_set_array(request, "inputs.u", "float32", 4, (int64_t[]){3, SIDE, SIDE, SIDE}, field);
    else
        gc_set_text(request, "inputs.u", study_array_name().text);
    gc_set_text(request, "boundary", "periodic");
    gc_set_int(request, "steps", HEAT_STEPS);
    study_set_into(request, "u");
    return gc_real(gc_get(report_call(report, request), "timing.kernel_us")) / HEAT_STEPS;
}

static gc_request *compare_partials(struct report *report)
{
    gc_request *request = study_comparison(report, "stencil", RUNS);
    gc_set_text(request, "args.op", "partials");
    return request;
}

static void add_row(struct grid *grid, const char *layout, const gc_value *result)
{
    const gc_value *best = comparison_variant(result, NULL);
    grid_row(grid);
    grid_cell(grid, "%s", layout);
    grid_cell(grid, "%s", name_of(best));
    grid_cell(grid, "%s", time_text(median_us(best)).text);
}

/* For runs that were not interleaved: most of one's beat all of the other's, by 2%. */
static bool is_faster(const gc_value *variant, const gc_value *other)
{
    return 1.02 * median_us(variant) < gc_real(gc_get(other, "min_us"));
}

static void judge_bricks(struct report *report, const char *layout, const gc_value *bricks,
                         const gc_value *rows, double cost_us)
{
    const double gain_us = median_us(rows) - median_us(bricks);
    if (is_faster(bricks, rows))
        report_finding(report, "%s save %s a pass, so their reblock of %s is repaid by pass %.0f.",
                       layout, time_text(gain_us).text, time_text(cost_us).text,
                       ceil(cost_us / gain_us));
    else
        report_finding(report,
                       "%s take %.2f times as long as row-major%s, so no number of passes repays "
                       "their reblock of %s.",
                       layout, median_us(bricks) / median_us(rows),
                       is_faster(rows, bricks) ? "" : ", which is within the noise",
                       time_text(cost_us).text);
}

static void tabulate(struct report *report, const gc_value *in_rows,
                     const gc_value *const *in_bricks, const double *costs_us)
{
    static const char *const labels[] = {"layout", "fastest", "median", "interior",
                                         "x halo", "y halo",  "z halo"};
    struct gc_text layouts[COUNT_OF(blocks)] = {0};
    struct grid grid = {0};
    grid_row(&grid);
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        grid_cell(&grid, "%s", labels[i]);
    add_row(&grid, "row-major, pencils of 32 along z", in_rows);
    sector_cells(&grid, whole_grid, (int64_t[]){8, 8, WARP});
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        gc_append(layouts[i].text, sizeof layouts[i].text, "%dx%dx%d bricks", (int)blocks[i][0],
                  (int)blocks[i][1], (int)blocks[i][2]);
        add_row(&grid, layouts[i].text, in_bricks[i]);
        sector_cells(&grid, blocks[i], blocks[i]);
    }
    report_heading(report, "Each layout's time, and the 32-byte sectors that 32 work-items touch "
                           "when each loads a float (4 is perfect)");
    if (report->command->json)
        grid_free(&grid);
    grid_flush(&grid, false);
    report_finding(report,
                   "In 8x8x8 bricks, 32 work-items touch %.3g sectors in the interior; in the "
                   "halo, %.3g along x, %.3g along y and %.3g along z.",
                   sectors_a_warp(blocks[0], blocks[0], -1),
                   sectors_a_warp(blocks[0], blocks[0], 0), sectors_a_warp(blocks[0], blocks[0], 1),
                   sectors_a_warp(blocks[0], blocks[0], 2));
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        judge_bricks(report, layouts[i].text, comparison_variant(in_bricks[i], NULL),
                     comparison_variant(in_rows, NULL), costs_us[i]);
}

void study_bricks(struct report *report)
{
    const float *field = study_values(report, (size_t)3 * SIDE * SIDE * SIDE);
    gc_request *request = compare_partials(report);
    gc_set_array(request, "args.input", "float32", 4, (int64_t[]){3, SIDE, SIDE, SIDE}, field);
    const gc_value *in_rows =
        study_show(report, request, "du/dx, dv/dy and dw/dz of a row-major 3x256^3 field");

    const gc_value *in_bricks[COUNT_OF(blocks)];
    double costs_us[COUNT_OF(blocks)], steps_us[] = {heat_step_us(report, field), 0};
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        costs_us[i] = reblock_us(report, field, blocks[i]);
        request = compare_partials(report);
        gc_set_text(request, "args.input", study_array_name().text);
        if (i > 0 && in_bricks[0])
            gc_set_text(request, "variants", name_of(comparison_variant(in_bricks[0], NULL)));
        in_bricks[i] = i == 0 ? study_show(report, request, "The same in 8x8x8 bricks")
                              : report_call(report, request);
        report_result(report, i ? in_bricks[i] : NULL, NULL);
        if (i == 0)
            steps_us[1] = heat_step_us(report, NULL);
    }
    study_drop_array(report);
    if (report->err->code)
        return;
    tabulate(report, in_rows, in_bricks, costs_us);
    report_finding(report, "On the row-major grid, %s. On 8x8x8 bricks, %s.",
                   study_verdict(in_rows, "pencil", "plain").text,
                   study_verdict(in_bricks[0], "brick", "plain").text);
    report_finding(
        report, "Over %d heat steps in one job, a step takes %s row-major and %s in 8x8x8 bricks.",
        HEAT_STEPS, time_text(steps_us[0]).text, time_text(steps_us[1]).text);
}
