#include "daemon/ops/reduce_pass.h"

#include "daemon/ops/feed.h"
#include "daemon/ops/reblock.h"
#include "daemon/ops/turn.h"

#include <inttypes.h>

#define ABSORB_GROUP 64

/* The accumulators of kernels/reduce/summary.h, and the ops that need each. */
static const struct {
    const char *name;
    unsigned ops;
    size_t most_bytes;
} accumulators[] = {
    {"SUM", OP(SUM) | OP(MEAN), 16}, {"RANGE", OP(MIN) | OP(MAX) | OP(MAXABS) | WHERE_OPS, 16},
    {"WHERE", WHERE_OPS, 16},        {"MOMENTS", OP(VAR) | OP(STD), 24},
    {"SQUARES", OP(RMS), 8},
};

static struct reduction reduction_begin(const struct run *run, const struct kernel_source *source,
                                        struct reduce_view view)
{
    const struct gc_reduce_args *args = &run->args->reduce;
    const struct gc_layout *input = &args->input.layout;
    struct reduction r = {
        .program = {source},
        .pass = {view.outer, view.length, view.inner, .ddof = args->ddof,
                 .maps_places = view.maps_places},
        .maps_output = view.maps_output,
        .element_bytes = gc_dtype_size(input->dtype),
        .summary_bytes = sizeof(uint64_t),
    };
    define_dtype(&r.program, "IN", input->dtype);
    for (size_t i = 0; i < COUNT_OF(accumulators); i++) {
        const bool needed = args->ops & accumulators[i].ops;
        program_define(&r.program, accumulators[i].name, needed);
        r.summary_bytes += needed ? accumulators[i].most_bytes : 0;
    }
    program_define(&r.program, "SKIP_NAN", args->skip_nan && gc_dtype_kind(input->dtype) == 'f');
    program_define(&r.program, "MAPS_OUTPUT", view.maps_output);
    program_define(&r.program, "MAPS_PLACES", view.maps_places);
    program_define(&r.program, "SKIP_PADDING", view.skips_padding);
    for (int a = 0; a < 3 && view.skips_padding; a++) {
        const uint64_t block = input->shape[input->ndim - 3 + a];
        define_for_axis(&r.program, "BLOCK", a, block);
        r.pass.bricks[a] = divisor_of(input->shape[input->ndim - 6 + a]);
        r.pass.filled[a] = (input->grid[a] - 1) % block + 1;
    }
    if (view.maps_output) {
        const struct gc_layout *output = &run->plan->outputs[__builtin_ctzll(args->ops)].layout;
        r.map = index_map_of(output->ndim, output->shape, &r.program);
    } else if (view.maps_places) {
        r.map = index_map_of(input->ndim, input->shape, &r.program);
    }
    return r;
}

/* A flag for the kernels to raise, if an integer total could be too large. */
static struct buffer *overflow_flag(struct run *run, const struct reduction *r, uint64_t count)
{
    const unsigned bits = 8 * (unsigned)r->element_bytes;
    if (!run->out[GC_SUM] || gc_dtype_kind(run->args->reduce.input.layout.dtype) == 'f' ||
        (bits < 64 && count >> (64 - bits) == 0))
        return NULL;
    struct buffer *flag = run_scratch(run, sizeof(int32_t));
    run_fill(run, flag, 0, 0, sizeof(int32_t));
    return flag;
}

/* Sets the arguments that every kernel of reduce begins with, and returns the next one's place. */
static struct kernel_arg *set_arguments(const struct reduction *r, struct launch *launch,
                                        const struct pass *pass, const struct buffer *in,
                                        const struct buffer *partials)
{
    const struct kernel_arg head[] = {ARG_BUFFER(in), ARG_STRUCT(*pass), ARG_STRUCT(r->map),
                                      ARG_BUFFER(partials), ARG_BUFFER(r->overflowed)};
    struct kernel_arg *next = mempcpy(launch->args, head, sizeof head);
    for (int op = 0; op < GC_REDUCE_OP_COUNT; op++)
        *next++ = (struct kernel_arg)ARG_BUFFER(r->out[op]);
    return next;
}

/* Returns the summaries that it wrote, or NULL if it wrote the answers. */
static struct buffer *run_pass(struct run *run, const struct reduction *r, struct pass pass,
                               struct launch launch, uint64_t group_teams, const struct buffer *in)
{
    const bool is_first = in == r->in;
    const uint64_t parts = pass.parts.value;
    struct buffer *partials =
        parts > 1 || r->totals || pass.maps_places
            ? run_scratch(run, pass.outer * pass.inner * parts * r->summary_bytes)
            : NULL;
    set_arguments(r, &launch, &pass, in, partials);

