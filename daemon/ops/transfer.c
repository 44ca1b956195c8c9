/* put and get. The scheduler moves their bytes as it does any job's, so little is left to do. */
#include "daemon/ops/primitives/transpose.h"

static int put_check(struct plan *plan, struct gc_error *err)
{
    plan->outputs[0].made = plan->passes_through = true;
    plan->outputs[0].layout = plan->args->put.array.layout;
    plan->bytes = (double)gc_layout_bytes(&plan->outputs[0].layout);
    return 0;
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
const struct op op_get = {&gc_method_get, &transfer_family, get_check, to_row_major, &get_test};
