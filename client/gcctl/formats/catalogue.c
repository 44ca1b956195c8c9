/* The formats that gcctl knows, and how each is recognised. */
#include "client/gcctl/formats/reader.h"

#include "proto/npy.h"

#include <limits.h>

static bool has_near_start(const struct source *source, const char *text, size_t length)
{
    return memmem(source->bytes, min_u64(source->size, 4 * KIB), text, length) != NULL;
}

/* For a magic string that could also begin a table's header. */
static bool is_binary(const struct source *source, size_t at, const char *magic)
{
    return source_has(source, at, magic) && has_near_start(source, "", 1);
}

#define RECOGNISER(name, test)                                                                     \
    static bool name(const struct source *s)                                                       \
    {                                                                                              \
        return test;                                                                               \
    }

RECOGNISER(is_npy, source_has(s, 0, GC_NPY_MAGIC))
RECOGNISER(is_compressed, source_has(s, 0, "\x1f\x8b") || source_has(s, 0, "\x28\xb5\x2f\xfd") ||
                              source_has(s, 0, "P*M\x18") /* pzstd's first frame */ ||
                              source_has(s, 0, "\3757zXZ") ||
                              (source_has(s, 0, "BZh") && source_has(s, 4, "1AY&SY")))
RECOGNISER(is_archive,
           source_has(s, 0, "PK\3\4") || source_has(s, 0, "PK\5\6") || is_binary(s, 257, "ustar"))
RECOGNISER(is_ply,
           (source_has(s, 0, "ply") || source_has(s, 0, "\xef\xbb\xbfply")) &&
               (has_near_start(s, "format ascii", 12) || has_near_start(s, "format binary", 13)))
RECOGNISER(is_safetensors, source_has(s, 8, "{") && !memcmp(s->bytes + 4, "\0\0\0", 4))
RECOGNISER(is_parquet, is_binary(s, 0, "PAR1"))
RECOGNISER(is_arrow, is_binary(s, 0, "ARROW1"))
RECOGNISER(is_las, is_binary(s, 0, "LASF"))
RECOGNISER(is_netcdf3, is_binary(s, 0, "CDF"))
RECOGNISER(is_matlab, is_binary(s, 0, "MATLAB 5"))
RECOGNISER(is_matrix_market, source_has(s, 0, "%%MatrixMarket"))
RECOGNISER(is_vtk, source_has(s, 0, "# vtk DataFile") ||
                       (source_has(s, 0, "<") && has_near_start(s, "<VTKFile", 8)))

/* A user block, such as MATLAB's, puts the signature at a power of two. */
static bool is_hdf5(const struct source *source)
{
    for (size_t at = 0; at < source->size; at = max_u64(2 * at, 512))
        if (source_has(source, at, "\x89HDF\r\n\x1a\n"))
            return true;
    return false;
}

enum { NPY, RAW, TEXT };

static const struct format formats[] = {
    [NPY] = {".npy ", is_npy, npy_read, npy_write},
    [RAW] = {".raw ", raw_fits, raw_read, raw_write},
    [TEXT] = {"", NULL, text_read},
    {".csv ", .write = text_write, .has_rows = true, .delimiter = ','},
    {".tsv .tab ", .write = text_write, .has_rows = true, .delimiter = '\t'},
    {".txt .xyz ", .write = text_write, .has_rows = true, .delimiter = ' '},
    {".png ", .write = png_write},
    {".fvecs ", NULL, vecs_read, vecs_write, .has_rows = true, .dtype = GC_FLOAT32},
    {".ivecs ", NULL, vecs_read, vecs_write, .has_rows = true, .dtype = GC_INT32},
    {".bvecs ", NULL, vecs_read, vecs_write, .has_rows = true, .dtype = GC_UINT8},
    {".fbin ", NULL, bin_read, bin_write, .has_rows = true, .dtype = GC_FLOAT32},
    {".ibin ", NULL, bin_read, bin_write, .has_rows = true, .dtype = GC_INT32},
    {".u8bin ", NULL, bin_read, bin_write, .has_rows = true, .dtype = GC_UINT8},
    {".i8bin ", NULL, bin_read, bin_write, .has_rows = true, .dtype = GC_INT8},
    {".gz .tgz .zst .xz .bz2 ", is_compressed, packed_read, .has_names = true},
    {".npz .zip .tar ", is_archive, packed_read, .has_names = true},
    {".h5 .hdf5 .hdf .he5 .nc .nc4 ", is_hdf5, hdf5_read, .has_names = true},
    {".safetensors ", is_safetensors, safetensors_read, .has_names = true},
    {".ply ", is_ply, ply_read},

    {".parquet .pq ", is_parquet,
     .refusal = "Parquet; convert it with pandas.read_parquet(FILE).to_csv('a.csv', index=False)"},
    {".arrow .feather ", is_arrow,
     .refusal = "Arrow; convert it with pandas.read_feather(FILE).to_csv('a.csv', index=False)"},
    {".las .laz ", is_las,
     .refusal = "LAS; convert it with numpy.save('a.npy', laspy.read(FILE).xyz)"},
    {".vtk .vti .vtp .vtr .vts .vtu ", is_vtk,
     .refusal = "VTK; convert it with numpy.save('a.npy', pyvista.read(FILE).points), or with "
                "['NAME'] in place of .points for a field"},
    {".cdf ", is_netcdf3, .refusal = "classic NetCDF; convert it with nccopy -k nc4 FILE a.nc"},
    {".mat ", is_matlab, .refusal = "an old MATLAB file; save it with -v7.3, which is HDF5"},
    {".mtx ", is_matrix_market,
     .refusal = "Matrix Market; load it with scipy.io.mmread, and save it dense with numpy.save"},
    {".obj .off .stl ", .refusal = "a mesh; export it as PLY"},
    {".xlsx .xls .ods ", .refusal = "a spreadsheet; save it as CSV"},
    {".pt .pth .pkl .pickle ", .refusal = "a pickle; save the array with numpy.save"},
    {".json .jsonl .pts .pcd .tif .tiff .zarr .lz4 .rds .vec "},
};

const struct format *format_named(const char *file_name)
{
    const char *extension = strrchr(file_name, '.');
    char word[NAME_MAX];
    snprintf(word, sizeof word, "%s ", extension ? extension : ".npy");
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++)
        if (strcasestr(format->extensions, word))
            return format;
    return &formats[NPY];
}

const struct format *format_of(const struct source *source)
{
    const struct format *named = format_named(source->file_name);
    /* Vectors have no magic string, and their first bytes may happen to be another's. */
    if (named->dtype && !is_npy(source))
        return named;
    const bool has_shape = source->options->raw.ndim;
    if (named->refusal && !named->recognise && !has_shape && !is_npy(source))
        return named;
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++)
        if (format->recognise && (format->read || !has_shape) && format->recognise(source))
            return format;
    return &formats[has_shape ? RAW : TEXT];
}
