#include "daemon/ops/reduce/pass.h"

#include "daemon/ops/primitives/transpose.h"
#include "daemon/ops/reblock/reblock.h"
#include "daemon/runtime/stream.h"

#include <inttypes.h>

#define ABSORB_GROUP 64
#define SQUARING_OPS (OP(VAR) | OP(STD) | OP(RMS))

static struct reduction reduction_begin(struct run *run, const struct call *call,
                                        struct reduce_shape shape)
{
    const struct gc_reduce_args *args = &call->plan->args->reduce;
    const struct gc_layout *input = &args->input.layout;
    struct reduction r = {
        .call = call,
        .program = {((const struct reduce_variant *)call->variant)->source},
        .pass = {shape.outer, shape.length, shape.inner, .ddof = args->ddof,
                 .maps_places = shape.maps_places},
        .maps_output = shape.maps_output,
        .may_rescale =
            input->dtype == GC_FLOAT64 && (args->ops & (OP(SUM) | OP(MEAN) | SQUARING_OPS)),
        .element_bytes = gc_dtype_size(input->dtype),
        .summary_bytes = sizeof(uint64_t),
    };
    if (input->dtype == GC_FLOAT32 && run->device->flushes_denormals && run->device->has_fp64)
        program_define_text(&r.program, OPTION_IN, "f32_bits");
    else if (input->dtype == GC_FLOAT64 && !run->device->has_fp64)
        program_define_text(&r.program, OPTION_IN, "f64_bits");
    else
        define_dtype(&r.program, OPTION_IN, input->dtype);
    program_define(&r.program, OPTION_MAY_RESCALE, r.may_rescale);
    /* The fields of kernels/reduce/summary.h, and the ops that need each. */
    const struct {
        struct build_option option;
        unsigned ops;
        size_t most_bytes;
    } fields[] = {
        {OPTION_SUM, OP(SUM) | OP(MEAN), 16},
        {OPTION_RANGE, OP(MIN) | OP(MAX) | OP(MAXABS) | WHERE_OPS, 16},
        {OPTION_WHERE, WHERE_OPS, 16},
        {OPTION_MOMENTS, OP(VAR) | OP(STD), 24},
        {OPTION_SQUARES, OP(RMS), 8},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const bool needed = args->ops & fields[i].ops;
        program_define(&r.program, fields[i].option, needed);
        r.summary_bytes += needed ? fields[i].most_bytes : 0;
    }
    r.summary_bytes += r.may_rescale ? sizeof(double) : 0;
    program_define(&r.program, OPTION_SKIP_NAN,
                   args->skip_nan && gc_dtype_kind(input->dtype) == 'f');
    program_define(&r.program, OPTION_MAPS_OUTPUT, shape.maps_output);
    program_define(&r.program, OPTION_MAPS_PLACES, shape.maps_places);
    program_define(&r.program, OPTION_SKIP_PADDING, shape.skips_padding);
    for (int a = 0; a < 3 && shape.skips_padding; a++) {
        const uint64_t block = input->shape[input->ndim - 3 + a];
        program_define(&r.program, AXIS_OPTION(BLOCK, a), block);
        r.pass.bricks[a] = divisor_of(input->shape[input->ndim - 6 + a]);
        r.pass.filled[a] = (input->grid[a] - 1) % block + 1;
    }
    if (shape.maps_output) {
        const struct gc_layout *output = &call->plan->outputs[__builtin_ctzll(args->ops)].layout;
        r.map = index_map_of(output->ndim, output->shape, &r.program);
    } else if (shape.maps_places) {
        r.map = index_map_of(input->ndim, input->shape, &r.program);
    }
    return r;
}

/* NULL if the kernels could have nothing to raise. */
static struct buffer *new_flags(struct run *run, const struct reduction *r, uint64_t count)
{
    const unsigned bits = 8 * (unsigned)r->element_bytes;
    const bool sums_integers = r->out[GC_SUM] && gc_dtype_kind(r->call->in[0].layout->dtype) != 'f';
    if (!r->may_rescale && !(sums_integers && (bits == 64 || count >> (64 - bits))))
        return NULL;
    struct buffer *flags = run_scratch(run, FLAG_COUNT * sizeof(int32_t));
    run_fill(run, flags, 0, 0, FLAG_COUNT * sizeof(int32_t));
    return flags;
}

