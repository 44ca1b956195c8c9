#include "daemon/ops/expression/meaning.h"

#include "daemon/ops/expression/operations.h"

#include <inttypes.h>
#include <math.h>

#define MAX_NAMES 256
#define TEXT_OF(span) (int)(span).length, (span).start

typedef const struct gc_syntax_node syntax;

struct reader {
    struct graph *g;
    const char *blamed; /* where the first failure is in the text */
    int name_count;
    struct binding {
        struct gc_span name;
        const struct node *first, *node; /* the first is NULL unless it is an input */
        bool is_read;
    } names[MAX_NAMES];
};

static const struct node *read_value(struct reader *r, syntax *s);

static const struct node *blame(struct reader *r, syntax *s, const struct node *node)
{
    if (r->g->err->code && !r->blamed)
        r->blamed = s->token.start;
    return node;
}

static struct binding *find_name(struct reader *r, struct gc_span name)
{
    for (struct binding *b = r->names; b < r->names + r->name_count; b++)
        if (b->name.length == name.length && memcmp(b->name.start, name.start, name.length) == 0)
            return b;
    return NULL;
}

static bool is_word(syntax *s, const char *word)
{
    return s->kind == GC_SYNTAX_NAME && gc_span_is(s->token, word);
}

static const struct node *read_name(struct reader *r, syntax *s)
{
    struct binding *bound = find_name(r, s->token);
    if (bound) {
        bound->is_read = true;
        return bound->node;
    }
    if (is_word(s, "pi") || is_word(s, "inf") || is_word(s, "nan"))
        return graph_real(r->g, is_word(s, "pi") ? M_PI : is_word(s, "inf") ? INFINITY : NAN);
    if (is_word(s, "True") || is_word(s, "False"))
        return graph_number(r->g, GC_BOOL, is_word(s, "True"), 0);
    return graph_fail(r->g, "'%.*s' is not an input, and has not been assigned", TEXT_OF(s->token));
}

static int64_t read_integer(struct reader *r, syntax *s)
{
    const struct node *node = read_value(r, s);
    if (node->kind == NODE_NUMBER && node->dtype == GC_INT64)
        return (int64_t)node->number.bits;
    blame(r, s,
          graph_fail(r->g, "this must be a constant integer%s",
                     node->dtype == GC_BOOL ? "; for a mask, use where" : ""));
    return 1;
}

static const struct node *read_operator(struct reader *r, syntax *s)
{
    static const char *const signs[CELL_OP_COUNT] = {
        [CELL_ADD] = "+",    [CELL_SUBTRACT] = "-",      [CELL_MULTIPLY] = "*",
        [CELL_DIVIDE] = "/", [CELL_FLOOR_DIVIDE] = "//", [CELL_REMAINDER] = "%",
        [CELL_POWER] = "**", [CELL_AND] = "&",           [CELL_OR] = "|",
        [CELL_XOR] = "^",    [CELL_LESS] = "<",          [CELL_LESS_EQUAL] = "<=",
        [CELL_EQUAL] = "==", [CELL_NOT_EQUAL] = "!="};
    const struct node *a = read_value(r, s->child);
    const char first = *s->token.start;
    if (!s->child->next)
        return first == '+' ? a : make_unary(r->g, first == '-' ? CELL_NEGATE : CELL_INVERT, a);
    const struct node *b = read_value(r, s->child->next);
    for (enum cell_op op = 0; op < CELL_OP_COUNT; op++)
        if (signs[op] && gc_span_is(s->token, signs[op]))
            return make_binary(r->g, op, a, b);
    return make_binary(r->g, s->token.length == 1 ? CELL_LESS : CELL_LESS_EQUAL, b, a);
}

/* As Python's slice.indices gives it. */
static int64_t read_bound(struct reader *r, syntax *s, int64_t size, int64_t step, bool is_start)
{
    const int64_t least = -(step < 0), most = size + least;
    if (s->kind == GC_SYNTAX_OMITTED || is_word(s, "None"))
        return is_start == (step > 0) ? least : most;
    const int64_t given = read_integer(r, s), bound = given < 0 ? given + size : given;
    return bound < least ? least : bound > most ? most : bound;
}

