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

/* Adds an entry to the totals and to its list, or with a sign of -1 takes it out of them. */
static void tally(struct names *names, struct named_array *entry, int64_t sign)
{
    if (!entry->array)
        return;
    entry->owner->array_bytes += (uint64_t)sign * gc_layout_bytes(&entry->array->layout);
    names->kept_count += (uint64_t)sign * entry->keep;
    if (entry->temporaries && sign > 0)
        LIST_INSERT_HEAD(entry->temporaries, entry, link);
    else if (entry->temporaries)
        LIST_REMOVE(entry, link);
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

struct merge {
    struct names *names;
    struct named_array *bindings;
    int count;
    struct gc_error *err;
};

static void gather(const void *node, VISIT order, void *data)
{
    struct merge *merge = data;
    const struct named_array *entry = *(struct named_array *const *)node;
    if ((order != postorder && order != leaf) || merge->err->code)
        return;
    struct user *owner = users_get(&merge->names->users, entry->owner->id);
    if (!owner) {
        (void)gc_fail_memory(merge->err);
    } else if (lookup(merge->names, owner, entry->name)) {
        gc_error_set(merge->err, GC_ERR_INVALID, "user %u has an array named '%s' in both",
                     owner->id, entry->name);
    } else {
        memcpy(owner->login, entry->owner->login, GC_LOGIN_SIZE);
        merge->bindings[merge->count] = *entry;
        merge->bindings[merge->count++].owner = owner;
    }
}

int names_merge(struct names *names, const struct names *from, struct gc_error *err)
{
    AUTO_FREE struct named_array *bindings = calloc(max_u64(from->count, 1), sizeof *bindings);
    if (!bindings)
        return gc_fail_memory(err);
    struct merge merge = {names, bindings, 0, err};
    err->code = 0;
    twalk_r(from->tree, gather, &merge);
    return err->code ? err->code : names_bind(names, bindings, merge.count, err);
}

int names_drop(struct names *names, struct user *owner, const char *name, struct gc_error *err)
{
    struct named_array *entry = lookup(names, owner, name);
    if (!entry)
        return fail_missing(name, err);
    erase(names, entry);
    return 0;
}

void names_drop_temporaries(struct names *names, struct temporaries *temporaries)
{
    for (struct named_array *entry = LIST_FIRST(temporaries), *next; entry; entry = next) {
        next = LIST_NEXT(entry, link);
        erase(names, entry);
    }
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