#define PASS_ARGS(r, its_pass, input, summaries)                                                   \
    .in = (input), .pass = (its_pass), .map = (r)->map, .partials = (summaries),                   \
    .flags = (r)->flags, .sum = (r)->out[GC_SUM], .min_out = (r)->out[GC_MIN],                     \
    .max_out = (r)->out[GC_MAX], .argmin = (r)->out[GC_ARGMIN], .argmax = (r)->out[GC_ARGMAX],     \
    .mean = (r)->out[GC_MEAN], .var = (r)->out[GC_VAR], .std = (r)->out[GC_STD],                   \
    .count = (r)->out[GC_COUNT], .maxabs = (r)->out[GC_MAXABS], .rms = (r)->out[GC_RMS]

/* Returns the summaries that it wrote, or NULL if it wrote the answers. */
static struct buffer *run_pass(struct run *run, const struct reduction *r, struct pass pass,
                               KERNEL_LIKE(kernel_reduce_subgroups) kernel, uint64_t group_size,
                               uint64_t group_subgroups, const struct buffer *in)
{
    const bool is_first = kernel != &kernel_reduce_summaries;
    const uint64_t parts = pass.parts.value;
    struct buffer *partials =
        parts > 1 || r->totals || pass.maps_places
            ? run_scratch(run, pass.outer * pass.inner * parts * r->summary_bytes)
            : NULL;

    const uint64_t subgroups = pass.outer * parts * pass.tiles.value;
    const double bytes =
        is_first ? r->bytes : (double)(pass.outer * pass.length * r->summary_bytes);
    FOR_STEPS (step, run, .total = subgroups, .granule = group_subgroups,
               .bytes = bytes / (double)subgroups, .most = group_subgroups << 22,
               .is_progress = is_first) {
        pass.first_subgroup = step.first;
        pass.subgroup_end = step.first + step.count;
        RUN_LAUNCH(run, &r->program, kernel, ceil_div(step.count, group_subgroups), group_size,
                   PASS_ARGS(r, pass, in, partials));
    }
    return partials;
}

static struct pass merging_pass(const struct reduction *r, const struct pass *before)
{
    const uint64_t slices = before->outer * before->inner,
                   joined = before->maps_places ? slices : 1;
    struct pass pass = {slices / joined,
                        joined * before->parts.value,
                        1,
                        .ddof = before->ddof,
                        .first_slice = before->first_slice,
                        .tiles = divisor_of(1),
                        .across = 1,
                        .down = 1};
    if (r->merge >= MERGE_SHUFFLE)
        pass.down = (uint32_t)r->group_size;
    else if (r->merge != MERGE_NONE)
        pass.down = (uint32_t)min_u64(floor_pow2(pass.length / 2), r->group_size);
    /* A GPU's work-item waits for each summary in turn, so there it is given few. */
    pass.part_rows = (uint64_t)pass.down * (r->merge == MERGE_NONE ? ACCUMULATOR_LIMIT : 32);
    pass.parts = divisor_of(ceil_div(pass.length, pass.part_rows));
    return pass;
}

static void absorb(struct run *run, const struct reduction *r, const struct buffer *summaries)
{
    FOR_STEPS (step, run, .total = r->pass.inner, .granule = ABSORB_GROUP,
               .bytes = 3.0 * (double)r->summary_bytes) {
        RUN_LAUNCH(run, &r->program, &kernel_absorb_piece, ceil_div(step.count, ABSORB_GROUP),
                   ABSORB_GROUP, PASS_ARGS(r, r->pass, summaries, NULL), .totals = r->totals,
                   .first_row = r->first_row, .is_last = r->is_last, STEP_ARGS(step));
    }
}

void reduction_finish(struct run *run, struct reduction *r,
                      KERNEL_LIKE(kernel_reduce_subgroups) kernel, uint64_t group_size,
                      uint64_t group_subgroups)
{
    program_define(&r->program, OPTION_MERGE, r->merge);
    program_define(&r->program, OPTION_GROUP, r->group_size);
    r->program.newest_language = r->merge >= MERGE_SHUFFLE;

    struct pass pass = r->pass;
    const struct buffer *partials =
        run_pass(run, r, pass, kernel, group_size, group_subgroups, r->in);
    while (pass.parts.value > 1 || pass.maps_places) {
        pass = merging_pass(r, &pass);
        partials = run_pass(run, r, pass, &kernel_reduce_summaries, r->group_size,
                            r->group_size / pass.down, partials);
    }
    if (r->totals)
        absorb(run, r, partials);
}

