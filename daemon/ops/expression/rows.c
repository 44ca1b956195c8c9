/* A pass on a CPU. */
#include "daemon/ops/expression/variant.h"

#define TILE 16384
#define VECTOR 16

static struct tiled_pass rows_cut(const struct device *device, const uint64_t *knobs,
                                  const struct shape *domain, const struct generated *code)
{
    struct tiled_pass t = {{&source_expression_rows, code->text},
                           &kernel_take_rows,
                           1,
                           {1, 1, TILE},
                           {1, 1, shape_count(domain)}};
    program_define(&t.program, OPTION_LANES, 1);
    program_define(&t.program, OPTION_PLANES, 1);
    program_define(&t.program, OPTION_TILE, TILE);
    program_define(&t.program, OPTION_HAS_EDGES, code->has_edges);
    program_define(&t.program, OPTION_VECTORISES, code->has_histogram ? 1 : VECTOR);
    return t;
}

const struct expression_variant expression_rows = {{"rows", "for CPUs: a row at a time, in vectors",
                                                    .arithmetic = IN_FLOAT32,
                                                    .unsupported = needs_cpu},
                                                   rows_cut};
