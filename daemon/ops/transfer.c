/* put, append and get. The scheduler moves their bytes as it does any job's, so little is left to
 * do. */
#include "daemon/ops/primitives/transpose.h"

static int put_check(struct plan *plan, struct gc_error *err)
{
    plan->outputs[0].made = plan->passes_through = true;
    plan->outputs[0].layout = plan->args->put.array.layout;
    plan->bytes = (double)gc_layout_bytes(&plan->outputs[0].layout);
    return 0;
}

static int append_check(struct plan *plan, struct gc_error *err)
{
    const struct gc_append_args *args = &plan->args->append;
    const struct gc_layout *old = &args->name.layout, *added = &args->array.layout;
    const char *name = args->name.place.name;
    if (old->bricks || added->bricks)
        return gc_fail(err, GC_ERR_INVALID, "bricks have no rows to append, or to append to");
    if (old->ndim == 0)
        return gc_fail(err, GC_ERR_INVALID, "'%s' is one number, so it has no rows", name);
    if (added->ndim != old->ndim ||
        memcmp(added->shape + 1, old->shape + 1, (old->ndim - 1) * sizeof *old->shape) != 0)
        return gc_fail(err, GC_ERR_INVALID,
                       "'%s' is %s, and array is %s; they may differ only in their first axis",
                       name, gc_shape_text(old).text, gc_shape_text(added).text);
    if (added->dtype != old->dtype && added->shape[0] > 0)
        return gc_fail(err, GC_ERR_INVALID, "'%s' is %s, but array is %s", name,
                       gc_dtype_names[old->dtype], gc_dtype_names[added->dtype]);
    struct gc_layout *layout = &plan->outputs[0].layout;
    *layout = *old;
    layout->column_major = false;
    layout->shape[0] += added->shape[0];
    plan->outputs[0].made = plan->extends = true;
    plan->bytes = 2 * (double)gc_layout_bytes(added);
    return 0;
}

static void append_run(struct run *run, const struct call *call)
{
    struct gc_layout layout;
    const struct view added = transpose_to_rows(run, call->in[1], &layout);
    run_copy(run, call->out[0].buffer, gc_layout_bytes(call->in[0].layout), added.buffer,
             gc_layout_bytes(&layout));
}

static int get_check(struct plan *plan, struct gc_error *err)
{
    const struct gc_array *array = &plan->args->get.name;
    plan->outputs[0].made = true;
    plan->outputs[0].layout = array->layout;
    plan->outputs[0].layout.column_major = false;
    plan->passes_through = !array->layout.column_major;
    plan->bytes = (double)gc_layout_bytes(&array->layout);
    return 0;
}

/* Outputs are row-major, so an array that was put in F order is transposed on its way out. */
static void to_row_major(struct run *run, const struct call *call)
{
    transpose_into(run, call->out[0].layout, call->in[0].buffer, call->out[0].buffer, true);
}

static const struct variant *const variants[] = {&(const struct variant){"plain", "a copy"}, NULL};
static const struct family transfer_family = {"transfer", variants};

const struct op op_put = {&gc_method_put, &transfer_family, put_check};
const struct op op_append = {&gc_method_append, &transfer_family, append_check, append_run};
const struct op op_get = {&gc_method_get, &transfer_family, get_check, to_row_major, &get_test};
