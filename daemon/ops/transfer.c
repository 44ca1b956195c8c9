/* put and get. The scheduler moves their bytes as it does any job's, so little is left to do. */
#include "daemon/ops/probe.h"
#include "daemon/ops/turn.h"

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

/* Outputs are row-major, so an array that was put in F order is turned on its way out. */
static void to_row_major(struct run *run)
{
    turn_into(run, &run->plan->outputs[0].layout, run->in[0], run->out[0], true);
}

static bool get_probe(int index, struct probe *probe)
{
    enum { ROWS = 37, COLUMNS = 11 };
    if (index > 0)
        return false;
    const float *values =
        probe_input(probe, &probe->args.get.name,
                    (struct gc_layout){.ndim = 2, .shape = {ROWS, COLUMNS}, .column_major = true});
    double *expected = probe_expect(probe, 0, (uint64_t)ROWS * COLUMNS);
    for (int i = 0; i < ROWS * COLUMNS; i++)
        expected[i] = values[i % COLUMNS * ROWS + i / COLUMNS];
    return true;
}

static const struct variant plain = {
    .name = "plain",
    .help = "a copy",
    .run = to_row_major,
    .automatic = AUTO_ON_GPU | AUTO_ON_CPU,
};
static const struct variant *const variants[] = {&plain, NULL};

const struct op op_put = {.method = &gc_method_put, .check = put_check, .variants = variants};
const struct op op_get = {&gc_method_get, get_check, variants, get_probe};