    const uint64_t teams = pass.outer * parts * pass.tiles.value;
    const double bytes =
        is_first ? r->bytes : (double)(pass.outer * pass.length * r->summary_bytes);
    FOR_STEPS (step, run, .total = teams, .granule = group_teams, .bytes = bytes / (double)teams,
               .most = group_teams << 22, .is_progress = is_first) {
        pass.first_team = step.first;
        pass.team_end = step.first + step.count;
        launch.groups = ceil_div(step.count, group_teams);
        run_launch(run, &launch);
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
    if (r->merge >= MERGE_SUB_GROUP)
        pass.down = (uint32_t)r->group_size;
    else if (r->merge != MERGE_NONE)
        pass.down = (uint32_t)min_u64(floor_pow2(pass.length / 2), r->group_size);
    /* A GPU's work-item waits for each summary in turn, so there it is given few. */
    pass.part_rows = (uint64_t)pass.down * (r->merge == MERGE_NONE ? TALLY_LIMIT : 32);
    pass.parts = divisor_of(ceil_div(pass.length, pass.part_rows));
    return pass;
}

static void absorb(struct run *run, const struct reduction *r, const struct buffer *summaries)
{
    struct launch launch = {&r->program, "absorb_piece", ceil_div(r->pass.inner, ABSORB_GROUP),
                            ABSORB_GROUP};
    const struct kernel_arg tail[] = {ARG_BUFFER(r->totals), ARG_U64(r->first_row),
                                      ARG_U32(r->is_last)};
    memcpy(set_arguments(r, &launch, &r->pass, summaries, NULL), tail, sizeof tail);
    run_launch(run, &launch);
}

void reduction_finish(struct run *run, struct reduction *r, const char *kernel, uint64_t group_size,
                      uint64_t group_teams)
{
    program_define(&r->program, "MERGE", r->merge);
    program_define(&r->program, "GROUP", r->group_size);
    r->program.newest_language = r->merge >= MERGE_SUB_GROUP;

    struct pass pass = r->pass;
    struct launch launch = {&r->program, kernel, .group_size = group_size};
    const struct buffer *partials = run_pass(run, r, pass, launch, group_teams, r->in);
    while (pass.parts.value > 1 || pass.maps_places) {
        pass = merging_pass(r, &pass);
        launch = (struct launch){&r->program, "reduce_summaries", .group_size = r->group_size};
        partials = run_pass(run, r, pass, launch, r->group_size / pass.down, partials);
    }
    if (r->totals)
        absorb(run, r, partials);
}

/* A piece is some whole slabs, [length][inner], if one fits; otherwise it is some rows of one. */
static void reduce_pieces(struct run *run, const struct reduction *whole,
                          void (*first_pass)(struct run *, struct reduction *))
{
    const uint64_t length = whole->pass.length, inner = whole->pass.inner,
                   rows = whole->pass.outer * length;
    const uint64_t row_bytes = inner * whole->element_bytes;
    const bool cuts_axis = run->is_fed && length * row_bytes > run->feeds[0].piece_bytes;
    struct buffer *totals = cuts_axis ? run_scratch(run, inner * whole->summary_bytes) : NULL;
    FOR_PIECES (piece, run,
                {.total = rows,
                 .item_bytes = row_bytes,
                 .granule = cuts_axis ? 1 : length,
                 .boundary = cuts_axis ? length : 0}) {
        struct reduction r = *whole;
        r.in = whole->in ? whole->in : piece.buffer;
        r.bytes = run->plan->bytes * (double)piece.count / (double)rows;
        r.pass.outer = ceil_div(piece.count, length);
        r.pass.length = min_u64(piece.count, length);
        r.pass.first_slice = piece.first / length * inner;
        r.totals = totals;
        r.first_row = piece.first % length;
        r.is_last = r.first_row + piece.count == length;
        first_pass(run, &r);
    }
}

void reduction_run(struct run *run, const struct kernel_source *source,
                   void (*first_pass)(struct run *run, struct reduction *reduction))
{
    struct reduce_view view = reduce_view_of(&run->args->reduce);
    if (view.length == 0) { /* the check lets only sum and count through */
        for (int op = 0; op < GC_REDUCE_OP_COUNT; op++)
            if (run->out[op])
                run_fill(run, run->out[op], 0, 0, gc_layout_bytes(&run->plan->outputs[op].layout));
        return;
    }
    struct gc_layout input = run->args->reduce.input.layout;
    const struct gc_layout logical = gc_layout_logical(&input);
    const uint64_t count =
        run->args->reduce.axis == GC_UNSET ? gc_layout_count(&logical) : view.length;
    /* Many answers are slow to scatter, and are better turned afterwards. */
    const bool turns = view.maps_output && view.length < SHORTEST_SLICE && !run->is_fed &&
                       plan_output_bytes(run->plan) <=
                           min_u64(gc_layout_bytes(&input), run->device->budget_bytes / 8);
    view.maps_output &= !turns;
    struct reduction r = reduction_begin(run, source, view);
    for (int op = 0; op < GC_REDUCE_OP_COUNT; op++)
        r.out[op] = turns && run->out[op]
                        ? run_scratch(run, gc_layout_bytes(&run->plan->outputs[op].layout))
                        : run->out[op];
    if (view.copies_input)
        r.in = reblock_to_rows(run, &input, run->in[0]);
    if ((run->out[GC_VAR] || run->out[GC_STD]) && r.pass.ddof >= count)
        run_warn(run,
                 "ddof is %" PRIu64 " and there are %" PRIu64 " values, so the variance is NaN",
                 r.pass.ddof, count);
    r.overflowed = overflow_flag(run, &r, count);
    reduce_pieces(run, &r, first_pass);

    for (int op = 0; op < GC_REDUCE_OP_COUNT && turns; op++)
        if (run->out[op])
            turn_into(run, &run->plan->outputs[op].layout, r.out[op], run->out[op], false);

    int32_t raised = 0;
    if (r.overflowed)
        run_read(run, &raised, r.overflowed, 0, sizeof raised);
    if (raised)
        run_fail(run, GC_ERR_INVALID, "the sum does not fit in %s; convert the input to float64",
                 gc_dtype_names[run->plan->outputs[GC_SUM].layout.dtype]);
}