static struct view_axis read_slice(struct reader *r, syntax *s, int64_t size, struct shape *shape)
{
    syntax *last = s->child->next->next;
    int64_t step =
        last->kind == GC_SYNTAX_OMITTED || is_word(last, "None") ? 1 : read_integer(r, last);
    if (step == 0)
        blame(r, last, graph_fail(r->g, "a slice's step cannot be 0"));
    step = step == 0 || step > size ? size + 1 : step < -size ? -size - 1 : step;
    const int64_t start = read_bound(r, s->child, size, step, true);
    const int64_t span = read_bound(r, s->child->next, size, step, false) - start;
    shape->sizes[shape->ndim] = (span > 0) == (step > 0) ? ceil_div(llabs(span), llabs(step)) : 0;
    return (struct view_axis){shape->ndim++, start, step};
}

static const struct node *read_index(struct reader *r, syntax *s)
{
    const struct node *x = read_value(r, s->child);
    int used = 0, ellipses = 0, ndim = x->shape.ndim, axis = 0;
    for (syntax *item = s->child->next; item; item = item->next) {
        const bool is_ellipsis = item->kind == GC_SYNTAX_ELLIPSIS, is_new = is_word(item, "None");
        ellipses += is_ellipsis;
        used += !is_ellipsis && !is_new;
        ndim += is_new - (!is_ellipsis && !is_new && item->kind != GC_SYNTAX_SLICE);
    }
    if (used > x->shape.ndim || ellipses > 1)
        return graph_fail(r->g, "there are too many indices for the shape %s",
                          shape_text(&x->shape).text);
    if (ndim > MAX_NODE_AXES)
        return graph_fail(r->g, "an array has at most %d axes", MAX_NODE_AXES);
    struct shape shape = {0};
    struct view_axis view[MAX_NODE_AXES];
    for (syntax *item = s->child->next; item || axis < x->shape.ndim;
         item = item ? item->next : NULL) {
        const int64_t size = axis < x->shape.ndim ? (int64_t)x->shape.sizes[axis] : 0;
        if (!item || item->kind == GC_SYNTAX_ELLIPSIS) {
            for (const int end = axis + x->shape.ndim - used; axis < end; axis++) {
                view[axis] = (struct view_axis){shape.ndim, 0, 1};
                shape.sizes[shape.ndim++] = x->shape.sizes[axis];
            }
        } else if (is_word(item, "None")) {
            shape.sizes[shape.ndim++] = 1;
        } else if (item->kind == GC_SYNTAX_SLICE) {
            view[axis++] = read_slice(r, item, size, &shape);
        } else {
            const int64_t index = read_integer(r, item);
            if (index < -size || index >= size)
                return blame(r, item,
                             graph_fail(r->g, "index %" PRId64 " is out of range for axis %d of %s",
                                        index, axis, shape_text(&x->shape).text));
            view[axis++] = (struct view_axis){-1, index < 0 ? index + size : index};
        }
    }
    return graph_view(r->g, x, &shape, view);
}

static void read_axes(struct reader *r, syntax *s, const struct node *x, struct reducing *how)
{
    const bool is_tuple = s->kind == GC_SYNTAX_TUPLE;
    const int ndim = x->shape.ndim;
    how->has_axes = !is_word(s, "None");
    for (syntax *item = is_tuple ? s->child : s; item && how->has_axes;
         item = is_tuple ? item->next : NULL) {
        const int64_t axis = read_integer(r, item);
        if (axis < -ndim || axis >= ndim || how->axes >> (axis + ndim) % ndim & 1)
            blame(r, item,
                  graph_fail(r->g, "axis %" PRId64 " is repeated, or out of range for the shape %s",
                             axis, shape_text(&x->shape).text));
        else
            how->axes |= 1U << (axis + ndim) % ndim;
    }
}

static const struct node *read_reduction(struct reader *r, syntax *s, enum gc_reduce_op op)
{
    const struct node *x = read_value(r, s->child);
    struct reducing how = {op};
    for (syntax *a = s->child->next; a; a = a->next) {
        const bool is_named = a->kind == GC_SYNTAX_KEYWORD;
        if (is_named && gc_span_is(a->token, "axis") && !how.has_axes)
            read_axes(r, a->child, x, &how);
        else if (is_named && gc_span_is(a->token, "ddof") &&
                 (how.ddof = read_integer(r, a->child)) >= 0)
            continue;
        else if (is_named && gc_span_is(a->token, "skip_nan") &&
                 (is_word(a->child, "True") || is_word(a->child, "False")))
            how.skip_nan = is_word(a->child, "True");
        else
            return blame(
                r, a,
                graph_fail(
                    r->g,
                    "%.*s takes one array, and then axis=, ddof= of 0 or more, or skip_nan=True%s",
                    TEXT_OF(s->token),
                    op == GC_MIN || op == GC_MAX ? "; for two arrays, use minimum or maximum"
                                                 : ""));
    }
    return make_reduction(r->g, x, how);
}

