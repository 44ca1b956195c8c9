#include "daemon/store/names.h"

#include <search.h>

struct visitor {
    const struct user *reader;
    void (*visit)(const struct named_array *entry, void *context);
    void *context;
};

static int compare(const void *left, const void *right)
{
    const struct named_array *a = left, *b = right;
    return a->owner != b->owner ? (a->owner->id < b->owner->id ? -1 : 1) : strcmp(a->name, b->name);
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
    users_fini(&names->users);
    *names = (struct names){0};
}

static struct named_array *lookup(const struct names *names, struct user *owner, const char *name)
{
    struct named_array key = {.owner = owner};
    snprintf(key.name, sizeof key.name, "%s", name);
    struct named_array *const *found = tfind(&key, &names->tree, compare);
    return found ? *found : NULL;
}

const struct named_array *names_lookup(const struct names *names, struct user *owner,
                                       const char *name)
{
    return lookup(names, owner, name);
}

/* Adds an entry to the totals, or with a sign of -1 takes it out of them. */
static void tally(struct names *names, const struct named_array *entry, int64_t sign)
{
    if (!entry->array)
        return;
    entry->owner->array_bytes += (uint64_t)sign * gc_layout_bytes(&entry->array->layout);
    names->kept_count += (uint64_t)sign * entry->keep;
}

static void erase(struct names *names, struct named_array *entry)
{
    tally(names, entry, -1);
    tdelete(entry, &names->tree, compare);
    entry_free(entry);
    names->count--;
}

static int fail_missing(const char *name, struct gc_error *err)
{
    return gc_fail(err, GC_ERR_NOT_FOUND, "no resident array is named '%s'", name);
}

int names_find(const struct names *names, struct user *reader, const struct gc_place *place,
               struct array **out, struct gc_error *err)
{
    struct user *owner = *place->owner ? users_find(&names->users, place->owner) : reader;
    const struct named_array *entry = owner ? lookup(names, owner, place->name) : NULL;
    if (!entry && owner == reader)
        return fail_missing(place->name, err);
    if (!entry || (owner != reader && !entry->shared))
        return gc_fail(err, GC_ERR_NOT_FOUND, "user %s shares no array named '%s'", place->owner,
                       place->name);
    *out = entry->array;
    return 0;
}

/* Makes sure of an entry for the name. A new one has no array yet. */
static int make_room(struct names *names, const struct named_array *binding, struct gc_error *err)
{
    if (lookup(names, binding->owner, binding->name))
        return 0;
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
            tally(names, entry, -1);
            array_ref(bindings[i].array);
            array_unref(entry->array);
            *entry = bindings[i];
            tally(names, entry, 1);
        } else if (entry && !entry->array) {
            erase(names, entry);
        }
    }
    return rc;
}

int names_drop(struct names *names, struct user *owner, const char *name, struct gc_error *err)
{
    struct named_array *entry = lookup(names, owner, name);
    if (!entry)
        return fail_missing(name, err);
    erase(names, entry);
    return 0;
}

static void on_node(const void *node, VISIT order, void *data)
{
    const struct visitor *visitor = data;
    const struct named_array *entry = *(struct named_array *const *)node;
    if ((order == postorder || order == leaf) && (entry->owner == visitor->reader || entry->shared))
        visitor->visit(entry, visitor->context);
}

void names_visit(const struct names *names, const struct user *reader,
                 void (*visit)(const struct named_array *entry, void *context), void *context)
{
    twalk_r(names->tree, on_node, &(struct visitor){reader, visit, context});
}
