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
                                        "ushort", "uint", "ulong", "float", "float", "float64"};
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
                          code_of("%s_from_number", type_name(dtype)).text);
}

/* With `of_block`, that of the first lane of its block. */
static struct code place_or_block(struct writer *w, struct place place, bool of_block)
{
    const int last = w->pass->domain.ndim - 1, variable = (int)place.variable;
    const struct code start =
        place.start ? code_of("n%d", write_size(w, NULL, 0, place.start)) : code_of("0");
    if (variable == NO_VARIABLE)
        return start;
    const struct code name = variable < last    ? code_of("at[%d]", variable)
                             : variable == last ? code_of(of_block ? "(z - lane)" : "z")
                                                : code_of("%c%d", of_block ? 'b' : 'p', variable);
    const struct code step = place.step == 1 ? code_of("1")
                             : place.step == -1
                                 ? code_of("-1")
                                 : code_of("n%d", write_size(w, NULL, 0, place.step));
    return code_of("(%s + %s * %s)", start.text, step.text, name.text);
}

struct code place_code(struct writer *w, struct place place)
{
    return place_or_block(w, place, false);
}

static int shift_of(const struct writer *w, struct place place)
{
    return place.variable >= 0 && place.variable < MAX_SHIFTED ? w->shifts[place.variable] : 0;
}

bool is_in_blocks(const struct writer *w, struct place place, uint64_t size)
{
    const struct shape *domain = &w->pass->domain;
    return (place.variable == domain->ndim - 1 || shift_of(w, place)) && place.step == 1 &&
           (place.start | size | domain->sizes[domain->ndim - 1]) % BLOCK_LANES == 0;
}

static uint64_t stride_of(const struct gc_layout *layout, int axis)
{
    uint64_t stride = 1;
    for (int other = 0; other < layout->ndim; other++)
        stride *= (layout->column_major ? other < axis : other > axis) ? layout->shape[other] : 1;
    return stride;
}

static struct code stride_code(struct writer *w, const struct node *node,
                               const struct gc_layout *layout, int axis)
{
    const uint64_t stride = stride_of(layout, axis);
    /* Within a brick it is a constant, as the block is. */
    return stride == 1 || (layout->bricks && axis >= layout->ndim - 4)
               ? code_of("%" PRIu64 "L", stride)
               : code_of("n%d", write_size(w, node, axis, (int64_t)stride));
}

/* Declares the cell's offset, and returns its variable. If the lanes of a block are neighbours
 * in memory, it is that of the first, and *lanes is their place. */
static int write_offset(struct writer *w, const struct node *node, const struct gc_layout *layout,
                        const struct cell *cell, const struct place **lanes)
{
    const int offset = w->variable_count++, ndim = gc_layout_logical(layout).ndim;
    fprintf(w->sections[EACH_CELL], "const place_t p%d = 0", offset);
    for (int axis = 0; axis < ndim; axis++) {
        const int inner = layout->bricks && axis >= ndim - 3 ? axis + 3 : axis;
        const bool has_lanes =
            stride_of(layout, inner) == 1 && is_in_blocks(w, cell->at[axis], layout->shape[inner]);
        const struct code place = place_or_block(w, cell->at[axis], has_lanes),
                          stride = stride_code(w, node, layout, axis);
        if (has_lanes)
            *lanes = &cell->at[axis];
        if (inner == axis) {
            fprintf(w->sections[EACH_CELL], " + %s * (place_t)%s", place.text, stride.text);
            continue;
        }
        const uint64_t side = layout->shape[inner];
        fprintf(w->sections[EACH_CELL],
                " + (index_t)%s / (index_t)%" PRIu64
                " * (place_t)%s + (index_t)%s %% (index_t)%" PRIu64 " * (place_t)%s",
                place.text, side, stride.text, place.text, side,
                stride_code(w, node, layout, inner).text);
    }
    write_line(w, EACH_CELL, ";");
    w->out->most_cells = max_u64(w->out->most_cells, gc_layout_count(layout));
    w->out->has_bricks |= layout->bricks;
    return offset;
}

struct code element_code(struct writer *w, const struct node *node, const struct gc_layout *layout,
                         const char *buffer, const struct cell *cell, int stored_value)
{
    const struct place *lanes = NULL;
    const int offset = write_offset(w, node, layout, cell, &lanes);
    const bool is_half = layout->dtype == GC_FLOAT16, is_wide = layout->dtype == GC_FLOAT64;
    const char *type = is_half ? "ushort" : is_wide ? "ulong" : type_name(layout->dtype);
    const struct code address =
        code_of("(global %s%s *)%s + p%d", stored_value < 0 ? "const " : "", type, buffer, offset);
    if (stored_value < 0) {
        const struct code bits =
            lanes ? code_of("LOAD_LANE(%s, %s, %d)", type, address.text, shift_of(w, *lanes))
                  : code_of("*(%s)", address.text);
        return code_of("%s(%s)%s",
                       is_half   ? "half_from_bits"
                       : is_wide ? "f64_of_bits"
                                 : "",
                       bits.text, layout->dtype == GC_BOOL ? " != 0" : "");
    }
    const struct code bits = code_of("%s(v%d)",
                                     is_half   ? "half_bits_of_float"
                                     : is_wide ? "f64_bits"
                                               : "",
                                     stored_value);
    if (!lanes)
        return code_of("*(%s) = %s;", address.text, bits.text);
    write_line(w, BEGIN, "WIDE(%s, LANES) s%d = 0;", type, offset);
    return code_of("STORE_LANE(%s, %s, %s, s%d)", type, address.text, bits.text, offset);
}

void forget_values(struct writer *w, int known_count)
{
    for (; w->known_count > known_count; w->known_count--)
        w->newest[w->known[w->known_count - 1].node] = w->known[w->known_count - 1].older;
}