enum function_kind {
    UNARY,
    BINARY,
    WHERE,
    STACK,
    MAG,
    DOT_PRODUCT,
    CROSS,
    DERIVATIVE,
    OPERATOR,
    HISTOGRAM,
    CAST
};

static const struct function {
    const char *name;
    enum function_kind kind;
    int arity, which;
} functions[] = {
    {"abs", UNARY, 1, CELL_ABS},
    {"sqrt", UNARY, 1, CELL_SQRT},
    {"exp", UNARY, 1, CELL_EXP},
    {"log", UNARY, 1, CELL_LOG},
    {"sin", UNARY, 1, CELL_SIN},
    {"cos", UNARY, 1, CELL_COS},
    {"tan", UNARY, 1, CELL_TAN},
    {"tanh", UNARY, 1, CELL_TANH},
    {"floor", UNARY, 1, CELL_FLOOR},
    {"isnan", UNARY, 1, CELL_ISNAN},
    {"isfinite", UNARY, 1, CELL_ISFINITE},
    {"arctan2", BINARY, 2, CELL_ARCTAN2},
    {"minimum", BINARY, 2, CELL_MINIMUM},
    {"maximum", BINARY, 2, CELL_MAXIMUM},
    {"where", WHERE, 3},
    {"stack", STACK},
    {"mag", MAG, 1},
    {"dot", DOT_PRODUCT, 2},
    {"cross", CROSS, 2},
    {"dx", DERIVATIVE, 1, 0},
    {"dy", DERIVATIVE, 1, 1},
    {"dz", DERIVATIVE, 1, 2},
    {"gradient", OPERATOR, 1, GC_GRADIENT},
    {"divergence", OPERATOR, 1, GC_DIVERGENCE},
    {"curl", OPERATOR, 1, GC_CURL},
    {"laplacian", OPERATOR, 1, GC_LAPLACIAN},
    {"histogram", HISTOGRAM, 4},
};

static const struct node *apply(struct reader *r, syntax *s, struct function f)
{
    const struct node *x[MAX_OPERANDS] = {0};
    int count = 0;
    syntax *a = s->child;
    for (; a && count < MAX_OPERANDS; a = a->next)
        x[count++] = read_value(r, a);
    if (f.arity ? count != f.arity : a || count == 0)
        return f.arity ? graph_fail(r->g, "%s takes %d argument%s", f.name, f.arity,
                                    f.arity > 1 ? "s" : "")
                       : graph_fail(r->g, "%s takes from 1 to %d arguments", f.name, MAX_OPERANDS);
    switch (f.kind) {
    case UNARY:
        return make_unary(r->g, f.which, x[0]);
    case BINARY:
        return make_binary(r->g, f.which, x[0], x[1]);
    case WHERE:
        return make_where(r->g, x[0], x[1], x[2]);
    case STACK:
        return make_stack(r->g, x, count);
    case MAG:
        return make_mag(r->g, x[0]);
    case DOT_PRODUCT:
        return make_dot(r->g, x[0], x[1]);
    case CROSS:
        return make_cross(r->g, x[0], x[1]);
    case DERIVATIVE:
        return make_derivative(r->g, x[0], f.which, 1);
    case OPERATOR:
        return make_operator(r->g, f.which, x[0]);
    case HISTOGRAM:
        return make_histogram(r->g, x[0], read_integer(r, s->child->next), x[2], x[3]);
    default:
        return make_cast(r->g, x[0], f.which);
    }
}

