#include "daemon/tuning/crossovers.h"

#include "daemon/tuning/condition.h"
#include "daemon/yaml_map.h"
#include "kernels.h"

#include <math.h>

const char *key_for_device(const char *key, const struct device *device)
{
    char model[16];
    snprintf(model, sizeof model, "sm_%u ", device->ptx_level);
    const char *kinds[] = {"any ", device->is_gpu ? "gpu " : "cpu ", model,
                           device->has_few_registers ? "intel " : model};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strncmp(key, kinds[i], strlen(kinds[i])) == 0)
            return key + strlen(kinds[i]);
    return NULL;
}

static int add(void *context, const char *key, const char *condition, struct gc_error *err)
{
    struct crossovers *crossovers = context;
    const char *names = key_for_device(key, crossovers->device);
    if (!names)
        return 0;
    const size_t length = strcspn(names, " ");
    const struct variant *variant = NULL;
    for (const struct op *const *op = all_ops; *op && names[length] && !variant; op++)
        if (strncmp((*op)->family->name, names, length) == 0)
            variant = family_variant((*op)->family, names + length + 1);
    if (!variant || crossovers->count == MAX_CROSSOVERS)
        return gc_fail(err, GC_ERR_INVALID, "%s", variant ? "too many lines" : "no such variant");
    char *copy = strdup(condition);
    if (!copy)
        return gc_fail_memory(err);
    crossovers->list[crossovers->count++] = (struct crossover){variant, copy};
    return 0;
}

int crossovers_init(struct crossovers *crossovers, const struct device *device,
                    struct gc_error *err)
{
    *crossovers = (struct crossovers){device};
    return yaml_map_parse(source_crossovers.text, strlen(source_crossovers.text), "crossovers.yaml",
                          add, crossovers, err);
}

void crossovers_fini(struct crossovers *crossovers)
{
    while (crossovers->count > 0)
        free(crossovers->list[--crossovers->count].condition);
}

struct question {
    const struct crossovers *crossovers;
    const struct plan *plan;
    struct features features;
};

static double value_of(const void *context, const char *name)
{
    const struct question *q = context;
    const struct device *device = q->crossovers->device;
    const struct feature common[] = {{"units", (double)device->compute_units},
                                     {"budget", (double)device->budget_bytes},
                                     {"byte_dot", device->has_byte_dot},
                                     {"repeats", q->plan->repeats}};
    for (int i = 0; i < MAX_FEATURES && q->features.list[i].name; i++)
        if (strcmp(q->features.list[i].name, name) == 0)
            return q->features.list[i].value;
    for (size_t i = 0; i < COUNT_OF(common); i++)
        if (strcmp(common[i].name, name) == 0)
            return common[i].value;
    const struct variant *other = family_variant(q->plan->op->family, name);
    return other ? (double)crossovers_prefer(q->crossovers, q->plan, other) : NAN;
}

bool crossovers_prefer(const struct crossovers *crossovers, const struct plan *plan,
                       const struct variant *variant)
{
    int line = crossovers->count - 1;
    while (line >= 0 && crossovers->list[line].variant != variant)
        line--;
    if (line < 0 || variant_obstacle(variant, plan, crossovers->device))
        return false;
    struct question question = {crossovers, plan};
    if (plan->op->family->features)
        question.features = plan->op->family->features(plan);
    return condition_holds(crossovers->list[line].condition, value_of, &question);
}
