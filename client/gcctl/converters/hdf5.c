/* gcctl-hdf5: writes one dataset of an HDF5 file as .npy. */
#include "client/gcctl/converters/conventions.h"
#include "client/gcctl/converters/converter.h"
#include "proto/npy.h"

int convert(struct conversion *conversion, struct gc_error *err)
{
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    /* The default driver resolves the path, and a file in memory has none. */
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    if (H5PLset_loading_state(0) < 0 || H5Pset_fapl_stdio(access) < 0)
        return fail_library(err);
    const hid_t file = H5Fopen("/proc/self/fd/0", H5F_ACC_RDONLY, access);
    if (file < 0)
        return fail_library(err);

    hid_t dataset;
    struct gc_layout layout;
    AUTO_FREE void *data = NULL;
    if (dataset_find(file, conversion->wanted, &dataset, err) < 0)
        return err->code;
    if (dataset_read(dataset, conversion->most_bytes, &layout, &data, err) < 0 ||
        conventions_apply(dataset, &layout, &data, err) < 0)
        return conversion->wanted ? gc_error_prefix(err, "%s", conversion->wanted) : err->code;
    const struct gc_npy_header header = gc_npy_header(&layout);
    fwrite(header.bytes, 1, header.size, stdout);
    fwrite(data, 1, gc_layout_bytes(&layout), stdout);
    snprintf(conversion->name, sizeof conversion->name, "dataset.npy");
    return 0;
}