static const struct node *read_call(struct reader *r, syntax *s)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (gc_span_is(s->token, functions[i].name))
            return apply(r, s, functions[i]);
    for (int dtype = 0; dtype < GC_DTYPE_COUNT; dtype++)
        if (gc_span_is(s->token, gc_dtype_names[dtype]))
            return apply(r, s, (struct function){gc_dtype_names[dtype], CAST, 1, dtype});
    for (int op = 0; op < GC_REDUCE_OP_COUNT; op++)
        if (gc_span_is(s->token, gc_method_reduce.outputs[op]))
            return s->child ? read_reduction(r, s, op)
                            : graph_fail(r->g, "%.*s takes an array", TEXT_OF(s->token));
    char known[512] = "";
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        gc_append(known, sizeof known, "%s, ", functions[i].name);
    for (int op = 0; op < GC_REDUCE_OP_COUNT; op++)
        gc_append(known, sizeof known, "%s, ", gc_method_reduce.outputs[op]);
    return graph_fail(r->g, "there is no function '%.*s'; there are %sand casts such as float32",
                      TEXT_OF(s->token), known);
}

static const struct node *read_value(struct reader *r, syntax *s)
{
    switch (r->g->err->code ? GC_SYNTAX_OMITTED : s->kind) {
    case GC_SYNTAX_NAME:
        return blame(r, s, read_name(r, s));
    case GC_SYNTAX_INTEGER:
        return blame(
            r, s, graph_number(r->g, s->integer > INT64_MAX ? GC_UINT64 : GC_INT64, s->integer, 0));
    case GC_SYNTAX_REAL:
        return blame(r, s, graph_real(r->g, s->real));
    case GC_SYNTAX_OPERATOR:
        return blame(r, s, read_operator(r, s));
    case GC_SYNTAX_CALL:
        return blame(r, s, read_call(r, s));
    case GC_SYNTAX_INDEX:
        return blame(r, s, read_index(r, s));
    case GC_SYNTAX_KEYWORD:
        return blame(r, s, graph_fail(r->g, "this argument cannot have a name"));
    default:
        return blame(r, s, graph_fail(r->g, "expected one value, but found a tuple"));
    }
}

static void set_name(struct reader *r, struct gc_span name, const struct node *node, bool is_input)
{
    struct binding *b = find_name(r, name);
    if (!b && r->name_count == MAX_NAMES)
        graph_fail(r->g, "there are over %d names", MAX_NAMES);
    else if (!b)
        r->names[r->name_count++] = (struct binding){name, is_input ? node : NULL, node};
    else if (is_input)
        graph_fail(r->g, "inputs has '%.*s' twice", TEXT_OF(name));
    else
        b->node = node;
}

/* Every value is worked out before any name changes. */
static void read_statement(struct reader *r, syntax *s)
{
    syntax *names = s->child->next;
    const bool is_tuple = names && names->next && s->child->kind == GC_SYNTAX_TUPLE;
    const struct node *values[MAX_OPERANDS];
    int count = 0, bound = 0;
    syntax *value = is_tuple ? s->child->child : s->child;
    for (; value && count < MAX_OPERANDS; value = is_tuple ? value->next : NULL)
        values[count++] = read_value(r, value);
    if (!names)
        set_name(r, (struct gc_span){"output", 6}, values[bound++], false);
    for (; names && bound < count; names = names->next)
        set_name(r, names->token, values[bound++], false);
    if (names || value || bound < count)
        graph_fail(r->g, "there must be one value for each name, and up to %d", MAX_OPERANDS);
    blame(r, s, NULL);
}

static bool is_assigned(const struct gc_syntax *text, const char *name)
{
    for (syntax *s = text->statements; s; s = s->next)
        for (syntax *target = s->child->next; target; target = target->next)
            if (gc_span_is(target->token, name))
                return true;
    return false;
}

static void bind_inputs(struct reader *r, const struct meaning *m, const struct gc_syntax *text)
{
    const struct gc_eval_args *args = r->g->args;
    struct node node;
    for (int i = 0; i < args->array_count; i++) {
        const struct gc_layout *stored = &args->arrays[i].layout,
                               layout = gc_layout_logical(stored);
        struct shape shape = {(int)min_u64(layout.ndim, MAX_NODE_AXES)};
        memcpy(shape.sizes, layout.shape, sizeof shape.sizes);
        if (layout.ndim > MAX_NODE_AXES)
            graph_fail(r->g, "%s has %d axes, and the limit is %d", args->array_names[i],
                       layout.ndim, MAX_NODE_AXES);
        node_begin(&node, NODE_INPUT, layout.dtype, &shape);
        node.input = i;
        node.bricks = stored->bricks && !r->g->err->code ? stored : NULL;
        set_name(r, (struct gc_span){args->array_names[i], strlen(args->array_names[i])},
                 graph_add(r->g, &node), true);
    }
    for (int i = 0; i < args->number_count; i++) {
        const struct gc_number *number = &m->numbers[i];
        node_begin(&node, NODE_INPUT, number->dtype, &(struct shape){0});
        node.is_weak = true;
        node.input = GC_MAX_INPUTS + i;
        set_name(r, (struct gc_span){number->name, strlen(number->name)},
                 args->steps > 1 && is_assigned(text, number->name)
                     ? graph_add(r->g, &node)
                     : graph_number(r->g, number->dtype, number->bits, i + 1),
                 true);
    }
}

