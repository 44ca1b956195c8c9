#include "daemon/ops/expression/steps.h"

#include "daemon/disk.h"
#include "daemon/ops/expression/operations.h"
#include "daemon/ops/expression/verify.h"
#include "daemon/ops/primitives/addressing.h"

#define MOST_BUFFERS (MAX_SCRATCH - 48) /* the rest are for reduce */

struct stepper {
    const struct call *call;
    const struct script *script;
    const struct graph *graph;
    struct buffer *nodes[MAX_NODES]; /* of those that a pass puts in memory */
    struct buffer *parts[MAX_NODES]; /* of a fused reduction: one for each tile */
    struct buffer *inputs[MAX_SOURCES];
    /* What carries over is written to each of a ring in turn, and last to the first. */
    struct ring {
        uint64_t count;
        struct buffer *buffers[3];
    } results[MAX_RESULTS];
    struct buffer *numbers[2][MAX_PASSES], *fused_numbers;
    int stage;
    bool has_checked_fused;
    uint64_t steps_left; /* after this one */
    /* Copies of what is being written, since the script may be gone before the device has them. */
    uint64_t copied_count, copied[];
};

static struct tiled_pass cut_pass(const struct run *run, const struct stepper *s, int index,
                                  const struct generated *code)
{
    const struct expression_variant *variant = (const struct expression_variant *)s->call->variant;
    const struct shape *domain = &s->script->passes.list[index].domain;
    struct tiled_pass t = (code->fields.count ? variant->cut_fused : variant->cut)(
        run->device, s->call->knobs, domain, code);
    program_define(&t.program, OPTION_AXES, domain->ndim);
    program_define(&t.program, OPTION_GROUP, t.group_size);
    program_define(&t.program, OPTION_COUNTS_LOCALLY, code->counts_locally);
    return t;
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

static struct buffer *numbers_of(struct run *run, struct stepper *s, const uint64_t *from,
                                 int count)
{
    const uint64_t size_bytes = count * sizeof *from;
    struct buffer *numbers = take_buffer(run, size_bytes);
    run_write_later(run, numbers, 0, memcpy(s->copied + s->copied_count, from, size_bytes),
                    size_bytes);
    s->copied_count += count;
    return numbers;
}

static uint64_t count_numbers(const struct script *script)
{
    uint64_t count = MAX_SOURCES + (script->fused ? script->fused->number_count : 0);
    for (size_t stage = 0; stage < COUNT_OF(script->stages); stage++)
        for (int i = 0; script->stages[stage].code && i < script->passes.count; i++)
            count += script->stages[stage].code[i].number_count;
    return count;
}

static void prepare_passes(struct run *run, struct stepper *s)
{
    const struct script *script = s->script;
    for (int i = 0; i < script->passes.count; i++) {
        const struct fused_pass *pass = &script->passes.list[i];
        const int stages = pass->by_reduce ? 0 : script->stages[1].code ? 2 : 1;
        uint64_t tiles = 0;
        for (int stage = 0; stage < stages; stage++) {
            const struct generated *code = &script->stages[stage].code[i];
            const struct tiled_pass tiled = cut_pass(run, s, i, code);
            tiles = max_u64(tiles, count_tiles(&pass->domain, &tiled));
            s->numbers[stage][i] = numbers_of(run, s, code->numbers, code->number_count);
        }
        for (const struct target *t = pass->targets; t < pass->targets + pass->target_count; t++) {
            if (t->result >= 0)
                continue;
            s->nodes[node_number(s->graph, t->node)] = cleared(run, NULL, t->node);
            if (t->node->kind == NODE_REDUCTION && !pass->by_reduce)
                s->parts[node_number(s->graph, t->node)] =
                    take_buffer(run, tiles * sizeof(uint64_t));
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
        s->results[i] = (struct ring){
            1, {cleared(run, i < m->output_count ? s->call->out[i].buffer : NULL, r->node)}};
    }
    for (int i = 0; i < m->result_count; i++) {
        const struct result *r = &m->results[i];
        struct ring *ring = &s->results[i];
        if (r->carried_to < 0 || r->leader)
            continue;
        if (r->follower)
            ring->buffers[ring->count++] = s->results[r->follower - m->results].buffers[0];
        ring->buffers[ring->count++] = cleared(run, NULL, r->node);
    }
    for (const struct node *node = s->graph->nodes; node < s->graph->nodes + s->graph->count;
         node++)
        if (node->kind == NODE_INPUT && node->input >= GC_MAX_INPUTS)
            s->inputs[node->input] =
                numbers_of(run, s, &m->numbers[node->input - GC_MAX_INPUTS].bits, 1);
}

static struct buffer *result_buffer(const struct stepper *s, int result)
{
    const struct ring *ring = &s->results[result];
    return ring->buffers[s->steps_left % ring->count];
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

static void launch(struct run *run, const struct stepper *s, const struct launched *l,
                   const struct buffer *numbers)
{
    const struct tiled_pass *t = &l->tiled;
    const struct kernel *kernel = &t->kernel->kernel;
    const uint64_t count = shape_count(&l->pass->domain), tiles = count_tiles(&l->pass->domain, t);
    __typeof__(*t->kernel->arguments) arguments = {.numbers = numbers,
                                                   .t = {.count = count, .planes = t->tile[0]}};
    /* Each step begins where the last one ended, among cells that are still in the cache. */
    arguments.t.reversed_tiles = s->steps_left % 2 ? tiles : 0;
    for (int axis = 0; axis < 3; axis++)
        arguments.t.along[axis] = divisor_of(ceil_div(t->grid[axis], t->tile[axis]));
    memcpy((char *)&arguments + kernel->parameters[0].offset, (const void *)l->sources,
           sizeof l->sources);
    memcpy((char *)&arguments + kernel->parameters[PASS_SOURCES].offset, (const void *)l->targets,
           sizeof l->targets);
    FOR_STEPS (step, run, .total = tiles, .granule = run->device->compute_units,
               .bytes = l->code->bytes / (double)tiles,
               .flops = l->code->flops * (double)count / (double)tiles,
               .kind = checksum_text(0, l->code->text) >> 33,
               .is_progress = s->graph->args->steps == 1 && s->script->passes.count == 1) {
        arguments.first_tile = step.first;
        run_launch(run,
                   &(struct launch){&t->program, kernel, step.count, t->group_size, &arguments});
    }
}

static struct launched bind_pass(struct run *run, const struct stepper *s, int index,
                                 const struct generated *code)
{
    const struct fused_pass *pass = &s->script->passes.list[index];
    struct launched l = {s->graph, pass, code, s->script->stages[s->stage].inputs,
                         cut_pass(run, s, index, code)};
    for (int i = 0; i < l.code->source_count; i++)
        l.sources[i] = buffer_of(s, l.code->sources[i]);
    for (int i = 0; i < pass->target_count; i++) {
        const struct target *t = &pass->targets[i];
        struct buffer *parts = s->parts[node_number(s->graph, t->node)];
        l.targets[i] = t->result >= 0 ? result_buffer(s, t->result)
                       : parts        ? parts
                                      : buffer_of(s, t->node);
        if (t->result < 0 && t->node->kind == NODE_HISTOGRAM)
            run_fill(run, l.targets[i], 0, 0, t->node->shape.sizes[0] * sizeof(int64_t));
    }
    return l;
}

static uint64_t launch_count(const struct run *run)
{
    return run_ok(run) ? queue_launch_count(run->queue) : 0;
}

static void run_generated(struct run *run, const struct stepper *s, int index)
{
    const struct launched l = bind_pass(run, s, index, &s->script->stages[s->stage].code[index]);
    const struct fused_pass *pass = l.pass;
    const uint64_t tiles = count_tiles(&pass->domain, &l.tiled), first_launch = launch_count(run);
    if (tiles > 0)
        launch(run, s, &l, s->numbers[s->stage][index]);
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

static void carry_over(struct stepper *s)
{
    const struct result *results = s->script->meaning->results;
    struct buffer *carried[MAX_RESULTS];
    for (int i = 0; i < s->script->meaning->result_count; i++)
        carried[i] = results[i].leader ? buffer_of(s, results[i].node) : result_buffer(s, i);
    for (int i = 0; i < s->script->meaning->result_count; i++)
        if (results[i].carried_to >= 0)
            s->inputs[results[i].carried_to] = carried[i];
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
    carry_over(s);
}

/* Takes the steps up to the one with s->steps_left. The first time, it takes them again one by one.
 */
static void run_fused(struct run *run, struct stepper *s)
{
    const struct launched l = bind_pass(run, s, 0, s->script->fused);
    const uint64_t first_launch = launch_count(run), steps_left = s->steps_left;
    launch(run, s, &l, s->fused_numbers);
    if (!run_ok(run) || s->has_checked_fused || !queue_ran_untested(run->queue, first_launch)) {
        carry_over(s);
        return;
    }
    const int mark = run->scratch_count;
    const float *fused = sample_fields(run, &l);
    for (int later = FUSED_STEPS - 1; later >= 0; later--) {
        s->steps_left = steps_left + later;
        run_step(run, s);
    }
    const bool is_proven = verify_fields(run, &l, fused);
    s->has_checked_fused = true;
    run_release(run, mark);
    if (run_ok(run) && is_proven)
        queue_mark_tested(run->queue, first_launch);
}

static void give_reasons(struct remarks *remarks, const struct passes *passes)
{
    for (const struct fused_pass *pass = passes->list; pass < passes->list + passes->count; pass++)
        if (pass->by_reduce || shape_count(&pass->domain) > 1 || passes->count == 1)
            remarks->reasons[remarks->reason_count++] = pass->reason;
}

void steps_run(struct run *run, const struct call *call, const struct gc_eval_args *args)
{
    AUTO_SCRIPT struct script *script = NULL;
    struct gc_error err = {0};
    if (script_of(args, &script, &err) < 0) {
        run_fail(run, err.code, "%s", err.message);
        return;
    }
    run->remarks->passes = args->steps;
    give_reasons(run->remarks, &script->passes);
    struct stepper *s = run_state(run, sizeof *s + count_numbers(script) * sizeof *s->copied);
    if (!s)
        return;
    s->call = call, s->script = script, s->graph = &script->meaning->graph;
    const uint64_t steps = s->graph->args->steps;
    prepare_results(run, s);
    prepare_passes(run, s);
    if (((const struct expression_variant *)call->variant)->cut_fused)
        s->fused_numbers = numbers_of(run, s, script->fused->numbers, script->fused->number_count);
    uint64_t rounds = 0;
    for (uint64_t step = 0; step < steps && run_makes_pass(run, step); rounds++) {
        const bool fuses = s->fused_numbers && step > 0 && step + FUSED_STEPS < steps;
        if (steps > 1)
            run_report(run, step, steps);
        s->stage = step > 0;
        step += fuses ? FUSED_STEPS : 1;
        s->steps_left = steps - step;
        (fuses ? run_fused : run_step)(run, s);
        if (rounds % 1024 == 1023) /* even if its passes launch nothing */
            run_pause(run);
    }
    if (s->fused_numbers)
        run->remarks->spared_bytes = call->plan->bytes * (1 - (double)rounds / (double)steps);
}
