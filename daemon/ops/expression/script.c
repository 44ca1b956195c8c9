#include "daemon/ops/expression/script.h"

#include <pthread.h>

#define RECENT_SCRIPTS 16

/* Writing a script can take longer than running it, and a job needs its own three times. */
static pthread_mutex_t recent_lock = PTHREAD_MUTEX_INITIALIZER;
static struct script *recent[RECENT_SCRIPTS]; /* the last used first */

static int write_stage(struct script *s, struct stage *stage, struct gc_error *err)
{
    int statements = MOST_STATEMENTS;
    if (!(stage->code = calloc(s->passes.count, sizeof *stage->code)))
        return gc_fail_memory(err);
    for (int i = 0; i < s->passes.count; i++)
        if (!s->passes.list[i].by_reduce &&
            generate(&s->meaning->graph, &s->passes.list[i], stage->inputs, NULL, &statements,
                     &stage->code[i], err) < 0)
            return err->code;
    return 0;
}

/* The first step and the last go by themselves. */
static int write_fused_steps(struct script *s, struct gc_error *err)
{
    const struct stage *later = &s->stages[1];
    struct fused_fields fields = {0};
    s->why_not_fused = s->args.steps < FUSED_STEPS + 2
                           ? "there are under 5 steps"
                           : fusing_unsupported(s->meaning, &s->passes, later->code, &fields);
    if (s->why_not_fused)
        return 0;
    if (!(s->fused = malloc(sizeof *s->fused)))
        return gc_fail_memory(err);
    if (generate(&s->meaning->graph, s->passes.list, later->inputs, &fields,
                 &(int){MOST_STATEMENTS}, s->fused, err) == GC_ERR_UNSUPPORTED) {
        s->why_not_fused = "a field that carries over is indexed";
        err->code = 0;
    }
    return err->code;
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

static int write_script(struct script *s, struct gc_error *err)
{
    const struct gc_eval_args *args = &s->args;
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
    if (write_stage(s, &s->stages[0], err) < 0 ||
        (args->steps > 1 && write_stage(s, &s->stages[1], err) < 0))
        return err->code;
    return write_fused_steps(s, err);
}

/* Without the pointers, and where the arrays are. */
static void copy_essentials(struct gc_eval_args *to, const struct gc_eval_args *from)
{
    memcpy(to, from, sizeof *to);
    to->expression.start = NULL;
    to->inputs = NULL;
    for (int i = 0; i < GC_MAX_INPUTS; i++)
        memset(&to->arrays[i].place, 0, sizeof to->arrays[i].place);
}

/* Puts it first, in place of the one at `from`, which is returned. */
static struct script *promote(struct script *s, int from)
{
    struct script *replaced = recent[from];
    for (; from > 0; from--)
        recent[from] = recent[from - 1];
    recent[0] = s;
    s->refs++;
    return replaced;
}

static struct script *find_recent(const struct gc_eval_args *args)
{
    struct gc_eval_args wanted;
    struct script *found = NULL;
    copy_essentials(&wanted, args);
    pthread_mutex_lock(&recent_lock);
    for (int i = 0; i < RECENT_SCRIPTS && recent[i] && !found; i++) {
        wanted.expression.start = recent[i]->text;
        /* Padding that differs only costs a new script. */
        if (memcmp((const char *)&wanted, (const char *)&recent[i]->args, sizeof wanted) == 0 &&
            memcmp(args->expression.start, recent[i]->text, args->expression.length) == 0)
            found = promote(recent[i], i);
    }
    pthread_mutex_unlock(&recent_lock);
    return found;
}

int script_of(const struct gc_eval_args *args, struct script **out, struct gc_error *err)
{
    if ((*out = find_recent(args)))
        return 0;
    struct script *s = *out = calloc(1, sizeof *s + args->expression.length);
    if (!s)
        return gc_fail_memory(err);
    s->refs = 1;
    copy_essentials(&s->args, args);
    s->args.expression.start = memcpy(s->text, args->expression.start, args->expression.length);
    if (write_script(s, err) < 0)
        return err->code;
    pthread_mutex_lock(&recent_lock);
    struct script *oldest = promote(s, RECENT_SCRIPTS - 1);
    pthread_mutex_unlock(&recent_lock);
    script_unref(&oldest);
    return 0;
}

void script_unref(struct script **script)
{
    struct script *s = *script;
    if (!s || --s->refs > 0)
        return;
    for (size_t stage = 0; stage < COUNT_OF(s->stages); stage++) {
        for (int i = 0; s->stages[stage].code && i < s->passes.count; i++)
            free(s->stages[stage].code[i].text);
        free(s->stages[stage].code);
    }
    if (s->fused)
        free(s->fused->text);
    free(s->fused);
    free(s->meaning);
    free(s);
}
