#include "client/gcctl/comparison.h"

#include "client/gcctl/grid.h"
#include "client/gcctl/print.h"

#include <inttypes.h>
#include <math.h>

#define BAR "########################"

const gc_value *comparison_variant(const gc_value *result, const char *name)
{
    const gc_value *found = NULL, *variant;
    for (size_t i = 0; (variant = gc_at(gc_get(result, "variants"), i)); i++)
        if (!isnan(median_us(variant)) && (name ? strcmp(name_of(variant), name) == 0
                                                : !(median_us(found) <= median_us(variant))))
            found = variant;
    return found;
}

bool variant_beats(const gc_value *variant, const gc_value *other)
{
    const gc_value *beaten;
    for (size_t i = 0; other && (beaten = gc_at(gc_get(variant, "beats"), i)); i++)
        if (strcmp(gc_text(beaten), name_of(other)) == 0)
            return true;
    return false;
}

bool has_runs_enough(const gc_value *variant)
{
    return gc_uint(gc_get(variant, "runs")) >= 5;
}

static void add_row(struct grid *grid, const gc_value *variant, double best_us)
{
    static const char *const times[] = {"min_us", "median_us", "max_us"};
    const double share = gc_real(gc_get(variant, "roofline.share"));
    grid_row(grid);
    grid_cell(grid, "%s", name_of(variant));
    for (size_t i = 0; i < COUNT_OF(times); i++)
        grid_cell(grid, "%s", time_text(gc_real(gc_get(variant, times[i]))).text);
    grid_cell(grid, "%.1f", gc_real(gc_get(variant, "gbps")));
    grid_cell(grid, "%.1f", gc_real(gc_get(variant, "gflops")));
    if (isnan(share))
        grid_cell(grid, "-");
    else
        grid_cell(grid, "%.0f%%", 100 * share);
    grid_cell(grid, "%.1g", gc_real(gc_get(variant, "max_error")));
    const double speed = median_us(variant) > 0 ? best_us / median_us(variant) : 1;
    grid_cell(grid, "%.*s", (int)ceil(speed * (double)strlen(BAR)), BAR);
}

static void print_knobs(const gc_value *knobs)
{
    for (size_t i = 0; i < gc_length(knobs); i++)
        printf("%s%s=%" PRIu64, i ? "," : "", gc_key_at(knobs, i), gc_uint(gc_at(knobs, i)));
}

static void print_tuned(const gc_value *tuned)
{
    const gc_value *knobs = gc_get(tuned, "knobs"), *before = gc_get(tuned, "knobs_before");
    printf("Tuned %s: ", gc_text(gc_get(tuned, "variant")));
    if (gc_length(knobs) == 0) {
        puts("it has no launch parameters.");
        return;
    }
    print_knobs(knobs);
    printf(" takes %s, and ", time_text(median_us(tuned)).text);
    bool changed = false;
    for (size_t i = 0; i < gc_length(knobs); i++)
        changed |= gc_uint(gc_at(knobs, i)) != gc_uint(gc_at(before, i));
    if (changed) {
        print_knobs(before);
        printf(" took %s", time_text(gc_real(gc_get(tuned, "median_us_before"))).text);
    } else {
        printf("stays as it was");
    }
    printf(". It tried %" PRIu64 " others%s.\n", gc_uint(gc_get(tuned, "candidates")),
           gc_int(gc_get(tuned, "finished")) ? "" : " before --budget-ms ran out");
}

static void print_verdict(const gc_value *result)
{
    const gc_value *fastest = gc_get(result, "fastest"), *best = comparison_variant(result, NULL);
    const char *winner = gc_text(gc_get(result, "winner"));
    const char *level = has_runs_enough(best) ? "No difference beyond the noise between "
                                              : "Too few --runs to choose between ";
    if (winner)
        printf("Winner: %s", winner);
    for (size_t i = 0; !winner && i < gc_length(fastest); i++)
        printf("%s%s",
               i == 0                       ? level
               : i + 1 < gc_length(fastest) ? ", "
                                            : " and ",
               gc_text(gc_at(fastest, i)));
    const char *bound = gc_text(gc_get(best, "roofline.bound"));
    printf(", over %" PRIu64 " runs of each%s%s. Left to itself, the daemon runs %s.\n",
           gc_uint(gc_get(best, "runs")), bound ? "; bound by " : "", bound ? bound : "",
           gc_text(gc_get(result, "variant")));
}

void comparison_print(const gc_value *result)
{
    static const char *const labels[] = {"variant", "min",     "median", "max",  "GB/s",
                                         "GFLOP/s", "ceiling", "error",  "speed"};
    const gc_value *variants = gc_get(result, "variants"), *variant;
    if (!variants) /* a dry run */
        return;
    struct grid grid = {0};
    grid_row(&grid);
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        grid_cell(&grid, "%s", labels[i]);
    for (size_t i = 0; (variant = gc_at(variants, i)); i++)
        if (!isnan(median_us(variant)))
            add_row(&grid, variant, median_us(comparison_variant(result, NULL)));
    grid_flush(&grid, false);
    for (size_t i = 0; (variant = gc_at(variants, i)); i++)
        if (isnan(median_us(variant)))
            printf("%s: %s, as %s\n", name_of(variant), gc_text(gc_get(variant, "status")),
                   gc_text(gc_get(variant, "reason")));
    print_verdict(result);
    if (gc_get(result, "tuned"))
        print_tuned(gc_get(result, "tuned"));
}
