/* Several time steps in one pass on a GPU. The steps that are left over go as in `blocks`. */
#include "daemon/ops/expression/script.h"
#include "daemon/ops/expression/variant.h"

#define GROUP 256
#define LEAST_PLANES 16 /* of a tile, beside which its halo is small */

enum { KNOB_ACROSS, KNOB_ROWS, KNOB_PLANES };

static struct tiled_pass single_cut(const struct device *device, const uint64_t *knobs,
                                    const struct shape *domain, const struct generated *code)
{
    static const uint64_t usual[] = {256, 32, 2, 4}; /* group, across, planes and rounds */
    return expression_blocks.cut(device, usual, domain, code);
}

static struct tiled_pass fused_cut(const struct device *device, const uint64_t *knobs,
                                   const struct shape *domain, const struct generated *code)
{
    const uint64_t across = knobs[KNOB_ACROSS] + 2, down = GROUP / across;
    const uint64_t rows = code->fields.count > 1 ? 2 : knobs[KNOB_ROWS];
    struct tiled_pass t = {
        {&source_expression_temporal, code->text},
        &kernel_march_through_planes,
        across * down,
        {knobs[KNOB_PLANES], down * rows - 2ULL * FUSED_STEPS, knobs[KNOB_ACROSS] * BLOCK_LANES}};
    memcpy(t.grid, domain->sizes, sizeof t.grid);
    while (t.tile[0] > LEAST_PLANES && count_tiles(domain, &t) < 4 * device->compute_units)
        t.tile[0] /= 2;
    program_define(&t.program, OPTION_LANES, BLOCK_LANES);
    program_define(&t.program, OPTION_PLANES, 1);
    program_define(&t.program, OPTION_ACROSS, across);
    program_define(&t.program, OPTION_RAGGED, domain->sizes[2] % BLOCK_LANES != 0);
    program_define(&t.program, OPTION_ROWS, rows);
    program_define(&t.program, OPTION_FIELDS, code->fields.count);
    program_define(&t.program, OPTION_HAS_BOUNDARY, code->has_boundary);
    program_define(&t.program, OPTION_NARROW, code->most_cells < INT32_MAX / 2);
    return t;
}

static const char *unsupported(const struct plan *plan, const struct device *device)
{
    AUTO_SCRIPT struct script *script = NULL;
    struct gc_error err = {0};
    if (script_of(&plan->args->eval, &script, &err) < 0)
        return "the expression cannot be run";
    if (script->why_not_fused)
        return script->why_not_fused;
    const uint64_t local_bytes = (script->fused->fields.count > 1 ? 48 : 32) * KIB;
    return device->is_gpu && device->has_few_registers ? "it needs more registers"
           : device->local_bytes < local_bytes         ? "it needs more local memory"
                                                       : NULL;
}

const struct expression_variant expression_temporal = {
    {"temporal",
     "for GPUs: three time steps in one pass, by overlapped tiles",
     {[KNOB_ACROSS] = {"across", {16, 32, 8}},
      [KNOB_ROWS] = {"rows", {2, 4}},
      [KNOB_PLANES] = {"planes", {128, 64, 32}}},
     .arithmetic = IN_FLOAT32,
     .group_size = GROUP,
     .unsupported = unsupported},
    single_cut,
    .cut_fused = fused_cut};
