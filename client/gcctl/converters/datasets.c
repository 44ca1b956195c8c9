#include "client/gcctl/converters/datasets.h"

#include "client/gcctl/converters/converter.h"
#include "client/gcctl/formats/choice.h"

#include <string.h>

#define HALF_BIAS 15

static herr_t take_cause(unsigned depth, const H5E_error2_t *cause, void *context)
{
    struct gc_error *err = context;
    if (depth == 0)
        gc_append(err->message, sizeof err->message, " (%s)", cause->desc);
    return 0;
}

int fail_library(struct gc_error *err)
{
    gc_error_set(err, GC_ERR_INVALID,
                 "it is damaged, cut short, still being written or too new for this libhdf5");
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_cause, err);
    return GC_ERR_INVALID;
}

bool attribute_begins(hid_t dataset, const char *name, const char *prefix)
{
    if (H5Aexists(dataset, name) <= 0)
        return false;
    const hid_t attribute = H5Aopen(dataset, name, H5P_DEFAULT), type = H5Aget_type(attribute);
    char fixed[256] = "", *text = fixed;
    const bool is_read =
        H5Tget_class(type) == H5T_STRING && H5Tget_size(type) < sizeof fixed &&
        H5Sget_simple_extent_npoints(H5Aget_space(attribute)) == 1 &&
        H5Aread(attribute, type, H5Tis_variable_str(type) > 0 ? (void *)&text : fixed) >= 0;
    return is_read && text && strncmp(text, prefix, strlen(prefix)) == 0;
}

int dtype_of(hid_t type)
{
    const size_t size = H5Tget_size(type);
    switch (H5Tget_class(type)) {
    case H5T_INTEGER:
        return gc_dtype_find(H5Tget_sign(type) == H5T_SGN_NONE ? 'u' : 'i', size);
    case H5T_FLOAT: /* bfloat16 is widened */
        return size == 2 && H5Tget_ebias(type) != HALF_BIAS ? GC_FLOAT32 : gc_dtype_find('f', size);
    case H5T_ENUM: /* as h5py stores bool */
        return size == 1 && H5Tget_nmembers(type) == 2 && H5Tget_member_index(type, "TRUE") >= 0
                   ? GC_BOOL
                   : dtype_of(H5Tget_super(type));
    default:
        return -1;
    }
}

static hid_t memory_type(enum gc_dtype dtype)
{
    const hid_t half = H5Tcopy(H5T_IEEE_F32LE);
    H5Tset_fields(half, 15, 10, 5, 0, 10);
    H5Tset_size(half, 2);
    H5Tset_ebias(half, HALF_BIAS);
    const hid_t types[GC_DTYPE_COUNT] = {
        H5T_STD_I8LE,  H5T_STD_I8LE,  H5T_STD_I16LE, H5T_STD_I32LE, H5T_STD_I64LE,  H5T_STD_U8LE,
        H5T_STD_U16LE, H5T_STD_U32LE, H5T_STD_U64LE, half,          H5T_IEEE_F32LE, H5T_IEEE_F64LE,
    };
    return types[dtype];
}

/* NetCDF keeps an empty dataset for each dimension that has no coordinates. */
static bool is_dimension(hid_t dataset)
{
    return attribute_begins(dataset, "NAME", "This is a netCDF dimension but not");
}

struct search {
    struct choice choice;
    hid_t found;
};

static herr_t offer(hid_t file, const char *name, const H5L_info_t *link, void *context)
{
    struct search *search = context;
    if (link->type != H5L_TYPE_HARD)
        return 0;
    const hid_t object = H5Oopen(file, name, H5P_DEFAULT);
    if (object < 0)
        return -1;
    if (H5Iget_type(object) == H5I_DATASET && dtype_of(H5Dget_type(object)) >= 0 &&
        !is_dimension(object) && choice_offer(&search->choice, name))
        search->found = object;
    else
        H5Oclose(object);
    return 0;
}

static herr_t refuse_link(const char *parent_file, const char *parent_group, const char *file,
                          const char *object, unsigned *flags, hid_t access, void *context)
{
    *(bool *)context = true;
    return -1;
}

int dataset_find(hid_t file, const char *name, hid_t *dataset, struct gc_error *err)
{
    bool leaves = false;
    const hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    if (H5Pset_elink_cb(access, refuse_link, &leaves) < 0)
        return fail_library(err);
    if (name && (*dataset = H5Dopen2(file, name, access)) >= 0 && !is_dimension(*dataset))
        return 0;
    if (leaves)
        return gc_fail(err, GC_ERR_INVALID, "'%.100s' is a link to another file; give that file",
                       name);
    struct search search = {{name}};
    if (H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, offer, &search) < 0)
        return fail_library(err);
    *dataset = search.found;
    return choice_end(&search.choice, err);
}

static int check_storage(hid_t dataset, struct gc_error *err)
{
    const hid_t storage = H5Dget_create_plist(dataset);
    if (storage < 0)
        return fail_library(err);
    if (H5Pget_layout(storage) == H5D_VIRTUAL || H5Pget_external_count(storage) != 0)
        return gc_fail(err, GC_ERR_INVALID,
                       "its values are in other files, which are not opened; load it with h5py, "
                       "and save it with numpy.save");
    for (int i = 0; i < H5Pget_nfilters(storage); i++) {
        char name[64] = "";
        const H5Z_filter_t filter =
            H5Pget_filter2(storage, (unsigned)i, NULL, NULL, NULL, sizeof name, name, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            return gc_fail(err, GC_ERR_INVALID,
                           "it is compressed with filter %d (%s), and no plugin is loaded; "
                           "save it with gzip compression or none",
                           filter, name);
    }
    return 0;
}

int dataset_read(hid_t dataset, uint64_t most_bytes, struct gc_layout *layout, void **data,
                 struct gc_error *err)
{
    /* First, since asking a virtual dataset for its shape can open its sources. */
    if (check_storage(dataset, err) < 0)
        return err->code;
    const hid_t space = H5Dget_space(dataset);
    const int dtype = dtype_of(H5Dget_type(dataset));
    if (dtype < 0 || H5Sget_simple_extent_type(space) == H5S_NULL)
        return gc_fail(err, GC_ERR_INVALID,
                       "it is not an array of bool, integers, or float16, 32 or 64");
    hsize_t shape[H5S_MAX_RANK];
    *layout = (struct gc_layout){dtype, H5Sget_simple_extent_dims(space, shape, NULL)};
    if (layout->ndim < 0)
        return fail_library(err);
    if (layout->ndim > GC_MAX_DIMS)
        return gc_fail(err, GC_ERR_INVALID, "it has more than %d axes", GC_MAX_DIMS);
    for (int axis = 0; axis < layout->ndim; axis++)
        layout->shape[axis] = shape[axis];
    if (gc_layout_check(layout, err) < 0)
        return err->code;
    if (gc_layout_bytes(layout) > most_bytes)
        return fail_past_limit(most_bytes, err);
    /* Zeroed, since a dataset may ask for no fill where nothing was written. */
    if (!(*data = calloc(max_u64(gc_layout_bytes(layout), 1), 1)))
        return gc_fail_memory(err);
    if (H5Dread(dataset, memory_type(dtype), H5S_ALL, H5S_ALL, H5P_DEFAULT, *data) < 0)
        return fail_library(err);
    return 0;
}
