/* A request's arguments. */
#include "client/lib/internal.h"
#include "proto/unpack.h"

/* An argument named args.NAME is a member of `args`, and likewise for `inputs`. */
static void find_group(const char **group, const char **name)
{
    static const char *const maps[] = {"args", "inputs"};
    for (size_t i = 0; i < COUNT_OF(maps) && !**group; i++) {
        const size_t length = strlen(maps[i]);
        if (strncmp(*name, maps[i], length) == 0 && (*name)[length] == '.') {
            *group = maps[i];
            *name += length + 1;
        }
    }
}

static struct setting *find(gc_request *request, const char *group, const char *name)
{
    find_group(&group, &name);
    for (struct setting *s = request->settings; s < request->settings + request->setting_count; s++)
        if (strcmp(s->group, group) == 0 && strcmp(s->name, name) == 0)
            return s;
    return NULL;
}

struct setting *request_setting(gc_request *request, const char *group, const char *name)
{
    if (!request || request->bad_setting.code)
        return NULL;
    find_group(&group, &name);
    struct setting *setting = find(request, group, name);
    if (request->waiting || strlen(name) >= GC_WORD_SIZE ||
        (!setting && request->setting_count == MAX_SETTINGS)) {
        gc_error_set(&request->bad_setting, GC_ERR_INVALID, "cannot set '%s': %s", name,
                     request->waiting ? "the request is under way" : "no method takes it");
        return NULL;
    }
    if (!setting)
        setting = &request->settings[request->setting_count++];
    gc_pack_fini(&setting->packed);
    gc_shared_free(request->client, setting->borrowed);
    *setting = (struct setting){.group = group};
    snprintf(setting->name, sizeof setting->name, "%s", name);
    return setting;
}

#define SET_ONE(group, name, pack_one, value)                                                      \
    struct setting *setting = request_setting(request, group, name);                               \
    if (setting)                                                                                   \
    pack_one(&setting->packed, NULL, value)

#define SET_LIST(pack_one)                                                                         \
    struct setting *setting = request_setting(request, "", name);                                  \
    if (!setting)                                                                                  \
        return;                                                                                    \
    gc_pack_list(&setting->packed, NULL);                                                          \
    for (size_t i = 0; i < count; i++)                                                             \
        pack_one(&setting->packed, NULL, values[i]);                                               \
    gc_pack_end(&setting->packed)

void gc_set_bool(gc_request *request, const char *name, bool value)
{
    SET_ONE("", name, gc_pack_bool, value);
}

void gc_set_int(gc_request *request, const char *name, int64_t value)
{
    SET_ONE("", name, gc_pack_int, value);
}

void gc_set_real(gc_request *request, const char *name, double value)
{
    SET_ONE("", name, gc_pack_real, value);
}

void gc_set_text(gc_request *request, const char *name, const char *value)
{
    SET_ONE("", name, gc_pack_text, value);
}

void gc_set_into(gc_request *request, const char *output, const char *array_name)
{
    SET_ONE("into", output, gc_pack_text, array_name);
}

void gc_set_knob(gc_request *request, const char *knob, int64_t value)
{
    SET_ONE("knobs", knob, gc_pack_int, value);
}

void gc_set_ints(gc_request *request, const char *name, const int64_t *values, size_t count)
{
    SET_LIST(gc_pack_int);
}

void gc_set_reals(gc_request *request, const char *name, const double *values, size_t count)
{
    SET_LIST(gc_pack_real);
}

void gc_set_texts(gc_request *request, const char *name, const char *const *values, size_t count)
{
    SET_LIST(gc_pack_text);
}

void gc_set_progress(gc_request *request,
                     void (*callback)(void *context, uint64_t done, uint64_t total), void *context)
{
    gc_set_bool(request, "progress", callback != NULL);
    if (request) {
        request->on_progress = callback;
        request->progress_context = context;
    }
}

static int describe(struct gc_layout *layout, const char *dtype, int ndim, const int64_t *shape,
                    struct gc_error *err)
{
    const int index = gc_expect_choice(GC_TEXT_OBJECT(dtype, strlen(dtype)), gc_dtype_names, err);
    if (index < 0)
        return index;
    if (ndim < 0 || ndim > GC_MAX_DIMS)
        return gc_fail(err, GC_ERR_INVALID, "has %d axes; the limit is %d", ndim, GC_MAX_DIMS);
    *layout = (struct gc_layout){.dtype = index, .ndim = ndim};
    for (int axis = 0; axis < ndim; axis++) {
        if (shape[axis] < 0)
            return gc_fail(err, GC_ERR_INVALID, "axis %d has a negative size", axis);
        layout->shape[axis] = (uint64_t)shape[axis];
    }
    return gc_layout_check(layout, err);
}

void gc_set_array(gc_request *request, const char *name, const char *dtype, int ndim,
                  const int64_t *shape, const void *data)
{
    struct setting *setting = request_setting(request, "", name);
    if (!setting)
        return;
    if (describe(&setting->layout, dtype, ndim, shape, &request->bad_setting) < 0)
        gc_error_prefix(&request->bad_setting, "%s", name);
    else if (!data && gc_layout_count(&setting->layout))
        gc_error_set(&request->bad_setting, GC_ERR_INVALID, "%s: data is NULL", name);
    setting->data = data ? data : "";
}

static struct gc_layout *layout_of(gc_request *request, const char *name)
{
    struct setting *setting = request ? find(request, "", name) : NULL;
    if (request && (!setting || !setting->data) && !request->bad_setting.code)
        gc_error_set(&request->bad_setting, GC_ERR_INVALID, "%s: call gc_set_array first", name);
    return setting ? &setting->layout : NULL;
}

void gc_set_column_major(gc_request *request, const char *name)
{
    struct gc_layout *layout = layout_of(request, name);
    if (layout)
        layout->column_major = true;
}

void gc_set_grid(gc_request *request, const char *name, const int64_t grid[3])
{
    struct gc_layout *layout = layout_of(request, name);
    if (layout) {
        layout->bricks = true;
        memcpy(layout->grid, grid, sizeof layout->grid);
    }
}
