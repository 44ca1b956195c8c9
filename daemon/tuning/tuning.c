#include "daemon/tuning/tuning.h"

#include "kernels.h"

#include <inttypes.h>

#define MOST_FOUND 1000 /* past this the oldest is forgotten, which keeps the file readable */

/* Reads "name=value name=value". What a later release has no knob or value for is passed over. */
static bool apply(const char *text, const struct variant *variant, uint64_t knobs[MAX_KNOBS])
{
    for (const char *end; *text; text = end + strspn(end, " ")) {
        const size_t length = strcspn(text, "= ");
        if (text[length] != '=')
            return false;
        const uint64_t value = strtoull(text + length + 1, (char **)&end, 10);
        if (value == 0 || (*end && *end != ' '))
            return false;
        for (int i = 0; variant && i < MAX_KNOBS && variant->knobs[i].name; i++)
            for (int v = 0; v < MAX_KNOB_VALUES; v++)
                if (strncmp(variant->knobs[i].name, text, length) == 0 &&
                    !variant->knobs[i].name[length] && variant->knobs[i].values[v] == value)
                    knobs[i] = value;
    }
    return true;
}

/* At that place in the list, which may be its end. */
static int put(struct tuned_list *list, size_t at, const char *key, const char *knobs,
               struct gc_error *err)
{
    if (strlen(key) >= TUNING_TEXT_SIZE || strlen(knobs) >= TUNING_TEXT_SIZE ||
        !apply(knobs, NULL, NULL))
        return gc_fail(err, GC_ERR_INVALID, "expected knobs such as 'depth=4 groups=8'");
    if (at == MOST_FOUND) {
        memmove(list->items, list->items + 1, --at * sizeof *list->items);
    } else if (at == list->count) {
        struct tuned *grown = reallocarray(list->items, at + 1, sizeof *grown);
        if (!grown)
            return gc_fail_memory(err);
        *list = (struct tuned_list){at + 1, grown};
    }
    snprintf(list->items[at].key, TUNING_TEXT_SIZE, "%s", key);
    snprintf(list->items[at].knobs, TUNING_TEXT_SIZE, "%s", knobs);
    return 0;
}

static int add(void *context, const char *key, const char *knobs, struct gc_error *err)
{
    struct tuned_list *list = context;
    size_t at = 0;
    while (at < list->count && strcmp(list->items[at].key, key) != 0)
        at++;
    return put(list, at, key, knobs, err);
}

/* Keeps the lines for this kind of device, without the word that says so. */
static int add_shipped(void *context, const char *key, const char *knobs, struct gc_error *err)
{
    struct tuning *tuning = context;
    const char *rest = key_for_device(key, tuning->record.device);
    return rest ? put(&tuning->shipped, tuning->shipped.count, rest, knobs, err) : 0;
}

int tuning_init(struct tuning *tuning, const struct device *device, const char *state_dir,
                struct gc_error *err)
{
    *tuning = (struct tuning){PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER,
                              .record = record_for(device, state_dir, "tuning")};
    if (!record_read(&tuning->record, add, &tuning->found))
        tuning->found.count = 0;
    if (crossovers_init(&tuning->crossovers, device, err) < 0)
        return err->code;
    return yaml_map_parse(source_defaults.text, strlen(source_defaults.text), "defaults.yaml",
                          add_shipped, tuning, err);
}

void tuning_fini(struct tuning *tuning)
{
    crossovers_fini(&tuning->crossovers);
    free(tuning->shipped.items);
    free(tuning->found.items);
}

/* Such as "reduce wide axis0 float32 2^24x2^2". Each size is rounded down to a power of 4. */
static struct tuned class_of(const struct plan *plan, const struct variant *variant)
{
    struct tuned class = {""};
    struct gc_input inputs[GC_MAX_INPUTS];
    const int count = gc_method_inputs(plan->op->method, (union gc_args *)plan->args, inputs);
    gc_append(class.key, sizeof class.key, "%s %s %s", plan->op->method->name, variant->name,
              plan->flavour);
    for (int i = 0; i < count && inputs[i].array->place.form; i++) {
        const struct gc_layout *stored = &inputs[i].array->layout,
                               logical = gc_layout_logical(stored);
        gc_append(class.key, sizeof class.key, " %s%s", gc_dtype_names[stored->dtype],
                  stored->bricks         ? " bricks"
                  : stored->column_major ? " F"
                                         : "");
        for (int axis = 0; axis < logical.ndim; axis++)
            gc_append(class.key, sizeof class.key, "%s2^%d", axis ? "x" : " ",
                      __builtin_ctzll(floor_pow2(logical.shape[axis])) / 2 * 2);
    }
    return class;
}

void tuning_knobs(struct tuning *tuning, const struct plan *plan, const struct variant *variant,
                  uint64_t knobs[MAX_KNOBS])
{
    for (int i = 0; i < MAX_KNOBS; i++)
        knobs[i] = variant->knobs[i].values[0];
    if (!variant->knobs[0].name)
        return;
    const struct tuned class = class_of(plan, variant);
    for (const struct tuned *t = tuning->shipped.items;
         t < tuning->shipped.items + tuning->shipped.count; t++)
        if (strncmp(class.key, t->key, strlen(t->key)) == 0)
            apply(t->knobs, variant, knobs);
    pthread_mutex_lock(&tuning->lock);
    for (size_t i = 0; i < tuning->found.count; i++)
        if (strcmp(class.key, tuning->found.items[i].key) == 0)
            apply(tuning->found.items[i].knobs, variant, knobs);
    pthread_mutex_unlock(&tuning->lock);
}

int tuning_keep(struct tuning *tuning, const struct plan *plan, const struct variant *variant,
                const uint64_t knobs[MAX_KNOBS], struct gc_error *err)
{
    struct tuned class = class_of(plan, variant);
    for (int i = 0; i < MAX_KNOBS && variant->knobs[i].name; i++)
        gc_append(class.knobs, sizeof class.knobs, "%s%s=%" PRIu64, i ? " " : "",
                  variant->knobs[i].name, knobs[i]);

    /* Only a holder of `saving` changes the list, so jobs need not wait while it is written. */
    pthread_mutex_lock(&tuning->saving);
    pthread_mutex_lock(&tuning->lock);
    int rc = add(&tuning->found, class.key, class.knobs, err);
    pthread_mutex_unlock(&tuning->lock);
    const char *texts[2 * MOST_FOUND];
    for (size_t i = 0; i < tuning->found.count; i++) {
        texts[2 * i] = tuning->found.items[i].key;
        texts[2 * i + 1] = tuning->found.items[i].knobs;
    }
    if (rc == 0)
        rc = record_write(&tuning->record, texts, 2 * tuning->found.count, err);
    pthread_mutex_unlock(&tuning->saving);
    return rc;
}
