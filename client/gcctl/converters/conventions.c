#include "client/gcctl/converters/conventions.h"

#include <math.h>

#define MAX_VALUES 16

struct numbers {
    int count, dtype; /* 0 and -1 if there is no such attribute */
    long double values[MAX_VALUES];
};

static int read_numbers(hid_t dataset, const char *name, int most, struct numbers *out,
                        struct gc_error *err)
{
    *out = (struct numbers){.dtype = -1};
    const htri_t exists = H5Aexists(dataset, name);
    if (exists <= 0)
        return exists < 0 ? fail_library(err) : 0;
    const hid_t attribute = H5Aopen(dataset, name, H5P_DEFAULT);
    const hssize_t count = H5Sget_simple_extent_npoints(H5Aget_space(attribute));
    out->dtype = dtype_of(H5Aget_type(attribute));
    if (out->dtype < 0 || count < 1 || count > most ||
        H5Aread(attribute, H5T_NATIVE_LDOUBLE, out->values) < 0)
        return gc_fail(err, GC_ERR_INVALID, "its attribute %s is not a number", name);
    out->count = (int)count;
    return 0;
}

static enum gc_dtype decoded_dtype(enum gc_dtype stored, const struct numbers *scale,
                                   const struct numbers *offset)
{
    if (!scale->count && !offset->count && gc_dtype_kind(stored) == 'f')
        return stored;
    if (!scale->count && !offset->count)
        return gc_dtype_size(stored) <= 2 ? GC_FLOAT32 : GC_FLOAT64;
    const bool needs_double =
        offset->count && (offset->dtype != GC_FLOAT32 || stored == GC_INT32 || stored == GC_UINT32);
    return scale->dtype == GC_FLOAT32 && !needs_double ? GC_FLOAT32 : GC_FLOAT64;
}

/* Where signed data stands for unsigned, so do its marks. */
static void cast_marks(struct numbers *marks, enum gc_dtype stored, enum gc_dtype meant)
{
    for (int i = 0; stored != meant && i < marks->count; i++)
        if (marks->values[i] < 0)
            marks->values[i] += ldexpl(1, 8 * (int)gc_dtype_size(stored));
}

static bool is_marked(const struct numbers *marks, long double value)
{
    for (int i = 0; i < marks->count; i++)
        if (value == marks->values[i])
            return true;
    return false;
}

int conventions_apply(hid_t dataset, struct gc_layout *layout, void **data, struct gc_error *err)
{
    struct numbers fill, missing, scale, offset;
    if (read_numbers(dataset, "_FillValue", MAX_VALUES, &fill, err) < 0 ||
        read_numbers(dataset, "missing_value", MAX_VALUES, &missing, err) < 0 ||
        read_numbers(dataset, "scale_factor", 1, &scale, err) < 0 ||
        read_numbers(dataset, "add_offset", 1, &offset, err) < 0)
        return err->code;
    const enum gc_dtype stored = layout->dtype;
    if (gc_dtype_kind(stored) == 'i' && attribute_begins(dataset, "_Unsigned", "true"))
        layout->dtype = gc_dtype_find('u', gc_dtype_size(stored));
    cast_marks(&fill, stored, layout->dtype);
    cast_marks(&missing, stored, layout->dtype);
    /* xarray gives every float variable a _FillValue of NaN, which changes nothing. */
    if (!(fill.count && !isnan(fill.values[0])) && !missing.count && !scale.count && !offset.count)
        return 0;

    const enum gc_dtype dtype = decoded_dtype(layout->dtype, &scale, &offset);
    const uint64_t count = gc_layout_count(layout);
    void *decoded = malloc(max_u64(count, 1) * gc_dtype_size(dtype));
    if (!decoded)
        return gc_fail_memory(err);
    /* Adding -0 changes nothing, not even the sign of a zero. */
    const double factor = scale.count ? (double)scale.values[0] : 1;
    const double term = offset.count ? (double)offset.values[0] : -0.0;
    for (uint64_t i = 0; i < count; i++) {
        const long double value = gc_dtype_read(layout->dtype, *data, i);
        /* NumPy rounds the product before it adds, so this must not become a fused operation. */
        const volatile double product =
            dtype == GC_FLOAT32 ? (float)value * (float)factor : (double)value * factor;
        const bool is_missing = is_marked(&fill, value) || is_marked(&missing, value);
        gc_dtype_write(dtype, decoded, i, is_missing ? NAN : product + term);
    }
    free(*data);
    *data = decoded;
    layout->dtype = dtype;
    return 0;
}
