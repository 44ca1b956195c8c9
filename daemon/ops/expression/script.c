#include "daemon/ops/expression/script.h"

static int write_stage(struct script *s, struct stage *stage, struct gc_error *err)
{
    int statements = MOST_STATEMENTS;
    if (!(stage->code = calloc(s->passes.count, sizeof *stage->code)))
        return gc_fail_memory(err);
    for (int i = 0; i < s->passes.count; i++)
        if (!s->passes.list[i].by_reduce &&
            generate(&s->meaning->graph, &s->passes.list[i], stage->inputs, &statements,
                     &stage->code[i], err) < 0)
            return err->code;
    return 0;
}

static bool lie_alike(struct gc_layout a, struct gc_layout b)
{
    return a.dtype == b.dtype && a.ndim == b.ndim && a.bricks == b.bricks &&
           a.column_major == b.column_major &&
           memcmp(a.shape, b.shape, a.ndim * sizeof *a.shape) == 0;
}

/* As v is of u in `u, v = 2 * u - v, u`. */
static void find_followers(const struct gc_eval_args *args, struct meaning *m)
{
    struct result *end = m->results + m->result_count;
    for (struct result *r = m->results; r < end; r++)
        for (struct result *leader = m->results; leader < end; leader++)
            if (r->node->kind == NODE_INPUT && r->node->input < GC_MAX_INPUTS &&
                leader->carried_to == r->node->input && leader->node->kind != NODE_INPUT &&
                !leader->follower && lie_alike(node_layout(leader->node), node_layout(r->node)) &&
                lie_alike(node_layout(r->node), args->arrays[r->node->input].layout))
                r->leader = leader, leader->follower = r;
}

int script_new(const struct gc_eval_args *args, struct script **out, struct gc_error *err)
{
    struct script *s = *out = calloc(1, sizeof *s);
    if (!s)
        return gc_fail_memory(err);
    if (meaning_of(args, &s->meaning, err) < 0)
        return err->code;
    if (args->steps > 1)
        find_followers(args, s->meaning);
    if (passes_plan(s->meaning, &s->passes, err) < 0)
        return err->code;
    for (int i = 0; i < args->array_count; i++)
        s->stages[0].inputs[i] = s->stages[1].inputs[i] = args->arrays[i].layout;
    for (const struct result *r = s->meaning->results;
         r < s->meaning->results + s->meaning->result_count; r++)
        if (r->carried_to >= 0 && r->carried_to < GC_MAX_INPUTS)
            s->stages[1].inputs[r->carried_to] = node_layout(r->node);
    return write_stage(s, &s->stages[0], err) < 0 || args->steps == 1
               ? err->code
               : write_stage(s, &s->stages[1], err);
}

void script_free(struct script **script)
{
    struct script *s = *script;
    for (size_t stage = 0; s && stage < COUNT_OF(s->stages); stage++) {
        for (int i = 0; s->stages[stage].code && i < s->passes.count; i++)
            free(s->stages[stage].code[i].text);
        free(s->stages[stage].code);
    }
    if (s)
        free(s->meaning);
    free(s);
}
