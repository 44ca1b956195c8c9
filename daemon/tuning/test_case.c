#include "daemon/tuning/test_case.h"

#include <inttypes.h>
#include <math.h>

#define WIDEST_VECTOR 16

uint64_t test_shrink_size(uint64_t size, uint64_t most)
{
    return size <= most ? size
                        : max_u64(most / WIDEST_VECTOR * WIDEST_VECTOR + size % WIDEST_VECTOR, 1);
}

/* 0 if it cannot be halved. */
static uint64_t halved(uint64_t size, uint64_t side)
{
    const uint64_t granule = side * (WIDEST_VECTOR / pow2_dividing(side, WIDEST_VECTOR));
    return size / granule < 2 ? 0 : size / granule / 2 * granule + size % granule;
}

void test_shrink_layout(struct gc_layout *layout, const uint64_t *block, const uint64_t keep[2])
{
    struct gc_layout logical = gc_layout_logical(layout);
    const int last = logical.ndim - 1;
    if (layout->bricks)
        block = layout->shape + layout->ndim - 3;
    while (gc_layout_count(&logical) > TEST_CELLS) {
        uint64_t longest = 0, *size = NULL, half = 0;
        for (int axis = 0; axis <= last; axis++) {
            const uint64_t smaller =
                halved(logical.shape[axis], block && axis >= last - 2 ? block[axis - last + 2] : 1);
            const uint64_t length = logical.shape[axis] * keep[0] * keep[1] /
                                    (axis == last ? keep[1]
                                     : axis == 0  ? keep[0]
                                                  : 1);
            if (smaller && length > longest) {
                longest = length;
                size = &logical.shape[axis];
                half = smaller;
            }
        }
        if (!size)
            break;
        *size = half;
    }
    if (layout->bricks)
        logical = gc_layout_bricked(&logical, block);
    logical.column_major = layout->column_major;
    *layout = logical;
}

static double made_up_value(const struct test_input *input, double uniform)
{
    const char kind = gc_dtype_kind(input->layout.dtype);
    if (input->choices)
        return floor(uniform * (double)input->choices);
    if (kind == 'b')
        return input->is_positive || uniform < 0.5;
    if (kind == 'f')
        return 5 * uniform + (input->is_positive ? 0.5 : -2);
    return floor(120 * uniform) + (kind == 'u' || input->is_positive ? input->is_positive : -50);
}

static int fill_input(struct test_input *input, struct gc_error *err)
{
    const enum gc_dtype dtype = input->layout.dtype;
    const uint64_t count = gc_layout_count(&input->layout), period = min_u64(count, TEST_PERIOD);
    const size_t size = gc_dtype_size(dtype);
    input->period = calloc(period + 1, sizeof *input->period);
    input->bytes = calloc(count + 1, size);
    if (!input->period || !input->bytes)
        return gc_fail_memory(err);
    unsigned short random[3] = {0x330e, 0x9e37, (unsigned short)(0x79b9 * (input->seed + 1))};
    for (uint64_t i = 0; i < input->skipped; i++)
        erand48(random);
    for (uint64_t i = 0; i < period; i++) {
        const double shift = input->has_one_sign ? (double[]){0, -4, 4}[i % 3] : 0;
        const double value = made_up_value(input, erand48(random)) + shift;
        gc_dtype_write(dtype, input->bytes, i, input->has_nans && i % 7 == 3 ? NAN : value);
        input->period[i] = (double)gc_dtype_read(dtype, input->bytes, i);
    }
    for (uint64_t i = period; i < count; i += period)
        memcpy((char *)input->bytes + i * size, input->bytes, min_u64(period, count - i) * size);
    return 0;
}

int test_case_fill(struct test_case *test, const struct gc_method *method, struct gc_error *err)
{
    struct gc_input inputs[GC_MAX_INPUTS];
    const int count = gc_method_inputs(method, &test->args, inputs);
    for (int i = 0; i < count; i++) {
        struct gc_array *array = inputs[i].array;
        if (array->place.form == GC_ABSENT)
            continue;
        test->in[i].layout = array->layout;
        if (fill_input(&test->in[i], err) < 0)
            return err->code;
        array->place = (struct gc_place){GC_INLINE, .data = test->in[i].bytes};
    }
    return 0;
}

void test_case_fini(struct test_case *test)
{
    for (int i = 0; i < GC_MAX_INPUTS; i++) {
        free(test->in[i].period);
        free(test->in[i].bytes);
    }
}

uint64_t test_stored_index(const struct gc_layout *layout, uint64_t cell)
{
    uint64_t index = 0;
    if (layout->column_major) {
        for (int axis = layout->ndim - 1; axis >= 0; cell /= layout->shape[axis--])
            index = index * layout->shape[axis] + cell % layout->shape[axis];
        return index;
    }
    if (!layout->bricks)
        return cell;
    const uint64_t *counts = layout->shape + layout->ndim - 6, *block = counts + 3;
    uint64_t at[3];
    for (int axis = 2; axis >= 0; cell /= layout->grid[axis--])
        at[axis] = cell % layout->grid[axis];
    index = cell;
    for (int axis = 0; axis < 3; axis++)
        index = index * counts[axis] + at[axis] / block[axis];
    for (int axis = 0; axis < 3; axis++)
        index = index * block[axis] + at[axis] % block[axis];
    return index;
}

double test_result(const struct test_output *output, uint64_t cell)
{
    return (double)gc_dtype_read(output->layout.dtype, output->bytes,
                                 test_stored_index(&output->layout, cell));
}

int test_expect(const struct test_output *output, uint64_t cell, double expected, double tolerance,
                struct gc_error *err)
{
    const double got = test_result(output, cell);
    if (fabs(got - expected) <= tolerance || (isnan(got) && isnan(expected)))
        return 0;
    return gc_fail(err, GC_ERR_DEVICE, "%s[%" PRIu64 "] came out as %.9g, not %.9g", output->name,
                   cell, got, expected);
}

uint64_t test_sample(uint64_t n, uint64_t count, uint64_t most)
{
    /* Steps of the golden ratio fall in with no pattern of a kernel's. */
    return count <= most ? n
           : n == 1      ? count - 1
                         : (uint64_t)(fmod((double)n * 0.6180339887498949, 1) * (double)count);
}