/* Returns whether a number has had to become a float, so that all must be read again. */
static bool carry_over(struct meaning *m, const struct binding *b, int output)
{
    const struct node *first = b->first, *last = b->node;
    if (first->kind != NODE_INPUT)
        return false;
    if (first->is_weak && !is_float(first->dtype) && is_float(last->dtype)) {
        struct gc_number *number = &m->numbers[first->input - GC_MAX_INPUTS];
        gc_dtype_write(GC_FLOAT64, &number->bits, 0,
                       gc_dtype_read(number->dtype, &number->bits, 0));
        number->dtype = GC_FLOAT64;
        return true;
    }
    if (first->is_weak && last->shape.ndim == 0)
        last = make_weak(&m->graph, last);
    if (first->dtype != last->dtype || !shapes_equal(&first->shape, &last->shape))
        graph_fail(&m->graph, "%.*s carries over, so it must stay %s %s, but it becomes %s %s%s",
                   TEXT_OF(b->name), gc_dtype_names[first->dtype], shape_text(&first->shape).text,
                   gc_dtype_names[last->dtype], shape_text(&last->shape).text,
                   first->dtype != last->dtype ? "; a dtype's name is a cast" : "");
    m->results[output < 0 ? m->result_count++ : output] = (struct result){last, first->input};
    return false;
}

/* Returns the same as carry_over. */
static bool find_results(struct reader *r, struct meaning *m)
{
    const struct gc_eval_args *args = r->g->args;
    for (m->output_count = 0; m->output_count < GC_MAX_OUTPUTS && *args->outputs[m->output_count];
         m->output_count++) {
        const char *name = args->outputs[m->output_count];
        m->results[m->output_count] =
            (struct result){find_name(r, (struct gc_span){name, strlen(name)})->node, -1};
    }
    m->result_count = m->output_count;
    for (const struct binding *b = r->names; b < r->names + r->name_count && args->steps > 1; b++) {
        int output = m->output_count - 1;
        while (output >= 0 && !gc_span_is(b->name, args->outputs[output]))
            output--;
        if (b->first && b->node != b->first && carry_over(m, b, output))
            return true;
    }
    return false;
}

/* `spacing=0.1` for `--spacing 0.1` would give a likely answer to another question. */
static void refuse_stray_options(struct reader *r)
{
    for (const struct binding *b = r->names; b < r->names + r->name_count; b++)
        for (const struct gc_field *field = gc_method_eval.fields; field->name; field++)
            if (b->first && !b->is_read && gc_span_is(b->name, field->name))
                graph_fail(r->g, "nothing reads the input '%s'; give it as the option of that name",
                           field->name);
}

int meaning_of(const struct gc_eval_args *args, struct meaning **out, struct gc_error *err)
{
    AUTO_FREE struct gc_syntax *text = NULL;
    if (gc_syntax_parse(args->expression, &text, err) < 0)
        return err->code;
    AUTO_FREE struct meaning *m = malloc(sizeof *m);
    AUTO_FREE struct reader *r = malloc(sizeof *r);
    if (!m || !r)
        return gc_fail_memory(err);
    memcpy(m->numbers, args->numbers, sizeof m->numbers);
    m->graph.args = args;
    m->graph.err = err;
    do {
        m->graph.count = 0;
        m->graph.needs_fp64 = false;
        *r = (struct reader){&m->graph};
        bind_inputs(r, m, text);
        for (syntax *s = text->statements; s && !err->code; s = s->next)
            read_statement(r, s);
    } while (!err->code && find_results(r, m));
    refuse_stray_options(r);
    if (err->code)
        return r->blamed ? gc_syntax_locate(args->expression, r->blamed, err) : err->code;
    *out = MOVE(m);
    return 0;
}
