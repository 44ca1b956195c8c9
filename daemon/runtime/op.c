#include "daemon/runtime/op.h"

#include "proto/unpack.h"

#include <inttypes.h>

const struct op *const all_ops[] = {&op_distance, &op_nearest, &op_knn,          &op_radius,
                                    &op_dbscan,   &op_kmeans,  &op_cluster_sums, &op_reduce,
                                    &op_reblock,  &op_stencil, &op_eval,         &op_put,
                                    &op_append,   &op_get,     &op_check,        NULL};

const struct op *op_for(const struct gc_method *method)
{
    const struct op *const *op = all_ops;
    while (*op && (*op)->method != method)
        op++;
    return *op;
}

const struct variant *family_variant(const struct family *family, const char *name)
{
    const struct variant *const *variant = family->variants;
    while (*variant && strcmp((*variant)->name, name) != 0)
        variant++;
    return *variant;
}

static int plan_checks(struct plan *plan, struct gc_error *err)
{
    plan->repeats = true;
    plan->likely_passes = 1e5; /* it is mostly compiling, so small jobs go first */
    return 0;
}

/* It has no kernels of its own: the job runs the other ops' self-tests. */
const struct op op_check = {&gc_method_check,
                            &(const struct family){"check", (const struct variant *const[]){NULL}},
                            plan_checks};

void plan_output(struct plan *plan, int index, enum gc_dtype dtype, int ndim, const uint64_t *shape)
{
    struct gc_layout *layout = &plan->outputs[index].layout;
    *layout = (struct gc_layout){.dtype = dtype, .ndim = ndim};
    for (int axis = 0; axis < ndim; axis++)
        layout->shape[axis] = shape[axis];
    plan->outputs[index].made = true;
    plan->bytes += (double)gc_layout_bytes(layout);
}

void plan_output_later(struct plan *plan, int index, enum gc_dtype dtype)
{
    plan_output(plan, index, dtype, 1, &(const uint64_t){0});
    plan->outputs[index].is_sized_later = true;
}

uint64_t plan_output_bytes(const struct plan *plan)
{
    uint64_t bytes = 0;
    for (int i = 0; i < GC_MAX_OUTPUTS; i++)
        bytes += plan->outputs[i].made ? gc_layout_bytes(&plan->outputs[i].layout) : 0;
    return bytes;
}

const char *variant_obstacle(const struct variant *variant, const struct plan *plan,
                             const struct device *device)
{
    if ((plan->needs_fp64 || variant->needs_fp64) && !device->has_fp64)
        return "the device has no float64";
    if (variant->group_size > device->max_group_size)
        return "the device's work-groups are too small";
    if (variant->local_bytes > device->local_bytes)
        return "the device has too little local memory";
    return variant->unsupported ? variant->unsupported(plan, device) : NULL;
}

const char *needs_cpu(const struct plan *plan, const struct device *device)
{
    return device->is_gpu ? "it is made for CPUs" : NULL;
}

static int knob_value(const struct knob *knob, const msgpack_object *given, uint64_t *out,
                      struct gc_error *err)
{
    int64_t value;
    if (gc_expect_int(given, 1, INT64_MAX, &value, err) < 0)
        return err->code;
    gc_error_set(err, GC_ERR_INVALID, "%" PRId64 " is not one of", value);
    for (int i = 0; i < MAX_KNOB_VALUES && knob->values[i]; i++) {
        gc_append(err->message, sizeof err->message, "%s %" PRIu64, i ? "," : "", knob->values[i]);
        if (knob->values[i] == (uint64_t)value) {
            *out = knob->values[i];
            return err->code = 0;
        }
    }
    return GC_ERR_INVALID;
}

int variant_knobs(const struct variant *variant, const msgpack_object *given,
                  uint64_t values[MAX_KNOBS], struct gc_error *err)
{
    const char *names[MAX_KNOBS + 1] = {0};
    for (int i = 0; i < MAX_KNOBS; i++)
        names[i] = variant->knobs[i].name;
    for (uint32_t i = 0; given && i < given->via.map.size; i++) {
        const msgpack_object_kv *pair = &given->via.map.ptr[i];
        if (!names[0])
            return gc_fail(err, GC_ERR_INVALID, "knobs: variant %s has none", variant->name);
        const int index = gc_expect_choice(&pair->key, names, err);
        if (index < 0)
            return gc_error_prefix(err, "knobs");
        if (knob_value(&variant->knobs[index], &pair->val, &values[index], err) < 0)
            return gc_error_prefix(err, "knobs: %s", names[index]);
    }
    return 0;
}
