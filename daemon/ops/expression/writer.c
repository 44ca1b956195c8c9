/* Statements, arguments and addresses. */
#include "daemon/ops/expression/writer.h"

#include <inttypes.h>
#include <stdarg.h>

void refuse_size(struct writer *w)
{
    if (!w->err->code)
        gc_error_set(w->err, GC_ERR_TOO_LARGE,
                     "the expression is too large once it is written out for each cell; split it");
}

struct code code_of(const char *format, ...)
{
    struct code code;
    va_list list;
    va_start(list, format);
    vsnprintf(code.text, sizeof code.text, format, list);
    va_end(list);
    return code;
}

void write_line(struct writer *w, enum section section, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    if (--*w->statements < 0)
        refuse_size(w);
    vfprintf(w->sections[section], format, list);
    fputs(" \\\n", w->sections[section]);
    va_end(list);
}

const char *type_name(enum gc_dtype dtype)
{
    static const char *const names[] = {"uchar",  "char", "short", "int",   "long",  "uchar",
                                        "ushort", "uint", "ulong", "float", "float", "double"};
    return names[dtype];
}

int write_value(struct writer *w, enum gc_dtype dtype, const char *format, ...)
{
    char text[2 * sizeof(struct code)];
    va_list list;
    va_start(list, format);
    vsnprintf(text, sizeof text, format, list);
    va_end(list);
    write_line(w, EACH_CELL, "%s v%d = %s;", type_name(dtype), w->value_count, text);
    return w->value_count++;
}

int add_number(struct writer *w, uint64_t bits)
{
    if (w->out->number_count == MAX_PASS_NUMBERS) {
        refuse_size(w);
        return 0;
    }
    w->out->numbers[w->out->number_count] = bits;
    return w->out->number_count++;
}

static int write_constant(struct writer *w, const void *owner, int role, uint64_t bits,
                          const char *type, const char *read)
{
    for (const struct constant *c = w->constants; c < w->constants + w->constant_count; c++)
        if (c->owner == owner && c->role == role && w->out->numbers[c->number] == bits)
            return c->number;
    const int number = add_number(w, bits);
    if (number > 0)
        w->constants[w->constant_count++] = (struct constant){owner, role, number};
    write_line(w, BEGIN, "const %s n%d = %s(numbers[%d]);", type, number, read, number);
    return number;
}

int write_size(struct writer *w, const void *owner, int role, int64_t value)
{
    return write_constant(w, owner, role, value, "place_t", "");
}

int write_real(struct writer *w, const void *owner, int role, enum gc_dtype dtype, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return write_constant(w, owner, -1 - 2 * role - (dtype == GC_FLOAT64), bits, type_name(dtype),
                          "as_double");
}

struct code place_code(struct writer *w, struct place place)
{
    const int last = w->pass->domain.ndim - 1, variable = (int)place.variable;
    const struct code start =
        place.start ? code_of("n%d", write_size(w, NULL, 0, place.start)) : code_of("0");
    if (variable == NO_VARIABLE)
        return start;
    const struct code name =
        variable == last ? code_of("z") : code_of(variable < last ? "at[%d]" : "p%d", variable);
    const struct code step = place.step == 1 ? code_of("1")
                             : place.step == -1
                                 ? code_of("-1")
                                 : code_of("n%d", write_size(w, NULL, 0, place.step));
    return code_of("(%s + %s * %s)", start.text, step.text, name.text);
}

static struct code stride_code(struct writer *w, const struct node *node,
                               const struct gc_layout *layout, int axis)
{
    uint64_t stride = 1;
    for (int other = 0; other < layout->ndim; other++)
        stride *= (layout->column_major ? other < axis : other > axis) ? layout->shape[other] : 1;
    /* Within a brick it is a constant, as the block is. */
    return stride == 1 || (layout->bricks && axis >= layout->ndim - 4)
               ? code_of("%" PRIu64 "L", stride)
               : code_of("n%d", write_size(w, node, axis, (int64_t)stride));
}

struct code element_code(struct writer *w, const struct node *node, const struct gc_layout *layout,
                         const char *buffer, const struct cell *cell, int stored_value)
{
    const int offset = w->variable_count++, ndim = gc_layout_logical(layout).ndim;
    fprintf(w->sections[EACH_CELL], "const place_t p%d = 0", offset);
    for (int axis = 0; axis < ndim; axis++) {
        const struct code place = place_code(w, cell->at[axis]),
                          stride = stride_code(w, node, layout, axis);
        if (!layout->bricks || axis < ndim - 3) {
            fprintf(w->sections[EACH_CELL], " + %s * (place_t)%s", place.text, stride.text);
            continue;
        }
        const uint64_t side = layout->shape[axis + 3];
        fprintf(w->sections[EACH_CELL],
                " + (index_t)%s / (index_t)%" PRIu64
                " * (place_t)%s + (index_t)%s %% (index_t)%" PRIu64 " * (place_t)%s",
                place.text, side, stride.text, place.text, side,
                stride_code(w, node, layout, axis + 3).text);
    }
    write_line(w, EACH_CELL, ";");
    w->out->most_cells = max_u64(w->out->most_cells, gc_layout_count(layout));
    const char *type = type_name(layout->dtype);
    if (stored_value >= 0)
        return layout->dtype == GC_FLOAT16
                   ? code_of("vstore_half(v%d, p%d, (global half *)%s);", stored_value, offset,
                             buffer)
                   : code_of("((global %s *)%s)[p%d] = v%d;", type, buffer, offset, stored_value);
    return layout->dtype == GC_FLOAT16
               ? code_of("vload_half(p%d, (global const half *)%s)", offset, buffer)
               : code_of("((global const %s *)%s)[p%d]%s", type, buffer, offset,
                         layout->dtype == GC_BOOL ? " != 0" : "");
}

void forget_values(struct writer *w, int known_count)
{
    for (; w->known_count > known_count; w->known_count--)
        w->newest[w->known[w->known_count - 1].node] = w->known[w->known_count - 1].older;
}
