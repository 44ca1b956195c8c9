#include "daemon/store/names.h"

#include <search.h>

struct visitor {
    uid_t owner;
    void (*visit)(const struct named_array *entry, void *context);
    void *context;
};

static int compare(const void *left, const void *right)
{
    const struct named_array *a = left, *b = right;
    return a->owner != b->owner ? (a->owner < b->owner ? -1 : 1) : strcmp(a->name, b->name);
}

static void entry_free(void *data)
{
    struct named_array *entry = data;
    array_unref(entry->array);
    free(entry);
}

void names_fini(struct names *names)
{
    tdestroy(names->tree, entry_free);
    *names = (struct names){0};
}

static struct named_array *lookup(const struct names *names, uid_t owner, const char *name)
{
    struct named_array key = {.owner = owner};
    snprintf(key.name, sizeof key.name, "%s", name);
    struct named_array *const *found = tfind(&key, &names->tree, compare);
    return found ? *found : NULL;
}

static void erase(struct names *names, struct named_array *entry)
{
    tdelete(entry, &names->tree, compare);
    entry_free(entry);
    names->count--;
}

int names_find(const struct names *names, uid_t owner, const char *name, struct array **out,
               struct gc_error *err)
{
    const struct named_array *entry = lookup(names, owner, name);
    if (!entry)
        return gc_fail(err, GC_ERR_NOT_FOUND, "no resident array is named '%s'", name);
    *out = entry->array;
    return 0;
}

/* Makes sure of an entry for the name. A new one has no array yet. */
static int make_room(struct names *names, const struct named_array *binding, struct gc_error *err)
{
    if (lookup(names, binding->owner, binding->name))
        return 0;
    if (names->count == MAX_NAMES)
        return gc_fail(err, GC_ERR_TOO_LARGE, "the daemon holds at most %d arrays; drop some",
                       MAX_NAMES);
    struct named_array *entry = malloc(sizeof *entry);
    if (entry) {
        *entry = *binding;
        entry->array = NULL;
    }
    if (!entry || !tsearch(entry, &names->tree, compare)) {
        free(entry);
        return gc_fail_memory(err);
    }
    names->count++;
    return 0;
}

int names_bind(struct names *names, const struct named_array *bindings, int count,
               struct gc_error *err)
{
    int rc = 0;
    for (int i = 0; i < count && rc == 0; i++)
        rc = make_room(names, &bindings[i], err);
    for (int i = 0; i < count; i++) {
        struct named_array *entry = lookup(names, bindings[i].owner, bindings[i].name);
        if (entry && rc == 0) {
            array_unref(entry->array);
            entry->array = array_ref(bindings[i].array);
        } else if (entry && !entry->array) {
            erase(names, entry);
        }
    }
    return rc;
}

int names_drop(struct names *names, uid_t owner, const char *name, struct gc_error *err)
{
    struct array *array;
    const int rc = names_find(names, owner, name, &array, err);
    if (rc == 0)
        erase(names, lookup(names, owner, name));
    return rc;
}

static void on_node(const void *node, VISIT order, void *data)
{
    const struct visitor *visitor = data;
    const struct named_array *entry = *(struct named_array *const *)node;
    if ((order == postorder || order == leaf) && entry->owner == visitor->owner)
        visitor->visit(entry, visitor->context);
}

void names_visit(const struct names *names, uid_t owner,
                 void (*visit)(const struct named_array *entry, void *context), void *context)
{
    twalk_r(names->tree, on_node, &(struct visitor){owner, visit, context});
}
