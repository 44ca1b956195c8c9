#include "daemon/ops/expression/steps.h"

#include "daemon/disk.h"
#include "daemon/ops/expression/operations.h"
#include "daemon/ops/expression/verify.h"
#include "daemon/ops/primitives/addressing.h"

#define CORE_TILE 16384
#define CORE_LANES 16
#define GROUP_SIZE 256
#define CELLS_AN_ITEM 8
#define COUNTED_CELLS_AN_ITEM 128       /* so that a tile has many cells for each of its bins */
#define MOST_BUFFERS (MAX_SCRATCH - 48) /* the rest are for reduce */

struct stepper {
    const struct call *call;
    const struct script *script;
    const struct graph *graph;
    struct buffer *nodes[MAX_NODES]; /* of those that a pass puts in memory */
    struct buffer *parts[MAX_NODES]; /* of a fused reduction: one for each tile */
    struct buffer *inputs[MAX_SOURCES];
    /* What carries over is written to each of two in turn, and last to the first. */
    struct buffer *results[MAX_RESULTS][2];
    struct buffer *numbers[2][MAX_PASSES];
    int stage, turn;
};

static bool is_plain(const struct stepper *s)
{
    return ((const struct expression_variant *)s->call->variant)->is_plain;
}

static uint64_t group_size(const struct run *run, const struct stepper *s)
{
    return run->device->is_gpu || is_plain(s)
               ? min_u64(GROUP_SIZE, floor_pow2(run->device->max_group_size))
               : 1;
}

static uint64_t tile_cells(const struct run *run, const struct stepper *s,
                           const struct generated *code)
{
    const uint64_t size = group_size(run, s);
    return size == 1 ? CORE_TILE
                     : size * (code->has_histogram ? COUNTED_CELLS_AN_ITEM : CELLS_AN_ITEM);
}

static struct buffer *take_buffer(struct run *run, uint64_t size_bytes)
{
    if (run->scratch_count < MOST_BUFFERS)
        return run_scratch(run, size_bytes);
    run_fail(run, GC_ERR_TOO_LARGE,
             "the expression keeps too many arrays and reductions; split it");
    return NULL;
}

/* No pass writes the padding of bricks. */
static struct buffer *cleared(struct run *run, struct buffer *buffer, const struct node *node)
{
    const struct gc_layout layout = node_layout(node);
    buffer = buffer ? buffer : take_buffer(run, gc_layout_bytes(&layout));
    if (gc_layout_count(&layout) != shape_count(&node->shape))
        run_fill(run, buffer, 0, 0, gc_layout_bytes(&layout));
    return buffer;
}

static void prepare_passes(struct run *run, struct stepper *s)
{
    const struct script *script = s->script;
    for (int i = 0; i < script->passes.count; i++) {
        const struct fused_pass *pass = &script->passes.list[i];
        const uint64_t tiles =
            ceil_div(shape_count(&pass->domain), tile_cells(run, s, &script->stages[0].code[i]));
        for (const struct target *t = pass->targets; t < pass->targets + pass->target_count; t++) {
            if (t->result >= 0)
                continue;
            s->nodes[node_number(s->graph, t->node)] = cleared(run, NULL, t->node);
            if (t->node->kind == NODE_REDUCTION && !pass->by_reduce)
                s->parts[node_number(s->graph, t->node)] =
                    take_buffer(run, tiles * sizeof(uint64_t));
        }
        const int stages = pass->by_reduce ? 0 : script->stages[1].code ? 2 : 1;
        for (int stage = 0; stage < stages; stage++) {
            const struct generated *code = &script->stages[stage].code[i];
            s->numbers[stage][i] = take_buffer(run, code->number_count * sizeof *code->numbers);
            run_write_later(run, s->numbers[stage][i], 0, code->numbers,
                            code->number_count * sizeof *code->numbers);
        }
    }
}

static void prepare_results(struct run *run, struct stepper *s)
{
    const struct meaning *m = s->script->meaning;
    for (int i = 0; i < GC_MAX_INPUTS; i++)
        s->inputs[i] = s->call->in[i].buffer;
    for (int i = 0; i < m->result_count; i++) {
        const struct result *r = &m->results[i];
        s->results[i][0] =
            cleared(run, i < m->output_count ? s->call->out[i].buffer : NULL, r->node);
        s->results[i][1] = r->carried_to < 0 ? s->results[i][0] : cleared(run, NULL, r->node);
    }
    for (const struct node *node = s->graph->nodes; node < s->graph->nodes + s->graph->count;
         node++)
        if (node->kind == NODE_INPUT && node->input >= GC_MAX_INPUTS) {
            s->inputs[node->input] = take_buffer(run, sizeof(uint64_t));
            run_write_later(run, s->inputs[node->input], 0,
                            &m->numbers[node->input - GC_MAX_INPUTS].bits, sizeof(uint64_t));
        }
}

static struct buffer *buffer_of(const struct stepper *s, const struct node *node)
{
    return node->kind == NODE_INPUT ? s->inputs[node->input]
                                    : s->nodes[node_number(s->graph, node)];
}

static void reduce_into(struct run *run, const struct stepper *s, const struct node *node,
                        struct gc_layout layout, struct buffer *from)
{
    const int mark = run->scratch_count;
    const union gc_args args = {.reduce = reduction_args(&node->reduction, layout)};
    struct buffer *out[GC_MAX_OUTPUTS] = {0};
    out[node->reduction.op] = buffer_of(s, node);
    call_op(run, &op_reduce, &args,
            (const struct view[GC_MAX_INPUTS]){{&args.reduce.input.layout, from}}, out);
    if (run->scratch_count > mark)
        run_release(run, mark);
}