/* A piece is some whole slabs, [length][inner], if one fits; otherwise it is some rows of one. */
static void reduce_pieces(struct run *run, const struct reduction *whole, int rescale)
{
    const uint64_t length = whole->pass.length, inner = whole->pass.inner,
                   rows = whole->pass.outer * length;
    const uint64_t row_bytes = inner * whole->element_bytes;
    const struct call *call = whole->call;
    const struct stream *stream = call->in[0].stream;
    const bool cuts_axis = stream && length * row_bytes > stream->piece_bytes;
    struct buffer *totals = cuts_axis ? run_scratch(run, inner * whole->summary_bytes) : NULL;
    FOR_PIECES (piece, run,
                {stream, whole->in, .total = rows, .item_bytes = row_bytes,
                 .granule = cuts_axis ? 1 : length, .boundary = cuts_axis ? length : 0}) {
        struct reduction r = *whole;
        program_define(&r.program, OPTION_RESCALE, rescale);
        program_define(&r.program, OPTION_PEAK,
                       rescale || (r.may_rescale && (call->plan->args->reduce.ops & SQUARING_OPS)));
        r.in = piece.buffer;
        r.bytes = call->plan->bytes * (double)piece.count / (double)rows;
        r.pass.outer = ceil_div(piece.count, length);
        r.pass.length = min_u64(piece.count, length);
        r.pass.first_slice = piece.first / length * inner;
        r.totals = totals;
        r.first_row = piece.first % length;
        r.is_last = r.first_row + piece.count == length;
        ((const struct reduce_variant *)call->variant)->first_pass(run, &r);
    }
}

void reduction_run(struct run *run, const struct call *call)
{
    const struct gc_reduce_args *args = &call->plan->args->reduce;
    struct reduce_shape shape = reduce_shape_of(args);
    if (shape.length == 0) { /* the check lets only sum and count through */
        for (int op = 0; op < GC_REDUCE_OP_COUNT; op++)
            if (call->out[op].buffer)
                run_fill(run, call->out[op].buffer, 0, 0, gc_layout_bytes(call->out[op].layout));
        return;
    }
    struct gc_layout input = args->input.layout;
    const struct gc_layout logical = gc_layout_logical(&input);
    const uint64_t count = args->axis == GC_UNSET ? gc_layout_count(&logical) : shape.length;
    /* Many answers are slow to scatter, and are better transposed afterwards. */
    const bool transposes = shape.maps_output && shape.length < SHORTEST_SLICE &&
                            !call->in[0].stream &&
                            plan_output_bytes(call->plan) <=
                                min_u64(gc_layout_bytes(&input), run->device->budget_bytes / 8);
    shape.maps_output &= !transposes;
    struct reduction r = reduction_begin(run, call, shape);
    for (int op = 0; op < GC_REDUCE_OP_COUNT; op++)
        r.out[op] = transposes && call->out[op].buffer
                        ? run_scratch(run, gc_layout_bytes(call->out[op].layout))
                        : call->out[op].buffer;
    r.in =
        shape.copies_input ? reblock_to_rows(run, call->in[0], &input).buffer : call->in[0].buffer;
    if ((call->out[GC_VAR].buffer || call->out[GC_STD].buffer) && r.pass.ddof >= count)
        run_warn(run, "ddof is %" PRIu64 " and the count is %" PRIu64 ", so the variance is NaN",
                 r.pass.ddof, count);
    int32_t raised[FLAG_COUNT] = {0};
    r.flags = new_flags(run, &r, count);
    const int mark = run->scratch_count;
    reduce_pieces(run, &r, 0);
    if (r.flags)
        run_read(run, raised, r.flags, 0, sizeof raised);
    for (int rescale = RESCALE_LARGE; rescale <= RESCALE_SMALL; rescale++)
        if (raised[rescale]) {
            run_release(run, mark);
            reduce_pieces(run, &r, rescale);
        }

    for (int op = 0; op < GC_REDUCE_OP_COUNT && transposes; op++)
        if (call->out[op].buffer)
            transpose_into(run, call->out[op].layout, r.out[op], call->out[op].buffer, false);

    if (raised[SUM_TOO_LARGE])
        run_fail(run, GC_ERR_INVALID, "the sum does not fit in %s; convert the input to float64",
                 gc_dtype_names[call->plan->outputs[GC_SUM].layout.dtype]);
}