static struct program program_for(const struct run *run, const struct stepper *s,
                                  const struct launched *l)
{
    const uint64_t size = group_size(run, s);
    struct program program = {&source_expression_pass, l->code->text};
    program_define(&program, OPTION_AXES, l->pass->domain.ndim);
    program_define(&program, OPTION_GROUP, size);
    program_define(&program, OPTION_TILE, l->tile_cells);
    program_define(&program, OPTION_HAS_EDGES, l->code->has_edges);
    program_define(&program, OPTION_COUNTS_LOCALLY, l->code->counts_locally);
    program_define(&program, OPTION_NARROW, size > 1 && l->code->most_cells < INT32_MAX / 2);
    program_define(&program, OPTION_VECTORISES,
                   size > 1                 ? 0
                   : l->code->has_histogram ? 1
                                            : CORE_LANES);
    return program;
}

static void launch(struct run *run, const struct stepper *s, const struct launched *l,
                   const struct buffer *numbers, int kind)
{
    const struct program program = program_for(run, s, l);
    const struct kernel *kernel = &kernel_take_pass.kernel;
    const uint64_t count = shape_count(&l->pass->domain), tiles = ceil_div(count, l->tile_cells);
    __typeof__(*kernel_take_pass.arguments) arguments = {.numbers = numbers, .count = count};
    memcpy((char *)&arguments + kernel->parameters[0].offset, (const void *)l->sources,
           sizeof l->sources);
    memcpy((char *)&arguments + kernel->parameters[PASS_SOURCES].offset, (const void *)l->targets,
           sizeof l->targets);
    FOR_STEPS (step, run, .total = tiles, .granule = run->device->compute_units,
               .bytes = l->code->bytes / (double)tiles,
               .flops = l->code->flops * (double)l->tile_cells, .kind = kind,
               .is_progress = s->graph->args->steps == 1 && s->script->passes.count == 1) {
        arguments.first_tile = step.first;
        run_launch(run,
                   &(struct launch){&program, kernel, step.count, group_size(run, s), &arguments});
    }
}

static void run_generated(struct run *run, const struct stepper *s, int index)
{
    const struct stage *stage = &s->script->stages[s->stage];
    const struct fused_pass *pass = &s->script->passes.list[index];
    struct launched l = {s->graph, pass, &stage->code[index], stage->inputs,
                         tile_cells(run, s, &stage->code[index])};
    const uint64_t tiles = ceil_div(shape_count(&pass->domain), l.tile_cells);
    for (int i = 0; i < l.code->source_count; i++)
        l.sources[i] = buffer_of(s, l.code->sources[i]);
    for (int i = 0; i < pass->target_count; i++) {
        const struct target *t = &pass->targets[i];
        struct buffer *parts = s->parts[node_number(s->graph, t->node)];
        l.targets[i] = t->result >= 0 ? s->results[t->result][s->turn]
                       : parts        ? parts
                                      : buffer_of(s, t->node);
        if (t->result < 0 && t->node->kind == NODE_HISTOGRAM)
            run_fill(run, l.targets[i], 0, 0, t->node->shape.sizes[0] * sizeof(int64_t));
    }
    const uint64_t first_launch = run_ok(run) ? queue_launch_count(run->queue) : 0;
    if (tiles > 0)
        launch(run, s, &l, s->numbers[s->stage][index],
               (int)(checksum_text(0, l.code->text) >> 33));
    if (run_ok(run) && queue_ran_untested(run->queue, first_launch)) {
        verify_pass(run, &l);
        if (run_ok(run))
            queue_mark_tested(run->queue, first_launch);
    }
    for (int i = 0; i < pass->target_count; i++) {
        const struct target *t = &pass->targets[i];
        if (t->result < 0 && t->node->kind == NODE_REDUCTION)
            reduce_into(run, s, t->node, (struct gc_layout){t->node->dtype, 1, {tiles}},
                        l.targets[i]);
    }
}

static void run_step(struct run *run, struct stepper *s)
{
    const struct script *script = s->script;
    for (int i = 0; i < script->passes.count; i++) {
        const struct node *node = script->passes.list[i].by_reduce;
        if (node)
            reduce_into(run, s, node,
                        source_layout(node->operands[0], script->stages[s->stage].inputs),
                        buffer_of(s, node->operands[0]));
        else
            run_generated(run, s, i);
    }
    for (int i = 0; i < script->meaning->result_count; i++)
        if (script->meaning->results[i].carried_to >= 0)
            s->inputs[script->meaning->results[i].carried_to] = s->results[i][s->turn];
}

void steps_run(struct run *run, const struct call *call, const struct script *script)
{
    struct stepper *s = run_state(run, sizeof *s);
    if (!s)
        return;
    s->call = call, s->script = script, s->graph = &script->meaning->graph;
    const uint64_t steps = s->graph->args->steps;
    prepare_results(run, s);
    prepare_passes(run, s);
    for (uint64_t step = 0; step < steps && run_makes_pass(run, step); step++) {
        s->stage = step > 0;
        s->turn = (int)((steps - 1 - step) % 2);
        if (steps > 1)
            run_report(run, step, steps);
        run_step(run, s);
        if (step % 1024 == 1023) /* even if its passes launch nothing */
            run_pause(run);
    }
    run_wait(run); /* the script has the numbers that are being written */
}
